"""The pods of a Ray cluster: its head and its worker groups."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Annotated, Literal, Protocol, Self

from pydantic import Field, NonNegativeInt, PlainValidator, model_validator

from rayserve_infra.spec.deferred import Deferred
from rayserve_infra.spec.model import Data, Model, Text, invalid, text
from rayserve_infra.spec.pods import Volume
from rayserve_infra.spec.pools import PoolDescription
from rayserve_infra.spec.values import (
    Cpu,
    EnvName,
    Image,
    LabelKey,
    LabelValue,
    Memory,
    Name,
    ObjectName,
    ResourceName,
    amount,
)

# The rest is for DaemonSets, and for a kubelet that reserves more than the least that it may.
_USABLE = Decimal("0.75")
# For Ray's own processes, on a card that is cut into many shares.
_LEAST_CPU, _LEAST_MEMORY = Decimal("0.1"), Decimal(2 * 2**30)


class SecretKey(Model):
    """One key of a Secret that already exists in the service's namespace."""

    secret: Text
    """An existing Secret in the service's namespace."""
    key: str
    """The key that holds the value."""


def text_or_secret_key(value: object) -> object:
    return SecretKey.model_validate(value) if isinstance(value, Mapping | SecretKey) else text(value)


Env = Mapping[EnvName, Annotated[str | Deferred | SecretKey, PlainValidator(text_or_secret_key)]]


class PoolLike(Protocol):
    """A pool component, or a pool's spec."""

    def describe(self) -> PoolDescription: ...


def _pool(value: object) -> object:
    if isinstance(value, str) or hasattr(type(value), "describe"):
        return value
    raise invalid("is not a pool", "in a stack file give the pool's name, and in Python the pool itself")


class Group(Model):
    pool: Annotated[PoolLike | str, PlainValidator(_pool)] | None = None
    """Gives the pods their node selector and tolerations.

    Left out, pods with no GPU stay off the GPU pools and the cloud pools made here, and the head off spot nodes.
    """
    image: Image | None = None
    """Left out, the service's image."""
    cpu: Cpu = "1"
    """The pod's CPU request. It has no CPU limit. Left out, a worker on a known machine gets its share of that."""
    memory: Memory = "4Gi"
    """The pod's memory request and limit. Left out, a worker on a known machine gets its share of that."""
    gpus: NonNegativeInt | None = None
    """Left out, one on a GPU pool and none elsewhere."""
    ray_cpus: NonNegativeInt | None = None
    """The CPUs that Ray may hand to replicas. Left out, the CPU request rounded up."""
    resources: Mapping[ResourceName, NonNegativeInt] = Field(default_factory=dict)
    """Custom Ray resources, for a deployment's `ray_actor_options.resources`."""
    labels: Mapping[LabelKey, LabelValue] = Field(default_factory=dict)
    """Ray node labels, from Ray 2.45. From 2.54, `ray_actor_options.label_selector` selects on them."""
    env: Env = Field(default_factory=dict)
    """Added to the service's variables."""
    env_from_secrets: Sequence[Text] = ()
    """Added to the service's."""
    volumes: Sequence[Volume] = ()
    """Added to the service's."""
    priority_class: ObjectName | None = None
    """Left out, the service's."""
    runtime_class: ObjectName | None = None
    """Left out, the pool's, for a pod with GPUs."""
    pod_patch: Mapping[str, Data] = Field(default_factory=dict)
    """Merged into the pod template. The Ray container is named `ray`."""

    @property
    def pool_description(self) -> PoolDescription | None:
        return None if self.pool is None or isinstance(self.pool, str) else self.pool.describe()

    @property
    def gpu_count(self) -> int:
        if self.gpus is not None:
            return self.gpus
        return int(self.pool_description is not None and self.pool_description.has_gpus)

    @property
    def cpu_request(self) -> str:
        return str(self.cpu)

    @property
    def memory_request(self) -> str:
        return str(self.memory)

    @model_validator(mode="after")
    def _resources_are_custom(self) -> Self:
        for name in self.resources:
            if name.lower() in ("cpu", "memory") or name.lower().endswith("gpu"):
                raise invalid(
                    f"KubeRay would read the resource `{name}` as the pod's CPUs, memory or GPUs",
                    "use `ray_cpus`, `memory` or `gpus` for those, or pick a name that does not end in 'gpu'",
                )
        return self


class Head(Group):
    run_replicas: bool | None = None
    """Whether the head offers Ray its CPUs, and so runs replicas that need one.

    Left out, only with no workers, or when the head is given GPUs, `ray_cpus`, `resources` or `labels`.
    """


class WorkerGroup(Group):
    """Like pods on one pool: a fixed number of them, or a range that Ray's autoscaler manages.

    WorkerGroup(name="gpu", pool=l4, gpus=1, memory="12Gi", max_replicas=4)
    """

    name: Name
    """Unique in the service."""
    replicas: NonNegativeInt = 1
    """A fixed number of pods."""
    min_replicas: NonNegativeInt = 0
    """The lower end of a range."""
    max_replicas: NonNegativeInt | None = None
    """Makes a range, in place of `replicas`, and turns Ray's autoscaler on."""

    @property
    def bounds(self) -> tuple[int, int]:
        return (self.replicas, self.replicas) if self.max_replicas is None else (self.min_replicas, self.max_replicas)

    @property
    def cpu_request(self) -> str:
        cores = self._share_of("cpu", _LEAST_CPU)
        if cores is None:
            return super().cpu_request
        tenths = max(1, int(cores * 10))
        return f"{tenths * 100}m" if tenths % 10 else str(tenths // 10)

    @property
    def memory_request(self) -> str:
        size = self._share_of("memory", _LEAST_MEMORY)
        if size is None:
            return super().memory_request
        return f"{int(size) // 2**30}Gi" if size >= 2**30 else f"{max(1, int(size) // 2**20)}Mi"

    def _share_of(self, setting: Literal["cpu", "memory"], least: Decimal) -> Decimal | None:
        """A node is divided as its GPUs are. One with no GPUs goes to one pod, as Ray works best with large pods."""
        machine = self.pool_description and self.pool_description.machine
        if setting in self.model_fields_set or not machine or bool(machine.gpus) != bool(self.gpu_count):
            return None
        whole = getattr(machine, f"allocatable_{setting}") or getattr(machine, setting)
        if whole is None:
            return None
        usable = amount(whole) * _USABLE
        return min(usable, max(least, usable * self.gpu_count / machine.gpus)) if machine.gpus else usable

    @model_validator(mode="after")
    def _count_or_range(self) -> Self:
        if self.max_replicas is None:
            if "min_replicas" in self.model_fields_set:
                raise invalid("has min_replicas but no max_replicas", "add max_replicas, or give `replicas` alone")
        elif "replicas" in self.model_fields_set:
            raise invalid("has both a fixed `replicas` and a range", "keep `replicas`, or min_ and max_replicas")
        elif self.min_replicas > self.max_replicas:
            raise invalid(f"min_replicas {self.min_replicas} is over max_replicas {self.max_replicas}", "swap them")
        return self
