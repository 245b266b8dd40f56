"""What pods need so that no request is lost when they stop, and no slow start is cut short."""

import math
from collections.abc import Container

from rayserve_infra.manifests.ownership import CLUSTER_LABEL, workers_of
from rayserve_infra.spec.groups import Group, WorkerGroup
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.service import ServiceSpec

_RAYS_DRAIN_S, _RAYS_KEEP_ALIVE_S = 30, 90
_DRAINS_ITSELF_SINCE = (2, 57)
_PROBE_PERIOD_S = 2
# Ray forks a server for each `ray://` client, and gRPC's fork handlers now and then abort it before it has started.
_STEADY_CLIENT_SERVER = {"GRPC_ENABLE_FORK_SUPPORT": "0"}
_OWN_NODE = (
    "import ray; ray.init(logging_level=50, log_to_driver=False); print(ray.get_runtime_context().get_node_id())"
)


def deletion_delay(service: ServiceSpec) -> Json:
    """An old cluster stays until no connection can lead to it, not even an idle one, and its last request is done."""
    settings, idle_s = service.availability, service.http_options.keep_alive_timeout_s
    if not settings.enabled:
        return {}
    idle_s = _RAYS_KEEP_ALIVE_S if idle_s is None else idle_s
    return {"rayClusterDeletionDelaySeconds": min(settings.max_connection_age_s + idle_s + settings.drain_s, 2**31 - 1)}


def availability_patch(service: ServiceSpec, group: Group, patched: Container[object]) -> Json:
    """Less what the user's patches set in another way."""
    settings = service.availability
    if not settings.enabled:
        return {}
    ray: Json = {"name": "ray"}
    variables = {} if isinstance(group, WorkerGroup) else dict(_STEADY_CLIENT_SERVER)
    if "startupProbe" not in patched and "dashboard-agent-listen-port" not in patched:
        ray["startupProbe"] = {
            "httpGet": {"path": "/api/local_raylet_healthz", "port": 52365},
            "periodSeconds": _PROBE_PERIOD_S,
            "timeoutSeconds": 5,
            "failureThreshold": math.ceil(settings.startup_s / _PROBE_PERIOD_S),
        }
    if service.ray.release < _DRAINS_ITSELF_SINCE:
        ray |= {} if "preStop" in patched else {"lifecycle": {"preStop": _drain_by_hand(settings.drain_s)}}
    elif settings.drain_s != _RAYS_DRAIN_S:
        variables["RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S"] = str(settings.drain_s)
    if variables:
        ray["env"] = [{"name": name, "value": value} for name, value in variables.items()]
    pod: Json = {"containers": [ray], "terminationGracePeriodSeconds": settings.drain_s + 5}
    if settings.spread and isinstance(group, WorkerGroup):
        pod["topologySpreadConstraints"] = [
            {
                "topologyKey": "kubernetes.io/hostname",
                "maxSkew": 1,
                "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": workers_of(service, group.name),
                "matchLabelKeys": [CLUSTER_LABEL],
            }
        ]
    return {"spec": pod}


def _drain_by_hand(drain_s: int) -> Json:
    """An older Ray stops at once on SIGTERM."""
    flags = f"--reason=DRAIN_NODE_REASON_PREEMPTION --reason-message=stopping --deadline-remaining-seconds={drain_s}"
    script = f"ray drain-node {flags} --node-id=`python -c '{_OWN_NODE}'` & sleep {drain_s}"
    return {"exec": {"command": ["bash", "-c", script]}}
