"""A group's pod template."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from rayserve_infra.manifests.addresses import HEAD_PORTS, serve_ports
from rayserve_infra.manifests.images import pull_secrets
from rayserve_infra.manifests.ownership import SERVICE_LABEL
from rayserve_infra.manifests.patch import merged
from rayserve_infra.manifests.pods.account import account_patch
from rayserve_infra.manifests.pods.availability import availability_patch
from rayserve_infra.manifests.pods.environment import environment, may_be_gone
from rayserve_infra.manifests.pods.model_files import preparation_patch
from rayserve_infra.manifests.pods.placement import placement
from rayserve_infra.manifests.pods.scripts import scripts_patch
from rayserve_infra.manifests.pods.security import security_context
from rayserve_infra.manifests.serve.config import CodeByFolder
from rayserve_infra.spec.deferred import Deferred
from rayserve_infra.spec.groups import Group, Head, WorkerGroup
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.pods import Volume
from rayserve_infra.spec.registry import Registry
from rayserve_infra.spec.service import ServiceSpec

_NO_REGISTRY = Registry()


@dataclass(frozen=True)
class References:
    """What a service's objects refer to."""

    code: CodeByFolder = field(default_factory=dict)
    token_secret: str | Deferred | None = None
    env_secret: str | Deferred | None = None
    redis_secret: str | Deferred | None = None
    registry: Registry = _NO_REGISTRY


def pod_template(service: ServiceSpec, group: Group, references: References) -> Json:
    patched = patched_fields(service, group)
    variables = environment(service, group, references.env_secret)
    parts = (
        availability_patch(service, group, patched),
        scripts_patch(service, has_own_command=bool(patched & {"command", "args"})),
        _files(service, group, variables),
        account_patch(service, group),
        _code(service, references.code),
        {"spec": {"containers": [{"name": "ray", **variables}]}},
    )
    template: Json = reduce(merged, parts, _base(service, group, references.registry))
    template = merged(template, _volumes(service, group, template["spec"].get("volumes", [])))
    for container in (*template["spec"]["containers"], *template["spec"].get("initContainers", ())):
        container |= security_context(service, group, patched)
    return dict(merged(template, group.pod_patch))


def patched_fields(service: ServiceSpec, group: Group) -> set[object]:
    """The keys that the user's patches set on the Ray container, on its start, and on the pod's security context."""
    cluster = _part(service.patch, "spec", "rayClusterConfig")
    own = _part(cluster, "headGroupSpec")
    if isinstance(group, WorkerGroup):
        own = _item(cluster.get("workerGroupSpecs"), "groupName", group.name)
    found: set[object] = {*_part(own, "rayStartParams")}
    for pod in (_part(group.pod_patch, "spec"), _part(own, "template", "spec")):
        ray = _item(pod.get("containers"), "name", "ray")
        found |= {*ray, *_part(ray, "lifecycle"), *_part(pod, "securityContext")}
    return found


def _part(patch: object, *path: str) -> Mapping[str, Any]:
    """Empty where a patch has the wrong form, which the checks report."""
    if not isinstance(patch, Mapping):
        return {}
    return _part(patch.get(path[0]), *path[1:]) if path else patch


def _item(items: object, key: str, name: str) -> Mapping[str, Any]:
    listed = map(_part, items) if isinstance(items, list) else ()
    return next((item for item in listed if item.get(key) == name), {})


def _base(service: ServiceSpec, group: Group, registry: Registry) -> Json:
    limits = {"memory": group.memory_request}
    if group.gpu_count:
        pool = group.pool_description
        limits[pool.machine.gpu_resource if pool and pool.machine else "nvidia.com/gpu"] = str(group.gpu_count)
    # Naming one port drops KubeRay's defaults, so the head names them all.
    ports = (HEAD_PORTS if isinstance(group, Head) else {}) | serve_ports(service)
    container = {
        "name": "ray",
        "image": service.image_of(group),
        "ports": [{"name": name, "containerPort": port} for name, port in ports.items()],
        "resources": {"requests": {"cpu": group.cpu_request, **limits}, "limits": limits},
    }
    classes = {
        "priorityClassName": service.priority_class if group.priority_class is None else group.priority_class,
        "runtimeClassName": group.runtime_class,
    }
    pod = {
        "containers": [container],
        **placement(service, group),
        **pull_secrets(*registry.pull_secrets, *service.pull_secrets),
        **{key: name for key, name in classes.items() if name is not None},
    }
    return {"metadata": {"labels": {SERVICE_LABEL: service.name}}, "spec": pod}


def _files(service: ServiceSpec, group: Group, variables: Json) -> Json:
    """A head that runs no replica needs no weights. It may still import code that reads their variable."""
    models, image = service.model_files, service.image_of(group)
    if models and isinstance(group, Head) and not service.head_runs_replicas:
        ray = {"name": "ray", "env": [{"name": model.variable, "value": model.path} for model in models]}
        return dict(merged(preparation_patch((), service.ca_bundle, image, variables), {"spec": {"containers": [ray]}}))
    return preparation_patch(models, service.ca_bundle, image, variables)


def _mounted(volumes: list[Json], mounts: list[Json]) -> Json:
    return {"spec": {"volumes": volumes, "containers": [{"name": "ray", "volumeMounts": mounts}]}} if volumes else {}


def _code(service: ServiceSpec, code: CodeByFolder) -> Json:
    """Ray may import an application on any node, so every pod gets all the code."""
    shipped = sorted({f"code-{one.digest}": one for one in code.values()}.items())
    optional = may_be_gone(service)
    return _mounted(
        [{"name": name, "configMap": {"name": one.config_map_name(service.name), **optional}} for name, one in shipped],
        [{"name": name, "mountPath": one.mount_path, "readOnly": True} for name, one in shipped],
    )


def _volumes(service: ServiceSpec, group: Group, others: list[Json]) -> Json:
    claimed = {
        found["persistentVolumeClaim"]["claimName"]: found for found in others if "persistentVolumeClaim" in found
    }
    volumes: dict[object, Json] = {}
    mounts = []
    for index, volume in enumerate((*service.volumes, *group.volumes)):
        # The kubelet cannot mount one claim as two volumes of a pod.
        key = index if volume.claim is None else volume.claim
        shared = key in claimed and {"name": claimed[key]["name"], "persistentVolumeClaim": {"readOnly": None}}
        name = volumes.setdefault(key, shared or {"name": f"volume-{index}", **_source(volume)})["name"]
        mounts.append({"name": name, "mountPath": volume.path, **({"readOnly": True} if volume.read_only else {})})
    return _mounted(list(volumes.values()), mounts)


def _source(volume: Volume) -> Json:
    sources: dict[str, Json] = {
        "claim": {"persistentVolumeClaim": {"claimName": volume.claim}},
        "config_map": {"configMap": {"name": volume.config_map}},
        "secret": {"secret": {"secretName": volume.secret}},
        "scratch": {"emptyDir": {"sizeLimit": volume.scratch}},
    }
    return next(source for key, source in sources.items() if key in volume.model_fields_set)
