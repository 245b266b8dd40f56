"""What the rules look at: a RayService as it will be sent, patches and all."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn, TypeVar

from packaging.version import Version

from rayserve_infra.checks.serve.parts import parts_of
from rayserve_infra.findings import Finding, Location
from rayserve_infra.manifests.serve.code import ShippedCode
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.pools import PoolDescription
from rayserve_infra.spec.runtime import ServeModel
from rayserve_infra.spec.serve import ServeConfig

CLUSTER: Location = ("spec", "rayClusterConfig")
_Part = TypeVar("_Part", bound=ServeModel)


class NotYetKnown(Exception):
    pass


class Unknown:
    """Takes an Output's place. Any use of it ends the one check that needs it."""

    def _needed(self, *_: object) -> NoReturn:
        raise NotYetKnown

    __bool__ = __len__ = __iter__ = __contains__ = __getitem__ = __getattr__ = __str__ = __format__ = _needed
    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = __int__ = __mul__ = __rmul__ = _needed


def unless_unknown(check: Callable[..., Iterable[Finding]], *arguments: object) -> list[Finding]:
    found: list[Finding] = []
    try:
        for finding in check(*arguments):
            found.append(finding)
    except NotYetKnown:
        pass
    return found


def variables(container: Json) -> dict[str, Json]:
    return {entry["name"]: entry for entry in container.get("env", [])}


@dataclass(frozen=True)
class Pods:
    """The head, or a worker group."""

    at: Location
    group: Json
    pool: PoolDescription | None

    @property
    def is_head(self) -> bool:
        return self.at[-1] == "headGroupSpec"

    @property
    def name(self) -> str:
        return str(self.group.get("groupName", "head"))

    @property
    def spec(self) -> Json:
        return dict(self.group["template"]["spec"])

    @property
    def spec_at(self) -> Location:
        return (*self.at, "template", "spec")

    @property
    def ray(self) -> Json:
        if not self.spec["containers"]:
            raise NotYetKnown  # A rule of its own reports that.
        return dict(self.spec["containers"][0])

    @property
    def ray_at(self) -> Location:
        return (*self.spec_at, "containers", 0)

    @property
    def env(self) -> dict[str, Json]:
        return variables(self.ray)

    def containers(self) -> list[tuple[Location, Json]]:
        kinds = ("containers", "initContainers")
        return [((*self.spec_at, kind, n), found) for kind in kinds for n, found in enumerate(self.spec.get(kind, []))]


@dataclass(frozen=True)
class Subject:
    manifest: Json
    config: ServeConfig
    ray: Version
    kuberay: Version | None = None
    gates: Mapping[str, Any] | None = None
    """The operator's feature gates that are set. None if someone else sets them."""
    pools: Mapping[str | None, PoolDescription | None] = field(default_factory=dict)
    """By group, with the head's under None."""
    code: Mapping[Any, ShippedCode] = field(default_factory=dict)
    production: bool = False

    @property
    def cluster(self) -> Json:
        return dict(self.manifest["spec"]["rayClusterConfig"])

    @cached_property
    def groups(self) -> Sequence[Pods]:
        workers = enumerate(self.cluster.get("workerGroupSpecs", []))
        return [
            Pods((*CLUSTER, "headGroupSpec"), self.cluster["headGroupSpec"], self.pools.get(None)),
            *(Pods((*CLUSTER, "workerGroupSpecs", n), g, self.pools.get(g["groupName"])) for n, g in workers),
        ]

    @cached_property
    def _parts(self) -> list[tuple[Location, ServeModel]]:
        return sorted(parts_of(self.config), key=lambda part: str(part[0]))

    def parts(self, kind: type[_Part]) -> list[tuple[Location, _Part]]:
        """The Serve config's models of one kind, wherever they are."""
        return [(at, part) for at, part in self._parts if isinstance(part, kind)]

    @property
    def head(self) -> Pods:
        return self.groups[0]

    def claims_ray(self, *release: int) -> bool:
        """By `rayVersion`, which is all that KubeRay knows of the image."""
        given = re.match(r"v?(\d{1,9})\.(\d{1,9})", str(self.cluster.get("rayVersion", "")))
        return bool(given and (int(given[1]), int(given[2])) >= release)

    def has_kuberay(self, *release: int) -> bool | None:
        return None if self.kuberay is None else self.kuberay.release >= release


def get(data: Any, *path: str) -> Any:
    for key in path:
        if data is None:
            break
        data = data.get(key)
    return data
