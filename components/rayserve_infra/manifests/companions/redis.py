"""Redis, where Ray keeps a cluster's state so that its head can be replaced."""

import math

from rayserve_infra.manifests.images import pull_secrets
from rayserve_infra.manifests.ownership import SKIP_AWAIT, namespaced
from rayserve_infra.manifests.pods.placement import placement
from rayserve_infra.manifests.pods.security import restricted_context
from rayserve_infra.spec.availability import FaultTolerance
from rayserve_infra.spec.deferred import when_known
from rayserve_infra.spec.digest import digest
from rayserve_infra.spec.groups import Head, SecretKey
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.registry import Registry
from rayserve_infra.spec.service import ServiceSpec
from rayserve_infra.spec.values import amount

PASSWORD_KEY = "password"
REDIS_PORT = 6379
_REDIS_USER = 999
_AWAIT = {"pulumi.com/timeoutSeconds": "300"}


def redis_name(service: ServiceSpec) -> str:
    """At most 52 characters, or a StatefulSet makes no pod."""
    name = service.name if len(service.name) <= 46 else f"{service.name[:35]}-{digest(service.name)}"
    return f"{name}-redis"


def redis_labels(service: ServiceSpec) -> dict[str, str]:
    return {"rayserve-infra/redis": service.name}


def as_stored(size: str | int) -> str:
    """In the API server's own spelling. Pulumi would take any other for an edit, and replace the volume."""
    number, units = math.ceil(amount(str(size)) / 2**20), ["Mi", "Gi", "Ti", "Pi", "Ei"]
    while number % 1024 == 0:
        number, units = number // 1024, units[1:]
    return f"{number}{units[0]}"


def _volume_name(settings: FaultTolerance) -> object:
    """A StatefulSet's claim can never change, so other settings get another one."""
    return when_known([as_stored(settings.storage), settings.storage_class], lambda known: f"data-{digest(known)[:5]}")


def _password(settings: FaultTolerance, own_secret: object) -> Json:
    given = settings.password
    name, key = (given.secret, given.key) if isinstance(given, SecretKey) else (own_secret, PASSWORD_KEY)
    return {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}


def fault_tolerance_options(service: ServiceSpec, own_secret: object) -> Json:
    """With no storage namespace, each Ray cluster gets its own."""
    if (settings := service.fault_tolerance) is None:
        return {}
    address = f"{redis_name(service)}:{REDIS_PORT}" if settings.redis_address is None else settings.redis_address
    options: Json = {"redisAddress": address}
    if settings.username:
        options["redisUsername"] = {"value": settings.username}
    if settings.deploys_redis or settings.password is not None:
        options["redisPassword"] = _password(settings, own_secret)
    return {"gcsFaultToleranceOptions": options}


def redis_objects(service: ServiceSpec, own_secret: object, registry: Registry) -> list[Json]:
    settings = service.fault_tolerance
    if settings is None or not settings.deploys_redis:
        return []
    name, labels, volume = redis_name(service), redis_labels(service), _volume_name(settings)
    memory = {"memory": as_stored(settings.memory)}
    # Where the head runs, unless that would keep a GPU node up.
    pool = service.head.pool_description
    like_head = Head(pool=pool if pool and not pool.has_gpus else None)
    container = {
        "name": "redis",
        "image": settings.image,
        "command": ["redis-server", "--dir", "/data", "--appendonly", "yes", "--requirepass", "$(PASSWORD)"],
        "env": [{"name": "PASSWORD", **_password(settings, own_secret)}],
        "ports": [{"name": "redis", "containerPort": REDIS_PORT}],
        "readinessProbe": {"tcpSocket": {"port": "redis"}, "periodSeconds": 2},
        "resources": {"requests": {"cpu": "100m", **memory}, "limits": memory},
        "securityContext": restricted_context(_REDIS_USER),
        "volumeMounts": [{"name": volume, "mountPath": "/data"}],
    }
    pod = {
        "containers": [container],
        "securityContext": {"fsGroup": _REDIS_USER},
        "automountServiceAccountToken": False,
        **placement(service, like_head),
        **pull_secrets(*registry.pull_secrets, *service.pull_secrets),
        **({} if service.priority_class is None else {"priorityClassName": service.priority_class}),
    }
    claim: Json = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": as_stored(settings.storage)}},
    }
    claim |= {} if settings.storage_class is None else {"storageClassName": settings.storage_class}
    stateful_set = {
        "serviceName": name,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
        "volumeClaimTemplates": [{"metadata": {"name": volume, "labels": labels}, "spec": claim}],
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"},
        # A pod that is not ready then does not hold up the edit that mends it.
        "podManagementPolicy": "Parallel",
    }
    ports = [{"name": "redis", "port": REDIS_PORT}]
    return [
        namespaced(service, "v1", "Service", name, annotations=SKIP_AWAIT, spec={"selector": labels, "ports": ports}),
        namespaced(service, "apps/v1", "StatefulSet", name, annotations=_AWAIT, spec=stateful_set),
    ]
