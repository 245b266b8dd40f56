"""Patches that would leave a RayService broken, or beyond what the wait can follow."""

from collections.abc import Iterator

from rayserve_infra.checks.subject import Subject, get
from rayserve_infra.findings import Finding
from rayserve_infra.spec.service import ServiceSpec


def has_patches(service: ServiceSpec) -> bool:
    return bool(service.patch) or any(group.pod_patch for _, group in service.groups())


def check_patches(subject: Subject, service: ServiceSpec) -> Iterator[Finding]:
    for path in (
        ("apiVersion",),
        ("kind",),
        ("metadata", "name"),
        ("metadata", "namespace"),
        ("spec", "serveConfigV2"),
    ):
        parent = service.patch.get(path[0]) if path[1:] else service.patch
        if isinstance(parent, dict) and path[-1] in parent:
            help = "use the service's own settings; `extra` takes the fields of a newer Ray"
            yield Finding("bad-patch", ("patch", *path), "cannot be patched", help)
    spec, message = subject.manifest["spec"], "the wait and the URLs cannot follow this"
    if get(spec, "serveService", "metadata", "name"):
        yield Finding("bad-patch", ("spec", "serveService", "metadata", "name"), message, "remove it")
    if get(spec, "upgradeStrategy", "type") not in (None, "NewCluster"):
        yield Finding("bad-patch", ("spec", "upgradeStrategy", "type"), message, "use the service's `upgrade_strategy`")
