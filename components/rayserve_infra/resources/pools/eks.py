"""A managed node group of Amazon EKS."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Required, Unpack

import pulumi

from rayserve_infra.manifests.pools.aws_nodes import metadata_hops, pod_disk, user_data
from rayserve_infra.resources.pools.node_pool import TAINT_EFFECTS, NodePool, NodePoolSettings
from rayserve_infra.resources.pools.sdk import text_input, with_args
from rayserve_infra.spec.model import Text
from rayserve_infra.spec.pools import EksPoolSpec
from rayserve_infra.spec.pools.base import POOL_ID_LABEL


class AwsSettings(NodePoolSettings, total=False):
    os: Literal["al2023", "bottlerocket"]
    workload_identity: bool
    autoscaler_installed: bool


class EksSettings(AwsSettings, total=False):
    cluster_name: Required[Text]
    node_identity: Required[Text]
    subnet_ids: Required[Sequence[Text]]
    launch_template_args: Mapping[str, Any]


class EksPool(NodePool[EksPoolSpec]):
    """A managed node group, with its launch template. It needs `pulumi-aws`.

    l4 = EksPool("l4", cluster=cluster, cluster_name="ml", machine_type="g6.2xlarge", max_nodes=4,
                 node_identity=role.arn, subnet_ids=[subnet.id])
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: pulumi.ProviderResource | None = None,
        opts: pulumi.ResourceOptions | None = None,
        **settings: Unpack[EksSettings],
    ) -> None:
        super().__init__("EksPool", EksPoolSpec, name, cluster, opts, settings)

    def _create(self, spec: EksPoolSpec, labels: dict[str, Any]) -> list[pulumi.Resource]:
        from pulumi_aws.autoscaling.tag import Tag
        from pulumi_aws.eks.node_group import NodeGroup

        if spec.has_nvidia_gpus:
            # Tells Cluster Autoscaler that a new node's GPUs are yet to show, or it would add another.
            labels = {"k8s.amazonaws.com/accelerator": spec.card.ray if spec.card else "nvidia", **labels}
        template_id, template_version = self._launch_template(spec)
        count, autoscaled = self._node_count("scalingConfig.desiredSize")
        group = with_args(NodeGroup, "provider_args", spec.provider_args)(
            spec.resource_name,
            cluster_name=text_input(spec.cluster_name),
            node_role_arn=text_input(spec.node_identity),
            subnet_ids=[text_input(subnet) for subnet in spec.subnet_ids],
            instance_types=[spec.machine_type],
            ami_type=_ami_type(spec),
            capacity_type=_capacity_type(spec),
            scaling_config={"min_size": spec.min_nodes, "max_size": spec.max_nodes, "desired_size": count},
            labels=labels,
            taints=[
                {"key": taint.key, "value": taint.value or None, "effect": TAINT_EFFECTS[taint.effect]}
                for taint in spec.node_taints
            ],
            launch_template={"id": template_id, "version": template_version},
            opts=self._in_cloud(replace_on_changes=[f'labels["{POOL_ID_LABEL}"]']).merge(autoscaled),
        )
        scaling_group = group.resources.apply(
            lambda made: str(made[0]["autoscaling_groups"][0]["name"]) if made else ""
        )
        tags = [
            Tag(
                f"{spec.resource_name}-{key}",
                autoscaling_group_name=scaling_group,
                tag={
                    "key": f"k8s.io/cluster-autoscaler/node-template/{key}",
                    "value": value,
                    "propagate_at_launch": False,
                },
                opts=self._in_cloud(),
            )
            for key, value in _node_template(spec, labels).items()
        ]
        return [group, *tags]

    def _launch_template(self, spec: EksPoolSpec) -> tuple[pulumi.Output[str], pulumi.Output[str]]:
        from pulumi_aws.ec2.launch_template import LaunchTemplate

        settings = user_data(spec)
        template = with_args(LaunchTemplate, "launch_template_args", spec.launch_template_args)(
            spec.resource_name,
            block_device_mappings=[
                {
                    "device_name": pod_disk(spec),
                    "ebs": {
                        "volume_size": spec.disk_gb,
                        "volume_type": "gp3",
                        "encrypted": "true",
                        "delete_on_termination": "true",
                    },
                }
            ],
            metadata_options={
                "http_endpoint": "enabled",
                "http_tokens": "required",
                "http_put_response_hop_limit": metadata_hops(spec),
            },
            user_data=settings and base64.b64encode(settings.encode()).decode(),
            opts=self._in_cloud(),
        )
        return template.id, template.latest_version.apply(str)


def _ami_type(spec: EksPoolSpec) -> str:
    flavour = "_NVIDIA" if spec.has_nvidia_gpus else "_STANDARD" if spec.os == "al2023" else ""
    return f"{spec.os.upper()}_{'ARM_64' if spec.is_arm else 'x86_64'}{flavour}"


def _capacity_type(spec: EksPoolSpec) -> str:
    return "SPOT" if spec.spot else "ON_DEMAND"


def _node_template(spec: EksPoolSpec, labels: dict[str, Any]) -> dict[str, Any]:
    """What Cluster Autoscaler must know of a node to grow the group from zero."""
    labels = {**labels, "eks.amazonaws.com/capacityType": _capacity_type(spec)}
    machine = spec.describe().machine
    return {
        **{f"label/{key}": value for key, value in labels.items()},
        **{f"taint/{taint.key}": f"{taint.value}:{taint.effect}" for taint in spec.node_taints},
        **({f"resources/{machine.gpu_resource}": str(machine.gpus)} if machine and machine.gpus else {}),
        # The kubelet keeps a tenth of the disk free.
        "resources/ephemeral-storage": f"{spec.disk_gb * 9 // 10}G",
    }
