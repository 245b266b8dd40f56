"""The RayService object."""

import json
import math
import shlex
from dataclasses import dataclass, field
from typing import Any

from rayserve_infra.manifests.addresses import HEAD_PORTS, serve_ports
from rayserve_infra.manifests.environment import auth_variables, environment
from rayserve_infra.manifests.ownership import FIELD_MANAGER
from rayserve_infra.manifests.patch import merged
from rayserve_infra.manifests.placement import placement
from rayserve_infra.manifests.serve_config import CodeByFolder, serve_config, serve_config_text
from rayserve_infra.manifests.stamps import stamp
from rayserve_infra.spec.deferred import Deferred, when_known
from rayserve_infra.spec.groups import Group, Head, WorkerGroup
from rayserve_infra.spec.service import ServiceSpec
from rayserve_infra.spec.values import amount

SERVICE_LABEL = "rayserve-infra/service"


@dataclass(frozen=True)
class Companions:
    """The objects that the RayService refers to."""

    code: CodeByFolder = field(default_factory=dict)
    token_secret: str | Deferred | None = None
    env_secret: str | Deferred | None = None


def ray_service(service: ServiceSpec, companions: Companions) -> dict[str, Any]:
    config = serve_config(service, companions.code)
    manifest = {
        "apiVersion": "ray.io/v1",
        "kind": "RayService",
        "metadata": {
            "name": service.name,
            "namespace": service.namespace,
            "labels": {SERVICE_LABEL: service.name},
            # KubeRay comes to own `workerGroupSpecs` when it adds its finalizer, so every edit would conflict.
            "annotations": {"pulumi.com/patchForce": "true", "pulumi.com/patchFieldManager": FIELD_MANAGER},
        },
        "spec": {
            "serveConfigV2": when_known(config, lambda known: serve_config_text(known, service.ray)),
            "rayClusterConfig": _cluster(service, companions),
            # Said outright, or an operator with ENABLE_ZERO_DOWNTIME=false would ignore every edit to the pods.
            "upgradeStrategy": {"type": "NewCluster"},
            **({"suspend": True} if service.suspended else {}),
        },
    }
    patched: dict[str, Any] = merged(manifest, service.patch)
    stamp(patched, config)
    return patched


def _cluster(service: ServiceSpec, companions: Companions) -> dict[str, Any]:
    cluster: dict[str, Any] = {
        "rayVersion": str(service.ray),
        "headGroupSpec": _group(service, service.head, companions),
    }
    if service.workers:
        cluster["workerGroupSpecs"] = [_counts(group) | _group(service, group, companions) for group in service.workers]
    if service.uses_token:
        cluster["authOptions"] = {"mode": "token", "secretName": companions.token_secret}
    if any(group.max_replicas is not None for group in service.workers):
        env = [{"name": name, "value": value} for name, value in auth_variables(service).items()]
        options = ({"version": "v2"} if service.ray.release >= (2, 47) else {}) | ({"env": env} if env else {})
        # Server-side apply turns a mapping that an edit empties into null, which the CRD refuses.
        cluster |= {"enableInTreeAutoscaling": True} | ({"autoscalerOptions": options} if options else {})
    return cluster


def _counts(group: WorkerGroup) -> dict[str, Any]:
    least, most = group.bounds
    return {"groupName": group.name, "replicas": least, "minReplicas": least, "maxReplicas": most}


def _group(service: ServiceSpec, group: Group, companions: Companions) -> dict[str, Any]:
    labels = {"labels": dict(group.labels)} if group.labels else {}
    template = merged(_pod_template(service, group, companions), group.pod_patch)
    return {**_resource_fields(service, _ray_resources(service, group)), **labels, "template": template}


def _resource_fields(service: ServiceSpec, resources: dict[str, int]) -> dict[str, dict[str, str]]:
    """Ray's autoscaler reads `resources` only from 2.51, and before 2.45 it crashes without start parameters."""
    if service.ray.release >= (2, 51):
        return {"resources": {name: str(count) for name, count in resources.items()}}
    flags = {"CPU": "num-cpus", "GPU": "num-gpus"}
    custom = {name: count for name, count in resources.items() if name not in flags}
    quoted = {"resources": shlex.quote(json.dumps(custom))} if custom else {}
    return {
        "rayStartParams": {flag: str(resources[name]) for name, flag in flags.items() if name in resources} | quoted
    }


def _ray_resources(service: ServiceSpec, group: Group) -> dict[str, int]:
    """Spelled out, because the operator and Ray's autoscaler would each derive them differently."""
    cpus = math.ceil(amount(group.cpu_request)) if group.ray_cpus is None else group.ray_cpus
    resources = {"CPU": 0 if isinstance(group, Head) and not service.head_runs_replicas else cpus}
    if group.gpu_count:
        resources["GPU"] = group.gpu_count
        pool = group.pool_description
        if pool and pool.machine and pool.machine.accelerator_type:
            resources[f"accelerator_type:{pool.machine.accelerator_type}"] = 1
    return {**resources, **group.resources}


def _pod_template(service: ServiceSpec, group: Group, companions: Companions) -> dict[str, Any]:
    limits = {"memory": group.memory_request}
    if group.gpu_count:
        pool = group.pool_description
        limits[pool.machine.gpu_resource if pool and pool.machine else "nvidia.com/gpu"] = str(group.gpu_count)
    # Naming one port drops KubeRay's defaults, so the head names them all.
    ports = (HEAD_PORTS if isinstance(group, Head) else {}) | serve_ports(service)
    container = {
        "name": "ray",
        "image": service.image if group.image is None else group.image,
        "ports": [{"name": name, "containerPort": port} for name, port in ports.items()],
        "resources": {"requests": {"cpu": group.cpu_request, **limits}, "limits": limits},
        **environment(service, group, companions.env_secret),
    }
    pod = {"containers": [container], **placement(service, group)}
    # Ray may import an application on any node, so every pod gets all the code.
    if shipped := {f"code-{code.digest}": code for code in companions.code.values()}:
        volumes = sorted(shipped.items())
        container["volumeMounts"] = [{"name": name, "mountPath": c.mount_path, "readOnly": True} for name, c in volumes]
        pod["volumes"] = [{"name": name, "configMap": {"name": c.config_map_name(service.name)}} for name, c in volumes]
    return {"metadata": {"labels": {SERVICE_LABEL: service.name}}, "spec": pod}
