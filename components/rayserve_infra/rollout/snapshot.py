"""What the cluster showed at one moment, and what we want it to show."""

from dataclasses import dataclass, field

from rayserve_infra.spec.model import Json


@dataclass(frozen=True)
class Goal:
    name: str
    namespace: str
    serve_config: str
    """The text of `serveConfigV2`."""
    proxy_target: str
    """The serve Service, as the API server's proxy names it."""
    token: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Snapshot:
    service: Json | None
    pods: list[Json] = field(default_factory=list)
    """Those of the newest Ray cluster."""
    serve: Json | None = None
    """That cluster's own account of its applications, if it gave one."""
    routes: Json | None = None
    """The routes of a proxy behind the serve Service, if one answered."""
    ray_error: str = ""
    ray_forbidden: bool = False
    """The caller may not reach Services through the API server."""


def newest_cluster(service: Json) -> str | None:
    status = service.get("status", {})
    names = (status.get(key, {}).get("rayClusterName") for key in ("pendingServiceStatus", "activeServiceStatus"))
    return next(filter(None, names), None)
