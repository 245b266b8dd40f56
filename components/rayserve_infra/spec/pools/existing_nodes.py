"""A pool made of nodes that the cluster already has."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from rayserve_infra.spec.model import Text, invalid, matching
from rayserve_infra.spec.pools.base import GPU_LABEL, POOL_LABEL, DevicePlugin, PoolBase, PoolDescription
from rayserve_infra.spec.values import LabelKey, LabelValue

NodeName = Annotated[
    Text, matching(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?", "a node's name", "take it from `kubectl get nodes`")
]


class ExistingNodesSpec(PoolBase):
    kind: Literal["existing_nodes"] = "existing_nodes"
    nodes: Annotated[Sequence[NodeName], Field(min_length=1)]
    """Their names."""
    labels: Mapping[LabelKey, LabelValue] = Field(default_factory=dict)
    """For the nodes."""
    device_plugin: bool = False
    """Runs NVIDIA's device plugin on nodes that have the driver and the container toolkit, but no plugin."""

    @property
    def node_labels(self) -> dict[str, str]:
        return {**self.labels, POOL_LABEL: self.name} | ({GPU_LABEL: "true"} if self.has_gpus else {})

    @property
    def plugin(self) -> DevicePlugin | None:
        return DevicePlugin(runtime_class=self.runtime_class) if self.device_plugin else None

    def describe(self) -> PoolDescription:
        return PoolDescription(
            name=self.name,
            machine=self.machine,
            taints=self.node_taints,
            runtime_class=self.runtime_class,
            selector={POOL_LABEL: self.name},
            max_nodes=len(set(self.nodes)),
        )

    @model_validator(mode="after")
    def _plugin_has_gpus(self) -> Self:
        if self.device_plugin and not self.has_gpus:
            raise invalid("has `device_plugin` but no GPUs", "remove it, or correct `machine.gpus`")
        return self
