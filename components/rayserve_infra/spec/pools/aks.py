"""A pool on Azure Kubernetes Service."""

from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from rayserve_infra.spec.model import Text, invalid, matching
from rayserve_infra.spec.pools.base import Taint
from rayserve_infra.spec.pools.cloud import MIG_INSTANCES
from rayserve_infra.spec.pools.node_pool import NodePoolSpec

_SPOT_TAINT = Taint(key="kubernetes.azure.com/scalesetpriority", value="spot")

AzureZone = Annotated[
    str,
    BeforeValidator(lambda zone: str(zone) if type(zone) is int else zone, json_schema_input_type=str | int),
    matching(r"[1-9]", "a zone of Azure", "give its number, as in 1"),
]


class AksPoolSpec(NodePoolSpec):
    cloud = "azure"
    reserved_domains = ("kubernetes.azure.com",)
    in_place_args = ("tags", "upgrade_settings", "scale_down_mode")
    cannot_honour: ClassVar[Mapping[str, str]] = {
        "node_identity": "remove it: all of a cluster's nodes share its kubelet identity",
        "workload_identity": "remove it, and turn workload identity on for the cluster",
    }
    derived_args: ClassVar[Mapping[str, str]] = {
        "agent_pool_name": "remove it: a pool and its replacement need different names",
        **dict.fromkeys(("count", "min_count", "max_count", "enable_auto_scaling"), "use `min_nodes` and `max_nodes`"),
        "vm_size": "use `machine_type`",
        "node_labels": "use `labels`",
        "node_taints": "use `taints`",
        "scale_set_priority": "use `spot`",
        "gpu_instance_profile": "use `mig_profile`",
    }

    kind: Literal["aks"] = "aks"
    cluster_name: Text
    """The AKS cluster."""
    resource_group: Text
    """The cluster's."""
    zones: Sequence[AzureZone] = ()
    """By number. Left out, Azure chooses."""
    max_nodes: Annotated[int, Field(ge=0, le=1000)]
    disk_gb: Annotated[int, Field(ge=30, le=2048)] = 200
    """The default holds a Ray GPU image and a model's weights."""

    @property
    def imposed_taints(self) -> list[Taint]:
        return [_SPOT_TAINT] * self.spot

    @property
    def sent_with_count(self) -> list[object]:
        """Azure takes the whole pool with each edit."""
        return [*super().sent_with_count, dict(self.labels), dict(self.provider_args)]

    @model_validator(mode="after")
    def _mig_can_be_had(self) -> Self:
        if self.mig_profile and self.mig_instances != MIG_INSTANCES[self.mig_profile[0]]:
            raise invalid(f"AKS does not offer the MIG profile {self.mig_profile}", "use a smaller or a larger one")
        return self
