"""Patches that would leave a RayService broken."""

from collections.abc import Iterator
from typing import Any

from rayserve_infra.findings import Finding
from rayserve_infra.manifests.ray_service import Companions, ray_service
from rayserve_infra.manifests.serve_config import CodeByFolder
from rayserve_infra.manifests.stamps import pod_groups
from rayserve_infra.spec.service import ServiceSpec


def _unsupported(spec: dict[str, Any]) -> dict[str, object]:
    return {
        "removes the Serve config": not spec.get("serveConfigV2"),
        "renames the serve Service": spec.get("serveService", {}).get("metadata", {}).get("name"),
        "changes the upgrade strategy": spec.get("upgradeStrategy", {}).get("type", "NewCluster") != "NewCluster",
    }


def check_patches(service: ServiceSpec, code: CodeByFolder) -> Iterator[Finding]:
    if stray := service.patch.keys() - {"metadata", "spec"}:
        message = f"has `{min(stray)}` at its top"
        yield Finding("bad-patch", ("patch",), message, "start from the RayService's `metadata` or `spec`")
    for location, group in service.groups():
        if stray := group.pod_patch.keys() - {"metadata", "spec"}:
            message = f"has `{min(stray)}` at its top"
            yield Finding("bad-patch", (*location, "pod_patch"), message, "start from the pod's `metadata` or `spec`")
    try:
        manifest = ray_service(service, Companions(code))
        moved = manifest["metadata"]["name"] != service.name or manifest["metadata"]["namespace"] != service.namespace
        unsupported = [what for what, found in _unsupported(manifest["spec"]).items() if found]
        imageless = [
            container.get("name")
            for group in pod_groups(manifest["spec"]["rayClusterConfig"])
            for container in group["template"]["spec"]["containers"]
            if "image" not in container
        ]
    except (AttributeError, KeyError, TypeError) as error:
        message = f"after the patches, a part that a RayService needs is missing or has the wrong form ({error})"
        yield Finding("bad-patch", (), message, "check the shape of each patch, and that its group names exist")
        return
    if moved:
        yield Finding("bad-patch", ("patch",), "changes the name or namespace", "use the service's own settings")
    for what in unsupported:
        yield Finding("bad-patch", ("patch",), f"{what}, which the wait and the URLs cannot follow", "remove that")
    for name in imageless:
        message = f"a patch adds the container `{name}`, which has no image"
        yield Finding("bad-patch", (), message, "to change the Ray container, call it `ray`; else give it an image")
