"""A group of someone's RayService: the settings that say most of it, and the form that the rest must take."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from rayserve_infra.findings import Refusal
from rayserve_infra.importers.marks import SECRET_MARK, STRAY_SECRET_MARK
from rayserve_infra.importers.source import mapping, mappings
from rayserve_infra.manifests.offers import gpus_in, ray_resources
from rayserve_infra.manifests.pods.environment import KUBELET_EXPANDS
from rayserve_infra.manifests.stamps import COUNTS
from rayserve_infra.spec.groups import Group
from rayserve_infra.spec.model import Json, Model
from rayserve_infra.spec.parsing import parse
from rayserve_infra.spec.pools import PoolDescription
from rayserve_infra.spec.values import amount

_KUBERAYS_DEFAULTS = {"dashboard-host": "0.0.0.0", "block": "true"}
_RESOURCE_FLAGS = ("num-cpus", "num-gpus", "memory", "resources")
_CRDS_DEFAULTS = {"numOfHosts": 1, "priority": 0, "suspend": False}


def is_valid(model: type[Model], settings: Json) -> bool:
    with suppress(Refusal):
        return bool(parse(model, settings))
    return False


def offered(group: Json) -> dict[str, float] | None:
    """None where a size is a placeholder or a mistake."""
    with suppress(ValueError, TypeError, AttributeError):
        return ray_resources(group)
    return None


@dataclass
class ImportedGroup:
    original: Json
    settings: Json = field(default_factory=dict)
    pool: Json | None = None

    @property
    def pod(self) -> Json:
        return mapping(self.original, "template", "spec")

    @property
    def ray(self) -> Json:
        return dict(self.pod["containers"][0])

    def guess(self) -> None:
        """Whatever the models refuse is left to the patch."""
        sizes = {kind: mapping(self.ray, "resources", kind) for kind in ("requests", "limits")}
        resources = offered(self.original) or {}
        guesses = {
            "cpu": sizes["requests"].get("cpu", sizes["limits"].get("cpu")),
            "memory": sizes["limits"].get("memory", sizes["requests"].get("memory")),
            "gpus": gpus_in({"containers": [self.ray]}) if resources else None,
            "resources": {name: n for name, n in resources.items() if name not in ("CPU", "GPU", "memory")},
            "labels": self.original.get("labels"),
            "env_from_secrets": self._secret_names(),
        }
        for key, value in guesses.items():
            if value and is_valid(Group, {key: value}):
                self.settings[key] = int(value) if isinstance(value, str) and value.isdecimal() else value
        if math.isfinite(cpus := resources.get("CPU", math.inf)) and cpus != math.ceil(
            amount(str(self.settings.get("cpu", 1)))
        ):
            self.settings["ray_cpus"] = int(cpus)
        self.settings["env"] = dict(filter(None, map(_as_setting, mappings(self.ray.get("env")))))
        self._guess_pool()

    def _secret_names(self) -> list[Any]:
        sources = mappings(self.ray.get("envFrom"))
        names = [mapping(source, "secretRef").get("name") for source in sources]
        return names if sources == [{"secretRef": {"name": name}} for name in names] else []

    def _guess_pool(self) -> None:
        tolerations = mappings(self.pod.get("tolerations"))
        taints = [{key: value for key, value in found.items() if key != "operator"} for found in tolerations]
        pool = {"kind": "reference", "selector": self.pod.get("nodeSelector"), "taints": taints}
        are_exact = all(found.get("operator") == "Equal" and "effect" in found for found in tolerations)
        if self.settings.get("gpus") and are_exact and is_valid(PoolDescription, pool | {"name": "pool"}):
            self.pool = pool

    def wanted(self, ours: Json) -> Json:
        """The original, in our spelling wherever that means the same."""
        group = {
            k: v
            for k, v in self.original.items()
            if k not in (*COUNTS, "scaleStrategy") and _CRDS_DEFAULTS.get(k, ...) != v
        }
        group |= {key: ours[key] for key in ("groupName", *COUNTS) if key in ours}
        flags = {k: v for k, v in mapping(group, "rayStartParams").items() if _KUBERAYS_DEFAULTS.get(k) != v}
        own_ray = ours["template"]["spec"]["containers"][0]
        ray = self.ray | {"name": own_ray["name"], "ports": self._ports(own_ray["ports"])}
        ray["env"] = own_ray.get("env", []) + [entry for entry in mappings(ray.get("env")) if not _as_setting(entry)]
        ray["resources"] = _in_our_spelling(mapping(ray, "resources"), own_ray["resources"])
        template = mapping(group, "template")
        metadata = {**mapping(template, "metadata")}
        metadata["labels"] = ours["template"]["metadata"]["labels"] | mapping(metadata, "labels")
        containers = [{key: value for key, value in ray.items() if value not in ([], {})}, *self.pod["containers"][1:]]
        group["template"] = template | {"metadata": metadata, "spec": self.pod | {"containers": containers}}
        is_whole = not re.search(r"\d\.\d*[1-9]", f"{flags.get('resources')} {group.get('resources')}")
        if is_whole and offered(group) and offered(group) == offered(ours | {"template": group["template"]}):
            flags = {k: v for k, v in flags.items() if k not in _RESOURCE_FLAGS} | ours.get("rayStartParams", {})
            group["resources"] = ours.get("resources")
        group["rayStartParams"] = flags
        return {key: value for key, value in group.items() if value not in (None, {})}

    def _ports(self, ours: list[Json]) -> list[Json]:
        given = mappings(self.ray.get("ports"))
        same_name = [next((p for p in given if p.get("name") == own["name"]), own) for own in ours]
        ports = [
            {key: value for key, value in port.items() if (key, value) != ("protocol", "TCP")} for port in same_name
        ]
        taken = [port.get(key) for port in ports for key in ("name", "containerPort")]
        return ports + [
            port for port in given if port.get("name") not in taken and port.get("containerPort") not in taken
        ]


def _as_setting(entry: Json) -> tuple[str, Any] | None:
    name, value, reference = entry.get("name"), entry.get("value", ""), mapping(entry, "valueFrom", "secretKeyRef")
    if reference.keys() == {"name", "key"}:
        value = {"secret": reference["name"], "key": reference["key"]}
    elif value == STRAY_SECRET_MARK:
        value = SECRET_MARK
    # The kubelet expands $(NAME) in the order of the list, which only a patch keeps.
    elif "valueFrom" in entry or not isinstance(value, str) or re.search(KUBELET_EXPANDS, value):
        return None
    return (name, value) if isinstance(name, str) and is_valid(Group, {"env": {name: value}}) else None


def _in_our_spelling(given: Json, ours: Json) -> Json:
    def spelled(kind: str, name: str, size: object) -> object:
        with suppress(ValueError, KeyError):
            if amount(str(size)) == amount(ours[kind][name]):
                return ours[kind][name]
        return str(size) if isinstance(size, float) else size

    limits = mapping(given, "limits")
    # Kubernetes takes a request that is left out from the limit.
    implied = {name: size for name, size in limits.items() if name in ours["requests"]}
    sizes = {"limits": limits, "requests": implied | mapping(given, "requests")}
    return given | {
        kind: {name: spelled(kind, name, size) for name, size in found.items()}
        for kind, found in sizes.items()
        if found
    }
