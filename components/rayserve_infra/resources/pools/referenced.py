"""A pool that someone else owns."""

from collections.abc import Mapping, Sequence
from typing import Literal, Required, TypedDict, Unpack

import pulumi

from rayserve_infra.resources.pools.pool import Pool
from rayserve_infra.resources.reporting import refusals_end_the_run
from rayserve_infra.spec.model import Text
from rayserve_infra.spec.parsing import parse
from rayserve_infra.spec.pools import Machine, PoolDescription, Taint


class ReferenceSettings(TypedDict, total=False):
    selector: Required[Mapping[str, Text]]
    taints: Sequence[Taint] | None
    machine: Machine | None
    max_nodes: int | None
    runtime_class: str | None
    spot: bool
    time_sliced: bool
    autopilot: bool
    kind: Literal["reference"]


class ReferencedPool(Pool):
    """Tells workers how to reach nodes that are already labelled and tainted. It creates nothing.

    shared = ReferencedPool("shared", selector={"team": "ml"}, machine=Machine(gpus=8))
    """

    def __init__(
        self, name: str, *, opts: pulumi.ResourceOptions | None = None, **settings: Unpack[ReferenceSettings]
    ) -> None:
        with refusals_end_the_run(name):
            description = parse(PoolDescription, {**settings, "name": name})
        super().__init__("rayserve-infra:index:ReferencedPool", name, None, opts)
        self._publish(description)
