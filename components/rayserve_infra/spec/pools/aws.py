"""Pools on Amazon EKS: a managed node group, or Karpenter's."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from rayserve_infra.spec.deferred import leaves
from rayserve_infra.spec.model import Data, Json, Text, invalid, matching
from rayserve_infra.spec.pools.node_pool import NodePoolSpec

_ROLE_ARN = r"arn:aws[a-z-]*:iam::\d{12}:role/\S+"
_LONGEST_KEY = 63
# Each becomes one of an Auto Scaling group's 50 tags, beside those of EKS and ours.
_MOST_MARKS = 30

RoleArn = Annotated[Text, matching(_ROLE_ARN, "a role's ARN", "write it as arn:aws:iam::ACCOUNT:role/NAME")]
Role = Annotated[Text, matching(rf"{_ROLE_ARN}|[\w+=,.@-]{{1,64}}", "an IAM role", "give its name or its ARN")]
SubnetId = Annotated[Text, matching(r"subnet-[0-9a-z]+", "a subnet's id", "write it as in subnet-0a1b2c3d")]
SecurityGroupId = Annotated[Text, matching(r"sg-[0-9a-z]+", "a security group's id", "write it as in sg-0a1b2c3d")]


class AwsPoolSpec(NodePoolSpec):
    cloud = "aws"

    os: Literal["al2023", "bottlerocket"] = "al2023"
    """The nodes' image."""
    workload_identity: bool = True
    """Keeps pods from using the nodes' role, so that they need their own: EKS Pod Identity or IRSA."""
    autoscaler_installed: bool = False
    """Says that the cluster runs what adds this pool's nodes, and so ends the warning about it."""

    @property
    def cloud_brings_plugin(self) -> bool:
        return self.os == "bottlerocket"

    @property
    def is_arm(self) -> bool:
        return bool(re.match(r"a1\.|[a-z]+\dg|p6e-gb", self.machine_type))

    @model_validator(mode="after")
    def _mig_can_be_had(self) -> Self:
        if self.mig_profile and self.os != "bottlerocket":
            raise invalid("has `mig_profile`, but of AWS's images only Bottlerocket cuts a card", "set `os` to it")
        if self.mig_profile and not self.card:
            raise invalid(f"has `mig_profile`, but the card of {self.machine_type} is unknown", "remove it")
        return self

    def _refuse_other_os(self, setting: str, args: Mapping[str, object]) -> None:
        """One of the two images brings a device plugin, and they keep pods on different disks."""
        other = "al2023" if self.os == "bottlerocket" else "bottlerocket"
        for at, leaf in leaves(dict(args)):
            if str(at[0]).startswith("ami") and isinstance(leaf, str) and leaf.lower().startswith(other):
                raise invalid(f"`{setting}` names an image of {other}, but `os` is {self.os}", f"set `os` to {other}")

    def _refuse_lost_sharing(self, setting: str, args: Mapping[str, object], key: str) -> None:
        if key in args and self.os == "bottlerocket" and (self.time_slices or self.mig_profile):
            message = f"`{setting}` overrides `{key}`, which holds Bottlerocket's GPU sharing"
            raise invalid(message, "remove it, or `time_slices` and `mig_profile`")


class EksPoolSpec(AwsPoolSpec):
    reserved_domains = ("eks.amazonaws.com",)
    in_place_args = ("tags", "update_config", "node_repair_config", "force_update_version")
    cannot_honour: ClassVar[Mapping[str, str]] = {"zones": "list the subnets of those zones in `subnet_ids`"}
    derived_args: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(
            ("node_group_name", "node_group_name_prefix"),
            "remove it: with a fixed name, Pulumi deletes the old group first",
        ),
        "scaling_config": "use `min_nodes` and `max_nodes`",
        "instance_types": "use `machine_type`",
        "labels": "use `labels`",
        "taints": "use `taints`",
        "disk_size": "use `disk_gb`",
        "launch_template": "use `launch_template_args`",
    }

    kind: Literal["eks"] = "eks"
    cluster_name: Text
    """The EKS cluster."""
    node_identity: RoleArn
    """The ARN of the nodes' IAM role."""
    subnet_ids: Annotated[Sequence[SubnetId], Field(min_length=1)]
    """They also choose the zones."""
    launch_template_args: Mapping[str, Data] = Field(default_factory=dict)
    """Merged into the arguments of the group's launch template."""

    @model_validator(mode="after")
    def _within_the_limits_of_eks(self) -> Self:
        if not self.max_nodes:
            raise invalid("has max_nodes 0, which EKS refuses", "set it to 1; with min_nodes 0 the group can be empty")
        for key in (*self.labels, *(taint.key for taint in self.node_taints)):
            if len(key) > _LONGEST_KEY:
                raise invalid(f"EKS refuses the key `{key}`", f"use at most {_LONGEST_KEY} characters, with the prefix")
        for key, value in self.labels.items():
            if not value:
                raise invalid(f"EKS refuses the empty label `{key}`", "give it a value")
        if (marks := len(self.labels) + len(self.node_taints)) > _MOST_MARKS:
            raise invalid(f"has {marks} labels and taints, and each takes a tag", f"keep at most {_MOST_MARKS}")
        self._refuse_other_os("provider_args", self.provider_args)
        self._refuse_lost_sharing("launch_template_args", self.launch_template_args, "user_data")
        return self


class KarpenterPoolSpec(AwsPoolSpec):
    reserved_domains = ("karpenter.sh", "karpenter.k8s.aws", "eks.amazonaws.com")
    in_place_args = ("limits", "weight", "disruption")
    derived_args: ClassVar[Mapping[str, str]] = {
        "template.metadata.labels": "use `labels`",
        "template.spec.taints": "use `taints`",
        "template.spec.nodeClassRef": "use `node_class_args`",
    }

    kind: Literal["karpenter"] = "karpenter"
    auto_mode: bool = False
    """The cluster uses EKS Auto Mode, which is Karpenter run by AWS."""
    cluster_name: Text | None = None
    """Finds the subnets and security groups that are left out, by their tag `karpenter.sh/discovery`."""
    node_identity: Role | None = None
    """The nodes' IAM role, by name or ARN. Only Auto Mode does without, and then uses its `default` node class."""
    subnet_ids: Sequence[SubnetId] = ()
    """Left out, found by the tag."""
    security_group_ids: Sequence[SecurityGroupId] = ()
    """Left out, found by the tag."""
    node_class_args: Mapping[str, Data] = Field(default_factory=dict)
    """Merged into the node class's `spec`. `provider_args` goes into the NodePool's."""

    @property
    def cloud_brings_plugin(self) -> bool:
        return self.auto_mode or super().cloud_brings_plugin

    @property
    def fixed_settings(self) -> Json:
        # Karpenter changes no label of a running node.
        return super().fixed_settings | ({"labels": dict(self.labels)} if self.labels else {})

    @model_validator(mode="before")
    @classmethod
    def _auto_mode_can_honour(cls, data: object) -> object:
        if not (isinstance(data, Mapping) and data.get("auto_mode")):
            return data
        given = {key for key, value in data.items() if value is not None}
        fixed = given & {"os", "time_slices", "mig_profile"}
        if fixed := fixed | ({"workload_identity"} if data.get("workload_identity") is False else set()):
            raise invalid(f"Auto Mode cannot honour `{min(fixed)}`", "remove it: AWS sets the nodes up")
        of_the_class = given & {"disk_gb", "cluster_name", "subnet_ids", "security_group_ids", "node_class_args"}
        if of_the_class and "node_identity" not in given:
            message = f"Auto Mode's `default` node class cannot honour `{min(of_the_class)}`"
            raise invalid(message, "set `node_identity`, and the pool gets a class of its own")
        return data

    @model_validator(mode="after")
    def _karpenter_can_start_nodes(self) -> Self:
        if self.min_nodes:
            raise invalid("Karpenter cannot honour `min_nodes`", "nodes follow pods: set the group's `min_replicas`")
        if self.node_identity is None and not self.auto_mode:
            raise invalid("has no `node_identity`", "give the IAM role of Karpenter's nodes")
        has_network = self.cluster_name is not None or (self.subnet_ids and self.security_group_ids)
        if self.node_identity is not None and not has_network:
            help = "give `subnet_ids` and `security_group_ids`, or `cluster_name` to find them by their tag"
            raise invalid("does not say which network its nodes join", help)
        given = self.provider_args.get("template", {}).get("spec", {}).get("requirements", [])
        if not (isinstance(given, list) and all(isinstance(item, Mapping) for item in given)):
            raise invalid("`provider_args` needs a list of requirements", "give each a `key`, `operator` and `values`")
        self._refuse_other_os("node_class_args", self.node_class_args)
        self._refuse_lost_sharing("node_class_args", self.node_class_args, "userData")
        return self
