"""Judging someone's file as KubeRay and Ray would run it, with their defaults and none of ours."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from packaging.version import Version

from rayserve_infra.checks.everything import check_cluster, check_config
from rayserve_infra.checks.fit.service import review_fit
from rayserve_infra.checks.kubernetes.shape import conform
from rayserve_infra.checks.review import may_be_false
from rayserve_infra.checks.serve.applications import repeats
from rayserve_infra.checks.subject import CLUSTER, Subject, Unknown, get, unless_unknown
from rayserve_infra.findings import Finding, Location, warning
from rayserve_infra.importers.placeholders import placeholders
from rayserve_infra.importers.serve import with_extras
from rayserve_infra.importers.source import Source, mapping, mappings, version_in
from rayserve_infra.spec.deferred import Pending, map_leaves
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.salvage import salvage_stack
from rayserve_infra.spec.serve import ServeConfig
from rayserve_infra.spec.values import DNS_LABEL, NEWEST_RAY, official_ray_version

_WRAPPER: Location = ("services", "it")
_BY_RAYS_VERSION = ("ray-pinned", "field-too-new", "field-removed", "ray-version")


def _tagged_version(manifest: Json | None) -> str | None:
    containers = mappings(mapping(manifest, *map(str, CLUSTER), "headGroupSpec", "template", "spec").get("containers"))
    return version_in(official_ray_version(containers[0].get("image") if containers else None))


def ray_version(manifest: Json | None) -> str | None:
    """`rayVersion` is only a hint, so an official image's tag comes first."""
    return _tagged_version(manifest) or version_in(mapping(manifest, *map(str, CLUSTER)).get("rayVersion"))


def lint(source: Source, production: bool) -> list[Finding]:
    """With the paths and lines of the file."""
    config_settings = with_extras(_deferring(source.config or {}, source.manifest))
    service = config_settings | {"image": Pending(), "ray_version": str(NEWEST_RAY)}
    salvage = salvage_stack({"context": Pending(), "services": {"it": service}})
    config = salvage.spec.services.get("it", ServeConfig()) if salvage.spec else ServeConfig()
    version: Any = Version(found) if (found := ray_version(source.manifest)) else Unknown()
    manifest: Any = Unknown()
    findings: list[Finding] = []
    if source.manifest is not None:
        manifest, findings = conform(_deferring(source.manifest), None)
    subject = Subject(manifest, config, version, production=production)
    findings += check_config(subject)
    if source.manifest is not None:
        findings += [*check_cluster(subject), *review_fit(subject).findings]
        for rule in (_check_name, _check_upgrade, _check_groups, _check_version):
            findings += unless_unknown(rule, subject)
        if not config.applications and not (salvage.findings or source.findings or source.has_own_services):
            message = "with no application, KubeRay never calls the service ready, and makes none of its Services"
            findings.append(warning("no-proxy", ("applications",), message, "add one, or use a RayCluster"))
    findings = [finding for finding in findings if not may_be_false(finding.under(*_WRAPPER), salvage)]
    # With no config to read, Serve's port is unknown.
    findings = [finding for finding in findings if not (source.findings and finding.rule == "serve-unpublished")]
    if not _tagged_version(source.manifest):
        findings = [replace(f, severity="warning") if f.rule in _BY_RAYS_VERSION else f for f in findings]
    unfilled = placeholders(source.config, source.manifest)
    findings += (replace(f, location=f.location[2:]) for f in salvage.findings if f.location[2:] not in unfilled)
    return [_placed(source, finding) for finding in dict.fromkeys([*source.findings, *source.mistakes, *findings])]


def _deferring(data: Json, manifest: Json | None = None) -> Json:
    unfilled = set(placeholders(data, manifest))
    return dict(map_leaves(data, lambda at, value: Pending() if at in unfilled else value))


def _placed(source: Source, finding: Finding) -> Finding:
    at = tuple(step for step in finding.location if step != "extra")
    at, line = source.place_of((*CLUSTER, "rayVersion") if at == ("ray_version",) else at)
    return replace(
        finding,
        location=at,
        line=finding.line or line,
        help=_HELP.get(finding.rule, finding.help.removeprefix("ship its folder with `code`, ")),
    )


# The usual advice names settings that only a stack file has.
_HELP = {
    "secret-in-plain": "move it to a Secret, and give it to the Ray containers with `valueFrom.secretKeyRef`",
    "local-path": "give the URL of a zip, or list the packages; for a folder in the image, use local:///PATH",
}


def _check_name(subject: Subject) -> Iterator[Finding]:
    if not re.fullmatch(
        r"[a-z]([a-z0-9-]{0,45}[a-z0-9])?", name := str(get(subject.manifest, "metadata", "name") or "")
    ):
        help = "use lower-case letters, digits and '-': a letter first, 47 at most"
        yield Finding("bad-name", ("metadata", "name"), f"KubeRay refuses the name {name!r}", help)
    if not re.fullmatch(DNS_LABEL, namespace := str(subject.manifest["metadata"].get("namespace", "default"))):
        help = "use lower-case letters, digits and '-'"
        yield Finding("bad-name", ("metadata", "namespace"), f"{namespace!r} is not a namespace's name", help)


def _check_groups(subject: Subject) -> Iterator[Finding]:
    return repeats("duplicate-name", "name", (((*pods.at, "groupName"), pods.name) for pods in subject.groups[1:]))


def _check_version(subject: Subject) -> Iterator[Finding]:
    given = version_in(subject.cluster.get("rayVersion"))
    if given and Version(given) != subject.ray:
        message = f"is {given}, but the head's image holds Ray {subject.ray}, and KubeRay chooses its probes by this"
        yield warning("ray-version", (*CLUSTER, "rayVersion"), message, f"set it to {subject.ray}")


def _check_upgrade(subject: Subject) -> Iterator[Finding]:
    at, strategy = ("spec", "upgradeStrategy"), subject.manifest["spec"].get("upgradeStrategy", {})
    if strategy.get("type") != "NewClusterWithIncrementalUpgrade":
        return
    steps = strategy.get("clusterUpgradeOptions")
    if not (steps and subject.cluster.get("enableInTreeAutoscaling")):
        message = "KubeRay refuses an incremental upgrade without the autoscaler and `clusterUpgradeOptions`"
        yield Finding("operator-refuses", at, message, "add both")
    elif steps["stepSizePercent"] > (surge := steps.get("maxSurgePercent", 100)):
        message = f"KubeRay refuses steps of {steps['stepSizePercent']}% with a surge of {surge}%"
        yield Finding("operator-refuses", (*at, "clusterUpgradeOptions"), message, "lower stepSizePercent")
