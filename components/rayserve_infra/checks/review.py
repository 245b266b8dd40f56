"""Reviewing a service, a stack, or a stack's settings as written."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.version import Version

from rayserve_infra.checks.fit.headroom import safe_surges
from rayserve_infra.checks.fit.nodes import Load, check_pool_room
from rayserve_infra.checks.pools import check_pools
from rayserve_infra.checks.rules import RULES, check_ignored, judged
from rayserve_infra.checks.secrets import check_plain_tokens
from rayserve_infra.checks.service import Review, check_service
from rayserve_infra.checks.versions import check_kuberay_version
from rayserve_infra.findings import Finding, Location, Refusal, nearest
from rayserve_infra.manifests.chart import chart_source
from rayserve_infra.manifests.serve.code import ShippedCode
from rayserve_infra.spec.operator import OperatorSpec
from rayserve_infra.spec.salvage import Salvage, salvage_stack
from rayserve_infra.spec.service import Checks, ServiceSpec
from rayserve_infra.spec.stack import StackSpec


@dataclass
class StackReview:
    spec: StackSpec | None
    findings: list[Finding]
    services: dict[str, Review] = field(default_factory=dict)
    lost: set[Location] = field(default_factory=set)
    """The settings that could not be read, and that `spec` goes without."""


def review_service(service: ServiceSpec, operator: OperatorSpec | None = None) -> Review:
    """By itself, as if it had its pools to itself."""
    review = check_service(service, operator, {})
    _finish(service, review, [], [*check_ignored(service.checks)])
    return review


def _finish(service: ServiceSpec, review: Review, neighbours: list[Load], more: Sequence[Finding]) -> None:
    review.neighbours = neighbours
    room = list(check_pool_room(review.loads, neighbours, service.upgrade_strategy == "new_cluster"))
    if review.cluster and not (neighbours and any(finding.rule == "maximum-unreachable" for finding in room)):
        # Only now is it known that no other service takes the room.
        surges = review.surges = safe_surges(service, review.cluster)
        demands = [replace(d, surge_percent=surges.get(d.at, d.surge_percent)) for d in review.cluster.demands]
        review.cluster = replace(review.cluster, demands=demands)
    review.findings = judged([*review.findings, *room, *more], service.checks)


def review_stack(stack: StackSpec) -> StackReview:
    operator, findings = stack.operator, [*check_pools(stack), *check_ignored(stack.checks)]
    try:
        if operator.install:
            operator = operator.model_copy(update={"version": chart_source(operator).version})
        findings += (finding.under("operator") for finding in check_kuberay_version(Version(operator.version)))
    except Refusal as refusal:
        findings += (finding.under("operator") for finding in refusal.findings)
    packed: dict[Path | str, ShippedCode] = {}
    services = stack.placed_services()
    reviews = {service.name: check_service(service, operator, packed) for service in services}
    result = StackReview(stack, judged(findings, stack.checks), reviews)
    for service in services:
        review = reviews[service.name]
        neighbours = [load for other in reviews.values() if other is not review for load in other.loads]
        _finish(service, review, neighbours, [*check_ignored(stack.services[service.name].checks)])
        result.findings += (
            _with_pool_names(f, service, stack).under("services", service.name) for f in review.findings
        )
    return result


def _with_pool_names(finding: Finding, service: ServiceSpec, stack: StackSpec) -> Finding:
    groups = {(*at, "pool"): group for at, group in service.groups()} if finding.rule == "unknown-pool" else {}
    meant = finding.location in groups and nearest(groups[finding.location].pool, stack.pools)
    return replace(finding, help=f"did you mean `{meant}`?") if meant else finding


def review_settings(settings: dict[str, Any], defaults: Checks) -> StackReview:
    """Checks all that can be read."""
    salvage = salvage_stack(settings)
    if salvage.spec is None:
        return StackReview(None, salvage.findings)
    review = review_stack(salvage.spec.model_copy(update={"checks": salvage.spec.checks.over(defaults)}))
    review.lost = salvage.lost
    found = [*review.findings, *check_plain_tokens(salvage.spec)]
    review.findings = salvage.findings + [finding for finding in found if not may_be_false(finding, salvage)]
    return review


def may_be_false(finding: Finding, salvage: Salvage) -> bool:
    def near(lost: Location) -> bool:
        return lost[:1] != ("services",) or lost[:2] == finding.location[:2]

    relies_on = RULES[finding.rule].relies_on
    if any(near(lost) and relies_on.intersection(lost) for lost in salvage.lost):
        return True
    places = [
        *salvage.lost,
        *salvage.deferred,
        *(found.location for found in salvage.findings if found.rule == "unfilled"),
    ]
    return any(finding.location[: len(at)] == at for at in places)
