"""The images in manifests, and their places in a mirror."""

from collections.abc import Sequence
from typing import Any

from rayserve_infra.findings import Location
from rayserve_infra.spec.deferred import leaves, map_leaves, when_known
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.registry import Registry

_HOLDERS = {"containers", "initContainers", "autoscalerOptions", "collectorOptions"}


def _is_image(at: Location) -> bool:
    return at[-1] == "image" and not _HOLDERS.isdisjoint(at[-3:-1])


def images_in(manifests: Sequence[Json]) -> list[Any]:
    return [value for at, value in leaves(list(manifests)) if _is_image(at)]


def in_mirror(image: Any, registry: Registry) -> Any:
    return image if registry.mirror is None else when_known([image, registry.mirror], lambda known: _moved(*known))


def _moved(image: str, mirror: str) -> str:
    mirror = mirror.rstrip("/")
    if image.startswith(f"{mirror}/"):
        return image
    host, slash, path = image.partition("/")
    if not (slash and ("." in host or ":" in host or host == "localhost")):
        host, path = "docker.io", image
    return f"{mirror}/library/{path}" if host == "docker.io" and "/" not in path else f"{mirror}/{path}"


def mirrored(manifest: Json, registry: Registry) -> Json:
    if registry.mirror is None:
        return manifest
    return dict(map_leaves(manifest, lambda at, value: in_mirror(value, registry) if _is_image(at) else value))


def pull_secrets(*names: object) -> Json:
    return {"imagePullSecrets": [{"name": name} for name in dict.fromkeys(names)]} if names else {}
