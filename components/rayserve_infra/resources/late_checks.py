"""The checks that an Output put off, run once it is known."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import pulumi

from rayserve_infra.checks.rules import judged
from rayserve_infra.checks.service import Review, check_service
from rayserve_infra.findings import refuse_errors
from rayserve_infra.resources.reporting import refusals_end_the_run, warn
from rayserve_infra.spec.deferred import leaves, map_leaves
from rayserve_infra.spec.model import Model
from rayserve_infra.spec.operator import OperatorSpec
from rayserve_infra.spec.parsing import parse
from rayserve_infra.spec.service import ServiceSpec

# A pool is checked by itself, and a variable's value never enters the RayService.
_LEFT_AS_THEY_ARE = ("pool", "env", "auth")


def check_when_known(service: ServiceSpec, operator: OperatorSpec | None, review: Review) -> pulumi.Output[None]:
    settings = _settings(service)
    outputs = {at: value for at, value in leaves(settings) if isinstance(value, pulumi.Output)}

    async def check() -> None:
        # A finding could repeat a secret.
        known = {at: await v.future() for at, v in outputs.items() if await v.is_known() and not await v.is_secret()}
        if not known:
            return
        with refusals_end_the_run(service.name):
            resolved = parse(ServiceSpec, map_leaves(settings, known.get))
            found = judged(check_service(resolved, operator, dict(review.code)).findings, service.checks)
            told = {(finding.rule, finding.location) for finding in review.findings}
            warnings = refuse_errors(finding for finding in found if (finding.rule, finding.location) not in told)
        warn(finding.under(service.name) for finding in warnings)

    return pulumi.Output.from_input(check())


def _settings(value: Any) -> Any:
    if isinstance(value, Model):
        return {
            key: _kept(item) if key in _LEFT_AS_THEY_ARE else _settings(item) for key, item in value.given().items()
        }
    if isinstance(value, Mapping):
        return {key: _settings(item) for key, item in value.items()}
    return [_settings(item) for item in value] if isinstance(value, list | tuple) else value


def _kept(value: Any) -> Any:
    """`leaves` looks only into a dict."""
    return MappingProxyType(value) if isinstance(value, dict) else value
