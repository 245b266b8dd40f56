"""Running every check on one service."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.version import Version

from rayserve_infra.checks.everything import check_cluster, check_config
from rayserve_infra.checks.fit.headroom import busy_pods
from rayserve_infra.checks.fit.nodes import Load
from rayserve_infra.checks.fit.replicas import Cluster
from rayserve_infra.checks.fit.service import review_fit
from rayserve_infra.checks.kubernetes.shape import conform, too_new_for_kuberay
from rayserve_infra.checks.origins import origin
from rayserve_infra.checks.patches import check_patches, has_patches
from rayserve_infra.checks.pools import check_placement
from rayserve_infra.checks.production import check_production
from rayserve_infra.checks.secrets import check_stored_secrets
from rayserve_infra.checks.serve.applications import repeats
from rayserve_infra.checks.subject import Subject, Unknown, unless_unknown
from rayserve_infra.findings import Finding, Location, Refusal, warning
from rayserve_infra.manifests.pods.template import References
from rayserve_infra.manifests.ray_service import ray_service
from rayserve_infra.manifests.serve import placeholder
from rayserve_infra.manifests.serve.code import ShippedCode, pack, ship
from rayserve_infra.spec.deferred import Pending, is_deferred, map_leaves
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.operator import OperatorSpec
from rayserve_infra.spec.service import ServiceSpec


@dataclass
class Review:
    findings: list[Finding]
    code: dict[Path | str, ShippedCode] = field(default_factory=dict)
    """Checking a folder means packing it, so the result is kept."""
    loads: list[Load] = field(default_factory=list)
    """What it puts on pools, and below what the rest of the stack does."""
    neighbours: list[Load] = field(default_factory=list)
    cluster: Cluster | None = None
    """Its replicas and pods, if they are known to fit."""
    surges: dict[Location, int] = field(default_factory=dict)
    """For the deployments that set none, and have the room."""
    busy_pods: dict[str, int] = field(default_factory=dict)


def check_service(service: ServiceSpec, operator: OperatorSpec | None, packed: dict[Path | str, ShippedCode]) -> Review:
    """`packed` has the folders that other services ship, and gains this one's."""
    production = dict.fromkeys(check_production(service, operator))
    review = Review([*_check_settings(service, operator), *check_placement(service), *production])
    shipped = _pack(service, packed, review)
    version = Version(operator.version) if operator and (operator.install or "version" in operator.given()) else None
    try:
        bare = placeholder.without_applications(service)
        manifest = ray_service(bare, References(shipped, Pending(), Pending(), Pending()))
    except (AttributeError, KeyError, TypeError) as error:
        message = f"after the patches, a part that a RayService needs is missing or has the wrong form ({error})"
        help = "check the shape of each patch, and that its group names exist"
        review.findings.append(Finding("bad-patch", ("patch",) * bool(service.patch), message, help))
        return review
    known, findings = conform(manifest, version) if has_patches(service) else (_known(manifest), [])
    pools = {getattr(group, "name", None): group.pool_description for _, group in service.groups()}
    subject = Subject(
        known, service, service.ray, version, _gates(operator), pools, review.code, bool(service.checks.production)
    )
    findings += unless_unknown(check_patches, subject, service)
    findings += [*check_config(subject), *check_cluster(subject)]
    if not any(finding.rule == "unknown-pool" for finding in review.findings):
        fit = review_fit(subject)
        findings += fit.findings
        review.busy_pods = busy_pods(fit.cluster) if fit.cluster else {}
        review.cluster, loads = fit.cluster, [] if service.suspended else fit.loads
        review.loads = [replace(one, at=origin(service, manifest, one.at)) for one in loads]
    review.findings += dict.fromkeys(replace(f, location=origin(service, manifest, f.location)) for f in findings)
    review.findings += check_stored_secrets(service, shipped)
    return review


def _known(manifest: Json) -> Json:
    return dict(map_leaves(manifest, lambda _, value: Unknown() if is_deferred(value) else value))


def _gates(operator: OperatorSpec | None) -> dict[str, Any] | None:
    if operator is None or not operator.install or "featureGates" in operator.values:
        return None
    return dict(operator.feature_gates)


def _pack(service: ServiceSpec, packed: dict[Path | str, ShippedCode], review: Review) -> dict[Path | str, ShippedCode]:
    """Gives a stand-in for a folder that cannot be shipped, so that the other checks still run."""
    folders = {app.code: index for index, app in enumerate(service.applications) if app.code is not None}
    for folder, index in folders.items():
        location = ("applications", index, "code")
        try:
            code = review.code[folder] = packed[folder] = packed.get(folder) or pack(folder)
        except Refusal as refusal:
            review.findings += [finding.under(*location) for finding in refusal.findings]
            continue
        if code.withheld:
            message = f"not shipped, as they may hold secrets: {', '.join(code.withheld)}"
            help = "pass secrets through `env`; list these files in .rayignore to end this warning"
            review.findings.append(warning("code-secret", location, message, help))
    if not service.applications:
        review.code[placeholder.FOLDER] = placeholder.placeholder_code()
    return {folder: ship({}) for folder in folders.keys() - review.code.keys()} | review.code


def _check_settings(service: ServiceSpec, operator: OperatorSpec | None) -> Iterator[Finding]:
    yield from repeats(
        "duplicate-name", "name", ((("workers", n, "name"), g.name) for n, g in enumerate(service.workers))
    )
    for at, group in service.groups():
        if isinstance(group.pool, str):
            help = "declare it under `pools` in a stack file; in Python, pass the pool itself"
            yield Finding("unknown-pool", (*at, "pool"), f"there is no pool `{group.pool}`", help)
    if not service.workers and not service.head_runs_replicas:
        message = "there are no workers, so no replica could run"
        yield Finding("nowhere-to-run", ("head", "run_replicas"), message, "add workers, or remove this setting")
    if operator is None:
        return
    names = [service.namespace, *operator.watch_namespaces]
    if len(names) > 1 and all(isinstance(name, str) for name in names) and names[0] not in names[1:]:
        message = f"the operator watches {', '.join(map(str, names[1:]))}, but not {names[0]}"
        yield Finding("namespace-unwatched", ("namespace",), message, "add it to the operator's watch_namespaces")
    if service.suspended and not has_patches(service) and Version(operator.version).release < (1, 7):
        yield too_new_for_kuberay(("suspended",), (1, 7), Version(operator.version))
