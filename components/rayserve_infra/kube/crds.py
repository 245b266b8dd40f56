"""KubeRay's CRDs, kept current outside the Pulumi state.

As resources, their 4 MB would be compared and saved on every run, and deleting them would delete every Ray cluster.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable

from packaging.version import InvalidVersion, Version

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.kube.api import Api
from rayserve_infra.manifests.patch import merged
from rayserve_infra.spec.deferred import leaves, map_leaves
from rayserve_infra.spec.model import Json

VERSION_ANNOTATION = "rayserve-infra/chart-version"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_RAY_SERVICES = "rayservices.ray.io"
_IN_EVERY_CHART = ("rayclusters.ray.io", "rayjobs.ray.io", _RAY_SERVICES)
_METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}


async def crds_exist(api: Api) -> bool:
    return await api.get("/apis/ray.io/v1") is not None


async def crds_are_current(api: Api, version: str) -> bool:
    for name in _IN_EVERY_CHART:
        stamp = _stamp(await api.get(f"{CRDS}/{name}", _METADATA_ONLY))
        if stamp is None or stamp < Version(version):
            return False
    return True


async def apply_crds(api: Api, version: str, render_chart: Callable[[], Awaitable[list[Json]]]) -> list[str]:
    """Applies the chart's CRDs, except where the cluster's are newer. Returns the names of those."""
    crds = {
        item["metadata"]["name"]: item for item in await render_chart() if item["kind"] == "CustomResourceDefinition"
    }
    if _RAY_SERVICES not in crds:
        raise Refusal(Finding("chart-crds", (), "the chart has no RayService CRD", "use the kuberay-operator chart"))
    newer = []
    # RayServices come last, so that their stamp vouches for a run that was not cut short.
    for name in sorted(crds, key=lambda name: name == _RAY_SERVICES):
        # Pulumi carries every number as a float.
        crd = map_leaves(crds[name], lambda _, v: int(v) if isinstance(v, float) and v.is_integer() else v)
        live = await api.get(f"{CRDS}/{name}")
        if live and _is_newer(live, crd, version):
            newer.append(name)
        else:
            stamp = {"metadata": {"namespace": None, "annotations": {VERSION_ANNOTATION: version}}}
            await _established(api, await api.apply(f"{CRDS}/{name}", merged(crd, stamp)))
    return newer


def _stamp(crd: Json | None) -> Version | None:
    try:
        return Version((crd or {}).get("metadata", {}).get("annotations", {}).get(VERSION_ANNOTATION, ""))
    except InvalidVersion:
        return None


def _is_newer(live: Json, ours: Json, version: str) -> bool:
    """Others do not stamp what they apply, but KubeRay's schemas grow with each release."""
    stamp = _stamp(live)
    return (stamp is not None and stamp > Version(version)) or _field_count(live) > _field_count(ours)


def _field_count(crd: Json) -> int:
    stored = [version for version in crd["spec"]["versions"] if version["storage"]]
    return sum(location[-1] == "type" for location, _ in leaves(stored))


async def _established(api: Api, crd: Json) -> None:
    name, deadline = crd["metadata"]["name"], time.monotonic() + 60
    while not any(
        (condition["type"], condition["status"]) == ("Established", "True")
        for condition in crd.get("status", {}).get("conditions") or []
    ):
        if time.monotonic() > deadline:
            message = f"the API server has not accepted {name} after 60 s"
            raise Refusal(Finding("chart-crds", (), message, f"see `kubectl describe crd {name}`"))
        await asyncio.sleep(0.2)
        crd = await api.get(f"{CRDS}/{name}") or {}
