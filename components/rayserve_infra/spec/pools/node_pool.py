"""A pool that we create, and replace whenever an edit would disturb its nodes."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, NonNegativeInt, model_validator

from rayserve_infra.spec.deferred import is_deferred, leaves, map_leaves, when_known
from rayserve_infra.spec.digest import digest
from rayserve_infra.spec.model import Data, Json, invalid, matching, remembered
from rayserve_infra.spec.pools.base import (
    GPU_LABEL,
    NVIDIA_GPU,
    POOL_ID_LABEL,
    POOL_LABEL,
    DevicePlugin,
    Machine,
    PoolDescription,
    SelectorValue,
)
from rayserve_infra.spec.pools.cloud import CloudPoolSpec
from rayserve_infra.spec.pools.machines import (
    Card,
    Cloud,
    MachineType,
    allocatable_mib,
    allocatable_millicores,
    find_machine_type,
    is_gpu_family,
)
from rayserve_infra.spec.values import LabelKey, LabelValue, amount

MachineTypeName = Annotated[str, matching(r"[A-Za-z][\w.-]{0,61}\w", "a machine type", "write it as the cloud does")]
# No node changes with these. The cluster is among them: in another one, the pool is new anyway.
_LEAVES_NODES_ALONE = {
    *("name", "kind", "machine", "min_nodes", "max_nodes", "runtime_class", "autoscaler_installed"),
    *("cluster_name", "location", "project", "resource_group"),
}


class NodePoolSpec(CloudPoolSpec):
    cloud: ClassVar[Cloud]
    reserved_domains: ClassVar[tuple[str, ...]] = ()
    """The cloud's own label prefixes."""
    derived_args: ClassVar[Mapping[str, str]] = {}
    """Paths in `provider_args` that workers or replacement rely on, each with the setting that gives it."""
    in_place_args: ClassVar[tuple[str, ...]] = ()
    """Keys of `provider_args` that the cloud changes without touching a node."""

    machine_type: MachineTypeName
    """As the cloud names it."""
    min_nodes: NonNegativeInt = 0
    """In all zones together."""
    max_nodes: NonNegativeInt
    """In all zones together. Leave room for the second Ray cluster of an upgrade."""
    disk_gb: Annotated[int, Field(ge=30, le=16384)] = 200
    """The default holds a Ray GPU image and a model's weights."""
    labels: Mapping[LabelKey, LabelValue] = Field(default_factory=dict)
    """For the nodes."""
    device_plugin: bool | None = None
    """Left out, NVIDIA's is installed where the cloud brings none. Turn it off beside the GPU operator."""
    rotation: NonNegativeInt = 0
    """Raise it to replace the pool with one of fresh nodes."""
    provider_args: Mapping[str, Data] = Field(default_factory=dict)
    """Merged into the arguments of the cloud's own resource."""

    @property
    def listed_type(self) -> MachineType | None:
        return find_machine_type(self.cloud, self.machine_type)

    @property
    def card(self) -> Card | None:
        return self.listed_type.card if self.listed_type else None

    @property
    def default_gpus(self) -> int | None:
        if self.listed_type:
            return self.listed_type.gpus
        return None if is_gpu_family(self.cloud, self.machine_type) else 0

    @property
    @remembered
    def hardware(self) -> Machine | None:
        listed, card = self.listed_type, self.card
        node: dict[str, Any] = {"gpus": self.default_gpus, "accelerator_type": card and card.ray}
        node |= {"cpu": listed.vcpus, "memory": f"{listed.memory_gib}Gi"} if listed else {}
        node |= self.machine.given() if self.machine else {}
        if "cpu" in node:
            millicores = allocatable_millicores(self.cloud, float(amount(str(node["cpu"]))))
            node.setdefault("allocatable_cpu", f"{max(1, millicores)}m")
        if "memory" in node:
            mib = allocatable_mib(self.cloud, float(amount(node["memory"])) / 2**20)
            node.setdefault("allocatable_memory", f"{max(1, mib)}Mi")
        return None if node["gpus"] is None else Machine(**node)

    @property
    def has_nvidia_gpus(self) -> bool:
        return self.has_gpus and (self.machine is None or self.machine.gpu_resource.startswith(NVIDIA_GPU))

    @property
    def cloud_brings_plugin(self) -> bool:
        return False

    @property
    def plugin(self) -> DevicePlugin | None:
        if self.device_plugin is False or self.cloud_brings_plugin or not self.has_nvidia_gpus:
            return None
        return DevicePlugin(self.time_slices, self.mig_profile is not None, self.runtime_class)

    @property
    def fixed_settings(self) -> Json:
        """All that a running node cannot change without harm to its pods.

        A setting at its default is left out, so that a new setting of ours replaces no one's pool.
        """
        fixed = {
            key: value
            for key, value in self.given().items()
            if key not in _LEAVES_NODES_ALONE
            if is_deferred(value) or value != type(self).model_fields[key].get_default(call_default_factory=True)
        }
        fixed |= {key: sorted(ids, key=_if_plain) for key, ids in fixed.items() if key.endswith("_ids")}
        fixed |= {
            "kind": type(self).model_fields["kind"].default,
            "labels": None,
            "zones": sorted(set(self.zones)),
            "disk_gb": self.disk_gb,
            "gpus": self.has_gpus,
            "taints": sorted([*taint.slot, taint.value] for taint in self.node_taints),
            "device_plugin": self.plugin and [self.plugin.runtime_class],
            "provider_args": {k: v for k, v in self.provider_args.items() if k not in self.in_place_args},
        }
        return {key: value for key, value in fixed.items() if value not in (None, [], {})}

    @property
    def sent_with_count(self) -> list[object]:
        """The settings whose edit in place also sends the cloud a number of nodes."""
        return [self.min_nodes, self.max_nodes]

    @property
    def resource_name(self) -> str:
        """A new name makes Pulumi create the new pool first, and delete the old one last. GKE allows 32 characters."""
        return f"{self.name[:23].rstrip('-')}-{digest([self.name, without_outputs(self.fixed_settings)])[:8]}"

    @property
    def pool_id(self) -> SelectorValue:
        """Also follows the values that come from other resources, which a resource's name cannot."""
        name = self.resource_name
        deferred = [leaf for _, leaf in sorted(leaves(self.fixed_settings), key=_path) if is_deferred(leaf)]
        known: SelectorValue = when_known(deferred, lambda values: f"{name}-{digest(values)[:6]}" if values else name)
        return known

    @property
    def node_selector(self) -> dict[str, SelectorValue]:
        return {POOL_ID_LABEL: self.pool_id}

    @property
    def node_labels(self) -> dict[str, SelectorValue]:
        gpu = {GPU_LABEL: "true"} if self.has_gpus else {}
        return {**self.labels, POOL_LABEL: self.name, **self.node_selector, **gpu}

    @remembered
    def describe(self) -> PoolDescription:
        return super().describe().model_copy(update={"max_nodes": self.max_nodes})

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if self.min_nodes > self.max_nodes:
            raise invalid(f"min_nodes {self.min_nodes} is over max_nodes {self.max_nodes}", "swap them")
        listed = self.listed_type
        # Only Google attaches cards to a type that has none.
        if self.machine and listed and self.machine.gpus != listed.gpus and (listed.gpus or self.cloud != "gcp"):
            message = f"`machine.gpus` is {self.machine.gpus}, but {self.machine_type} has {listed.gpus}"
            raise invalid(message, "count whole cards, or leave `machine` out")
        return self

    @model_validator(mode="after")
    def _labels_are_free(self) -> Self:
        for key in self.labels:
            if (domain := key.rpartition("/")[0]) in (
                "rayserve-infra",
                "kubernetes.io",
                "k8s.io",
                *self.reserved_domains,
            ):
                raise invalid(f"the label `{key}` has the reserved prefix `{domain}/`", "use a prefix of your own")
        return self

    @model_validator(mode="after")
    def _one_plugin_serves_the_gpus(self) -> Self:
        if self.device_plugin and self.cloud_brings_plugin:
            raise invalid("asks for a device plugin, but these nodes bring their own", "remove `device_plugin`")
        if self.device_plugin and not self.has_nvidia_gpus:
            raise invalid("asks for a device plugin, but has no NVIDIA GPUs", "remove `device_plugin`")
        if self.time_slices and not (self.plugin or self.cloud_brings_plugin):
            raise invalid(
                "has `time_slices`, which only the device plugin that we install can honour",
                "remove `device_plugin`; or remove `time_slices`, and set the sharing in your own plugin",
            )
        return self

    @model_validator(mode="after")
    def _provider_args_keep_what_is_derived(self) -> Self:
        for path, instead in self.derived_args.items():
            if _reaches(self.provider_args, path.split(".")):
                raise invalid(f"`provider_args` overrides `{path}`, which is derived from the settings", instead)
        return self


def without_outputs(data: object) -> object:
    return map_leaves(data, lambda _, leaf: "<output>" if is_deferred(leaf) else leaf)


def _if_plain(value: object) -> str:
    return value if isinstance(value, str) else ""


def _path(leaf: tuple[object, object]) -> str:
    return str(leaf[0])


def _reaches(patch: object, path: list[str]) -> bool:
    """Whether the patch sets what is at this path, or replaces a mapping that holds it."""
    return not (path and isinstance(patch, Mapping)) or (path[0] in patch and _reaches(patch[path[0]], path[1:]))
