"""What the pools of every cloud share: the GPUs that a node offers, and the settings that a kind must refuse."""

from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from rayserve_infra.spec.model import invalid, matching
from rayserve_infra.spec.pools.base import GPU_TAINT, Machine, PoolBase, PoolDescription, SelectorValue, Taint
from rayserve_infra.spec.pools.machines import Card

# By a profile's first digit, on the cards that have seven slices.
MIG_INSTANCES = {"1": 7, "2": 3, "3": 2, "4": 1, "7": 1}
Zone = Annotated[str, matching(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?", "a zone", "write it as the cloud does")]
MigProfile = Annotated[str, matching(r"[12347]g\.\d+gb", "a MIG profile", "write it as NVIDIA does, as in 1g.10gb")]


class CloudPoolSpec(PoolBase):
    cannot_honour: ClassVar[Mapping[str, str]] = {}
    """Settings of other kinds, each with what to do instead."""

    machine: Machine | None = None
    """One node, with its whole cards. Left out, it comes from the table of machine types."""
    spot: bool = False
    """Uses spot machines. Workers tolerate the taint that AKS or Autopilot then adds."""
    zones: Sequence[Zone] = ()
    """Left out, the cloud chooses."""
    time_slices: Annotated[int, Field(ge=2, le=48)] | None = None
    """2 to 48 pods take turns on each card or MIG instance. They share its memory, and each may ask for one GPU."""
    mig_profile: MigProfile | None = None
    """Cuts each card into instances of this profile, such as `1g.10gb`."""

    @property
    def hardware(self) -> Machine | None:
        """One node before its cards are shared. None for a node with an unknown number of GPUs."""
        raise NotImplementedError

    @property
    def card(self) -> Card | None:
        raise NotImplementedError

    @property
    def node_selector(self) -> dict[str, SelectorValue]:
        raise NotImplementedError

    @property
    def imposed_taints(self) -> list[Taint]:
        """Those that the cloud adds by itself."""
        return []

    @property
    def has_gpus(self) -> bool:
        return self.hardware is None or self.hardware.gpus > 0

    @property
    def node_taints(self) -> Sequence[Taint]:
        chosen = [GPU_TAINT] * self.has_gpus if self.taints is None else self.taints
        taken = {taint.slot for taint in chosen}
        return [*chosen, *(taint for taint in self.imposed_taints if taint.slot not in taken)]

    @property
    def mig_instances(self) -> int:
        """On each card."""
        if self.mig_profile is None:
            return 1
        return self.card.mig[self.mig_profile] if self.card else MIG_INSTANCES[self.mig_profile[0]]

    def describe(self) -> PoolDescription:
        node, shares = self.hardware, self.mig_instances * (self.time_slices or 1)
        return PoolDescription(
            name=self.name,
            machine=node and node.model_copy(update={"gpus": node.gpus * shares}),
            taints=self.node_taints,
            runtime_class=self.runtime_class,
            selector=self.node_selector,
            spot=self.spot,
            time_sliced=self.time_slices is not None,
        )

    @model_validator(mode="before")
    @classmethod
    def _refuse_other_kinds_settings(cls, data: object) -> object:
        for key, instead in cls.cannot_honour.items():
            if isinstance(data, Mapping) and data.get(key) not in (None, [], ()):
                raise invalid(f"a pool of kind `{cls.model_fields['kind'].default}` cannot honour `{key}`", instead)
        return data

    @model_validator(mode="after")
    def _sharing_suits_the_cards(self) -> Self:
        for setting in ("time_slices", "mig_profile", "runtime_class"):
            if getattr(self, setting) and not self.has_gpus:
                raise invalid(f"has `{setting}` but no GPUs", "remove it, or pick a machine with GPUs")
        if (self.time_slices or self.mig_profile) and self.hardware is None:
            raise invalid("shares GPUs, but their number on a node is unknown", "give `machine`, with its `gpus`")
        if self.mig_profile and self.card and self.mig_profile not in self.card.mig:
            help = f"use one of: {', '.join(self.card.mig)}" if self.card.mig else "share it with `time_slices`"
            raise invalid(
                f"the {self.card.ray} of {self.card.memory_gb} GB has no MIG profile {self.mig_profile}", help
            )
        return self

    @model_validator(mode="after")
    def _taints_agree_with_the_cloud(self) -> Self:
        for imposed in self.imposed_taints:
            if imposed not in self.node_taints:
                message = f"the cloud gives these nodes the taint {imposed.key} with the value `{imposed.value}`"
                raise invalid(message, "give it that value in `taints`, or leave it out")
        return self
