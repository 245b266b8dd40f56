"""The machine types in `machines.toml`, and what each cloud's kubelet leaves of them to pods."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

Cloud = Literal["gcp", "aws", "azure"]

_GPU_FAMILIES = {"gcp": r"[ag]\d", "aws": r"(gr?|p)\d", "azure": r"standard_n[cdv]"}
_EVICTION_MARGIN_MIB = 100
# The size of each tier, and the share of it that is reserved.
_CORE_TIERS = ((1, 0.06), (1, 0.01), (2, 0.005), (float("inf"), 0.0025))
_GKE_GIB_TIERS = ((4, 0.25), (4, 0.2), (8, 0.1), (112, 0.06), (float("inf"), 0.02))


@dataclass(frozen=True)
class Card:
    ray: str
    memory_gb: int
    gke: str | None = None
    mig: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class MachineType:
    vcpus: int
    memory_gib: int
    gpus: int = 0
    card: Card | None = None


@cache
def _table() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def cards() -> dict[str, Card]:
    return {name: Card(**card) for name, card in _table()["cards"].items()}


@cache
def machine_types(cloud: Cloud) -> dict[str, MachineType]:
    by_name = cards()

    def read(vcpus: int, memory_gib: int, gpus: int = 0, card: str | None = None) -> MachineType:
        return MachineType(vcpus, memory_gib, gpus, by_name[card] if card else None)

    return {name: read(*row) for name, row in _table()[cloud].items()}


def find_machine_type(cloud: Cloud, name: str) -> MachineType | None:
    if cloud == "azure":  # It ignores case.
        name = next((known for known in machine_types(cloud) if known.lower() == name.lower()), name)
    return machine_types(cloud).get(name)


def is_gpu_family(cloud: Cloud, name: str) -> bool:
    return bool(re.match(_GPU_FAMILIES[cloud], name.lower()))


def allocatable_millicores(cloud: Cloud, vcpus: float) -> int:
    if cloud == "azure":
        reserved = min(20 + 40 * vcpus, 100 + 10 * vcpus, 740)
    else:
        reserved = min(1000 * _tiered(vcpus, _CORE_TIERS), 1000)
    return round(1000 * vcpus - reserved)


def allocatable_mib(cloud: Cloud, mib: float) -> int:
    """With the smallest reservation among the cloud's defaults, so that a pod over this can never fit."""
    reserved = {
        "gcp": min(1024 * _tiered(mib / 1024, _GKE_GIB_TIERS), 500 + 15 * 110),
        # These two grow with a node's limit on pods.
        "aws": 255 + 11 * 29,
        "azure": min((50 + 20 * 30) * 1e6 / 2**20, mib / 4),
    }
    return round(mib - reserved[cloud] - _EVICTION_MARGIN_MIB)


def _tiered(size: float, tiers: tuple[tuple[float, float], ...]) -> float:
    reserved = 0.0
    for width, share in tiers:
        reserved += share * min(size, width)
        size = max(0, size - width)
    return reserved
