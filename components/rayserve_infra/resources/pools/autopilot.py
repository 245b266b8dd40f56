"""Nodes that GKE Autopilot makes on demand."""

from collections.abc import Mapping
from typing import Literal, Unpack

import pulumi

from rayserve_infra.resources.pools.node_pool import CloudPoolSettings
from rayserve_infra.resources.pools.pool import Pool
from rayserve_infra.resources.reporting import refusals_end_the_run
from rayserve_infra.spec.parsing import parse
from rayserve_infra.spec.pools import AutopilotPoolSpec


class AutopilotSettings(CloudPoolSettings, total=False):
    gpu_type: str | None
    gpu_driver: Literal["default", "latest"]
    selector: Mapping[str, str]


class AutopilotPool(Pool):
    """Gives workers the selectors that ask Autopilot for their nodes. It creates nothing.

    l4 = AutopilotPool("l4", gpu_type="nvidia-l4")
    """

    def __init__(
        self, name: str, *, opts: pulumi.ResourceOptions | None = None, **settings: Unpack[AutopilotSettings]
    ) -> None:
        with refusals_end_the_run(name):
            spec = parse(AutopilotPoolSpec, {**settings, "name": name})
        super().__init__("rayserve-infra:index:AutopilotPool", name, None, opts)
        self._publish(spec.describe())
