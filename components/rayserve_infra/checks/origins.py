"""From a place in the rendered RayService back to the setting that put it there."""

from contextlib import suppress
from typing import Any

from rayserve_infra.checks.subject import CLUSTER
from rayserve_infra.findings import Location
from rayserve_infra.manifests.patch import ITEM_KEYS
from rayserve_infra.spec.groups import Group
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.service import ServiceSpec

_OWN_KEYS = ("pool", "cpu", "memory", "gpus", "max_replicas", "labels", "resources")


def origin(service: ServiceSpec, manifest: Json, at: Location) -> Location:
    """A place in the Serve config is already the setting's."""
    if at[:1] not in (("spec",), ("metadata",)):
        return at
    group_at, group, rendered, inside = _group_at(service, manifest, at)
    traces: list[tuple[Location, Location, int]] = [(("patch",), *_trace(service.patch, manifest, at))]
    if group and inside[:1] == ("template",):
        traces.append(((*group_at, "pod_patch"), *_trace(group.pod_patch, rendered["template"], inside[1:])))
    start, path, missing = min(traces, key=lambda trace: trace[2])
    own = _own_setting(group_at, group, rendered, inside) if group else ("auth",) * ("authOptions" in at)
    is_patched = path and (missing == 0 or not own or (own == group_at and missing < len(inside) - 1))
    return (*start, *path) if is_patched and not (group and not inside) else own


def _group_at(service: ServiceSpec, manifest: Json, at: Location) -> tuple[Location, Group | None, Json, Location]:
    if at[:3] == (*CLUSTER, "headGroupSpec"):
        return ("head",), service.head, manifest["spec"]["rayClusterConfig"]["headGroupSpec"], at[3:]
    if at[:3] == (*CLUSTER, "workerGroupSpecs") and len(at) > 3:
        rendered = manifest["spec"]["rayClusterConfig"]["workerGroupSpecs"][at[3]]
        for index, group in enumerate(service.workers):
            if isinstance(rendered, dict) and rendered.get("groupName") == group.name:
                return ("workers", index), group, rendered, at[4:]
    return (), None, {}, ()


def _trace(patch: Any, rendered: Any, at: Location) -> tuple[Location, int]:
    """How far a patch reaches towards a place, and by how many steps it falls short."""
    path: list[str | int] = []
    with suppress(LookupError, TypeError):
        for step in at:
            if not isinstance(patch, dict | list):
                break
            rendered = rendered[step]
            written: Any = _index_of(rendered, patch) if isinstance(step, int) else step
            patch = patch[written]
            path.append(written)
    return tuple(path), len(at) - len(path)


def _index_of(item: Any, patch: Any) -> int:
    key = next((key for key in ITEM_KEYS if isinstance(item, dict) and key in item), None)
    same = (
        other is item or other == item or (key and isinstance(other, dict) and other.get(key) == item[key])
        for other in patch
    )
    return [index for index, is_same in enumerate(same) if is_same][0]  # noqa: RUF015


def _own_setting(at: Location, group: Group, rendered: Json, inside: Location) -> Location:
    in_ray = inside[4:] if inside[:4] == ("template", "spec", "containers", 0) else ()
    if in_ray == ("image",):
        return (*at, "image") if group.image is not None else ("image",)
    if in_ray[:1] == ("env",) and len(in_ray) > 1:
        with suppress(LookupError, TypeError):
            name = rendered["template"]["spec"]["containers"][0]["env"][in_ray[1]]["name"]
            return (*at, "env", name) if name in group.env else ("env", name)
    key = in_ray[-1] if in_ray[:1] == ("resources",) and len(in_ray) == 3 else inside[0] if inside else None
    return (*at, key) if key in _OWN_KEYS else at
