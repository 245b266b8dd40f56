"""Pools on Google Kubernetes Engine."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from rayserve_infra.spec.model import Json, Text, invalid, matching, remembered
from rayserve_infra.spec.pools.base import GPU_TAINT, Machine, PoolDescription, SelectorValue, Taint
from rayserve_infra.spec.pools.cloud import CloudPoolSpec
from rayserve_infra.spec.pools.machines import Card, cards
from rayserve_infra.spec.pools.node_pool import NodePoolSpec
from rayserve_infra.spec.values import LabelKey, LabelValue

GKE_SPOT_LABEL = "cloud.google.com/gke-spot"
_ARM_TAINT = Taint(key="kubernetes.io/arch", value="arm64")

GpuType = Annotated[str, matching(r"nvidia-[a-z0-9-]*[a-z0-9]", "a GPU type of GKE", "write it as in nvidia-l4")]
ServiceAccount = Annotated[
    Text, matching(r"default|\S+@\S+", "a service account", "give its address, NAME@PROJECT.iam.gserviceaccount.com")
]


def _card(gpu_type: str | None) -> Card | None:
    return next((card for card in cards().values() if gpu_type and card.gke == gpu_type), None)


class GkePoolSpec(NodePoolSpec):
    cloud = "gcp"
    reserved_domains = ("cloud.google.com",)
    in_place_args = ("management", "upgrade_settings", "node_drain_configs", "autoscaling", "deletion_policy")
    derived_args: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("name", "name_prefix"), "remove it: with a fixed name, Pulumi deletes the old pool first"),
        **dict.fromkeys(
            (
                "node_count",
                *(f"autoscaling.{total}{end}_node_count" for total in ("", "total_") for end in ("min", "max")),
            ),
            "use `min_nodes` and `max_nodes`",
        ),
        **{f"node_config.{key}": f"use `{key}`" for key in ("machine_type", "labels", "taints", "spot")},
    }

    kind: Literal["gke"] = "gke"
    cluster_name: Text
    """The GKE cluster."""
    location: Text
    """The cluster's region or zone."""
    project: Text | None = None
    """Left out, the provider's."""
    gpu_type: GpuType | None = None
    """GKE's name for the card, for an N1 machine or a type that the table lacks. `machine.gpus` says how many."""
    gpu_driver: Literal["default", "latest"] = "default"
    """The version of NVIDIA's driver that GKE installs."""
    node_identity: ServiceAccount | None = None
    """The nodes' service account. Left out, Compute Engine's default one."""
    workload_identity: bool | None = None
    """Whether pods get their own identity in place of the nodes'. Left out, as the cluster has it."""

    @property
    def card(self) -> Card | None:
        return super().card or _card(self.gpu_type)

    @property
    def accelerator(self) -> str | None:
        return self.gpu_type or (self.card.gke if self.card else None)

    @property
    def default_gpus(self) -> int | None:
        built_in = super().default_gpus
        return 1 if self.gpu_type and built_in == 0 else built_in

    @property
    def cloud_brings_plugin(self) -> bool:
        return True

    @property
    def imposed_taints(self) -> list[Taint]:
        return [GPU_TAINT] * self.has_gpus + [_ARM_TAINT] * bool(re.match(r"(t2a|c4a|n4a|a4x)-", self.machine_type))

    @property
    def fixed_settings(self) -> Json:
        attached = {"gpus": [self.accelerator, self.hardware.gpus]} if self.accelerator and self.hardware else {}
        return super().fixed_settings | attached

    @model_validator(mode="after")
    def _cards_can_be_asked_for(self) -> Self:
        node, built_in = self.hardware, self.listed_type and self.listed_type.card
        if built_in and self.gpu_type not in (None, built_in.gke):
            raise invalid(f"{self.machine_type} has {built_in.gke}, not {self.gpu_type}", "remove `gpu_type`")
        if self.gpu_type and not (node and node.gpus):
            raise invalid("has a `gpu_type`, but no number of GPUs", "set `machine.gpus`")
        if self.gpu_type and self.listed_type and not built_in and not self.machine_type.startswith("n1-"):
            raise invalid(f"GKE attaches no GPU to {self.machine_type}", "use an N1 type, or one with GPUs built in")
        tuned = self.time_slices or self.mig_profile or self.gpu_driver != "default"
        if not self.accelerator and (tuned or (self.has_gpus and self.default_gpus == 0)):
            raise invalid("does not say which GPU its nodes have", "set `gpu_type`, as in nvidia-tesla-t4")
        if tuned and "guest_accelerators" in self.provider_args.get("node_config", {}):
            message = "`provider_args` overrides `node_config.guest_accelerators`, which holds the driver and sharing"
            raise invalid(message, "remove it, or `time_slices`, `mig_profile` and `gpu_driver`")
        return self


class AutopilotPoolSpec(CloudPoolSpec):
    """Autopilot has no pools: a pod's selector asks for its node."""

    cannot_honour: ClassVar[Mapping[str, str]] = {
        "machine_type": "Autopilot picks the machine: give `gpu_type`, and size the worker group",
        **dict.fromkeys(("min_nodes", "max_nodes"), "nodes follow pods: bound the worker group's replicas"),
        "disk_gb": "request `ephemeral-storage` in the worker group's `pod_patch`",
        **dict.fromkeys(("labels", "taints", "provider_args"), "remove it; `selector` asks for more of a node"),
        **dict.fromkeys(
            ("cluster_name", "node_identity", "workload_identity", "device_plugin", "runtime_class", "rotation"),
            "remove it: the cluster decides that",
        ),
    }

    kind: Literal["gke_autopilot"] = "gke_autopilot"
    gpu_type: GpuType | None = None
    """GKE's name for the card. Left out, nodes with no GPU. `machine.gpus` says how many a node has, by default one."""
    gpu_driver: Literal["default", "latest"] = "default"
    """The version of NVIDIA's driver that GKE installs."""
    selector: Mapping[LabelKey, LabelValue] = Field(default_factory=dict)
    """More of Autopilot's node selectors, such as a compute class."""

    @property
    def card(self) -> Card | None:
        return _card(self.gpu_type)

    @property
    def hardware(self) -> Machine:
        node: dict[str, Any] = {"gpus": int(bool(self.gpu_type)), "accelerator_type": self.card and self.card.ray}
        return Machine(**node | (self.machine.given() if self.machine else {}))

    @property
    def imposed_taints(self) -> list[Taint]:
        return [Taint(key=GKE_SPOT_LABEL, value="true")] * self.spot

    @property
    def node_selector(self) -> dict[str, SelectorValue]:
        wishes = {
            "cloud.google.com/gke-accelerator": self.gpu_type,
            "cloud.google.com/gke-accelerator-count": self.hardware.gpus,
            "cloud.google.com/gke-gpu-driver-version": self.gpu_driver != "default" and self.gpu_driver,
            "cloud.google.com/gke-gpu-partition-size": self.mig_profile,
            "cloud.google.com/gke-gpu-sharing-strategy": self.time_slices and "time-sharing",
            "cloud.google.com/gke-max-shared-clients-per-gpu": self.time_slices,
            GKE_SPOT_LABEL: self.spot and "true",
            "topology.kubernetes.io/zone": next(iter(self.zones), None),
        }
        selector: dict[str, SelectorValue] = {key: str(value) for key, value in wishes.items() if value}
        return {**selector, **self.selector} or {"kubernetes.io/os": "linux"}

    @remembered
    def describe(self) -> PoolDescription:
        return super().describe().model_copy(update={"autopilot": True})

    @model_validator(mode="after")
    def _a_selector_can_say_it(self) -> Self:
        if len(set(self.zones)) > 1:
            raise invalid("has several `zones`, but a selector names one", "keep one, or leave them out")
        if self.has_gpus != bool(self.gpu_type) or (self.gpu_driver != "default" and not self.gpu_type):
            raise invalid("needs both a `gpu_type` and GPUs, or neither", "set `gpu_type`, or correct `machine.gpus`")
        return self
