"""A pool is a set of like nodes. Every kind of pool comes down to one description, which is all that workers see."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from rayserve_infra.spec.model import Model, Text, invalid, matching
from rayserve_infra.spec.values import Cpu, LabelKey, LabelValue, Memory, Name, ResourceName

POOL_LABEL = "rayserve-infra/pool"
GPU_LABEL = "rayserve-infra/gpu"


class Taint(Model):
    key: LabelKey
    value: LabelValue = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = "NoSchedule"


class Machine(Model):
    """One node of a pool. A size that is left out is unknown, and is not checked."""

    gpus: NonNegativeInt
    cpu: Cpu | None = None
    memory: Memory | None = None
    accelerator_type: ResourceName | None = None
    """Ray's name for the GPU, such as `L4`."""
    gpu_resource: LabelKey = "nvidia.com/gpu"
    allocatable_cpu: Cpu | None = None
    """The most that the kubelet leaves to pods. Left out, all of `cpu`."""
    allocatable_memory: Memory | None = None


class PoolBase(Model):
    name: Name
    machine: Machine | None = None
    """Left out, the pool has GPUs, of an unknown number."""
    taints: Sequence[Taint] | None = None
    """Left out, a GPU pool has `nvidia.com/gpu=present:NoSchedule` and any other pool has none."""

    @property
    def has_gpus(self) -> bool:
        return self.machine is None or self.machine.gpus > 0

    @property
    def node_taints(self) -> Sequence[Taint]:
        if self.taints is not None:
            return self.taints
        return [Taint(key="nvidia.com/gpu", value="present")] if self.has_gpus else []

    @model_validator(mode="after")
    def _taints_differ(self) -> Self:
        if len({(taint.key, taint.effect) for taint in self.node_taints}) < len(self.node_taints):
            raise invalid("has two taints with the same key and effect", "keep one: a node cannot hold both")
        return self


class PoolDescription(PoolBase):
    """How to get onto a pool's nodes. Given by itself, it refers to a pool that someone else owns."""

    kind: Literal["reference"] = "reference"
    selector: Annotated[Mapping[LabelKey, LabelValue], Field(min_length=1)]
    max_nodes: NonNegativeInt | None = None

    def describe(self) -> "PoolDescription":
        return self


NodeName = Annotated[
    Text, matching(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?", "a node's name", "take it from `kubectl get nodes`")
]


class ExistingNodesSpec(PoolBase):
    kind: Literal["existing_nodes"] = "existing_nodes"
    nodes: Annotated[Sequence[NodeName], Field(min_length=1)]
    labels: Mapping[LabelKey, LabelValue] = Field(default_factory=dict)

    @property
    def node_labels(self) -> dict[str, str]:
        return {**self.labels, POOL_LABEL: self.name} | ({GPU_LABEL: "true"} if self.has_gpus else {})

    def describe(self) -> PoolDescription:
        return PoolDescription(
            name=self.name,
            machine=self.machine,
            taints=self.node_taints,
            selector={POOL_LABEL: self.name},
            max_nodes=len(set(self.nodes)),
        )


PoolSpec = Annotated[ExistingNodesSpec | PoolDescription, Field(discriminator="kind")]
