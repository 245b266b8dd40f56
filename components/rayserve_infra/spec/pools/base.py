"""A pool is a set of like nodes. Every kind of pool comes down to one description, which is all that workers see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, NonNegativeInt, model_validator

from rayserve_infra.spec.model import Model, Text, invalid, matching
from rayserve_infra.spec.values import Cpu, LabelKey, LabelValue, Memory, Name, ResourceName

POOL_LABEL = "rayserve-infra/pool"
POOL_ID_LABEL = "rayserve-infra/pool-id"
"""On the nodes of a pool that we create. It tells a pool from the one that replaces it."""
GPU_LABEL = "rayserve-infra/gpu"
NVIDIA_GPU = "nvidia.com/gpu"

RuntimeClass = Annotated[
    str, matching(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?", "a RuntimeClass's name", "see `kubectl get runtimeclasses`")
]
SelectorValue = Annotated[Text, *get_args(LabelValue)[1:]]


class Taint(Model):
    key: LabelKey
    """As in Kubernetes."""
    value: LabelValue = ""
    """As in Kubernetes."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = "NoSchedule"
    """A node holds one taint for each key and effect."""

    @property
    def slot(self) -> tuple[str, str]:
        """A node holds one taint for each key and effect."""
        return self.key, self.effect


GPU_TAINT = Taint(key=NVIDIA_GPU, value="present")


class Machine(Model):
    """One node of a pool. A size that is left out is unknown, and is not checked."""

    gpus: NonNegativeInt
    """Whole cards; `0` for a pool without."""
    cpu: Cpu | None = None
    """Left out, unknown and not checked."""
    memory: Memory | None = None
    """Left out, unknown and not checked."""
    accelerator_type: ResourceName | None = None
    """Ray's name for the GPU, such as `L4`."""
    gpu_resource: LabelKey = NVIDIA_GPU
    """The Kubernetes resource that a pod asks for."""
    allocatable_cpu: Cpu | None = None
    """The most that the kubelet leaves to pods. Left out, all of `cpu`."""
    allocatable_memory: Memory | None = None
    """The most that the kubelet leaves to pods. Left out, all of `memory`."""


@dataclass(frozen=True)
class DevicePlugin:
    """How NVIDIA's device plugin must run on a pool. Pools that agree share one."""

    time_slices: int | None = None
    mig: bool = False
    runtime_class: str | None = None


class PoolBase(Model):
    name: Name
    machine: Machine | None = None
    """One node; a larger pod is refused. Left out, the pool has GPUs, of an unknown number."""
    taints: Sequence[Taint] | None = None
    """Left out, a GPU pool has `nvidia.com/gpu=present:NoSchedule` and any other pool has none."""
    runtime_class: RuntimeClass | None = None
    """An existing RuntimeClass for pods with GPUs, where NVIDIA's runtime is not the nodes' default, as on k3s."""

    @property
    def has_gpus(self) -> bool:
        return self.machine is None or self.machine.gpus > 0

    @property
    def node_taints(self) -> Sequence[Taint]:
        if self.taints is not None:
            return self.taints
        return [GPU_TAINT] if self.has_gpus else []

    @model_validator(mode="after")
    def _taints_differ(self) -> Self:
        if len({taint.slot for taint in self.node_taints}) < len(self.node_taints):
            raise invalid("has two taints with the same key and effect", "keep one: a node cannot hold both")
        return self


class PoolDescription(PoolBase):
    """How to get onto a pool's nodes. Given by itself, it refers to a pool that someone else owns."""

    kind: Literal["reference"] = "reference"
    selector: Annotated[Mapping[LabelKey, SelectorValue], Field(min_length=1)]
    """The labels of its nodes."""
    max_nodes: NonNegativeInt | None = None
    """For the checks. Left out, unknown."""
    spot: bool = False
    """The cloud may take the nodes back at any time."""
    time_sliced: bool = False
    """Each GPU that a node offers is a turn on a shared card."""
    autopilot: bool = False
    """GKE Autopilot makes a node for each pod's selector, and restricts what a pod may ask for."""

    def describe(self) -> "PoolDescription":
        return self
