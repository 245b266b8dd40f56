"""The RayService object."""

import json
import math
import shlex
from typing import Any

from rayserve_infra.manifests.companions.exposure import serve_service
from rayserve_infra.manifests.companions.redis import fault_tolerance_options
from rayserve_infra.manifests.images import mirrored
from rayserve_infra.manifests.ownership import FIELD_MANAGER, SERVICE_LABEL
from rayserve_infra.manifests.patch import merged
from rayserve_infra.manifests.pods.availability import deletion_delay
from rayserve_infra.manifests.pods.environment import auth_variables
from rayserve_infra.manifests.pods.security import security_context
from rayserve_infra.manifests.pods.template import References, patched_fields, pod_template
from rayserve_infra.manifests.serve.config import serve_config, serve_config_text
from rayserve_infra.manifests.stamps import stamp
from rayserve_infra.spec.deferred import when_known
from rayserve_infra.spec.groups import Group, Head, WorkerGroup
from rayserve_infra.spec.service import ServiceSpec
from rayserve_infra.spec.values import amount


def ray_service(service: ServiceSpec, references: References) -> dict[str, Any]:
    config = serve_config(service, references.code)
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
            "rayClusterConfig": _cluster(service, references),
            # Said outright, or an operator with ENABLE_ZERO_DOWNTIME=false would ignore every edit to the pods.
            "upgradeStrategy": {"type": "NewCluster"},
            **deletion_delay(service),
            **serve_service(service),
            **({"suspend": True} if service.suspended else {}),
        },
    }
    patched = mirrored(merged(manifest, service.patch), references.registry)
    stamp(patched, config)
    return patched


def _cluster(service: ServiceSpec, references: References) -> dict[str, Any]:
    cluster: dict[str, Any] = {
        "rayVersion": str(service.ray),
        "headGroupSpec": _group(service, service.head, references),
        **fault_tolerance_options(service, references.redis_secret),
    }
    if service.workers:
        cluster["workerGroupSpecs"] = [_counts(group) | _group(service, group, references) for group in service.workers]
    if service.uses_token:
        cluster["authOptions"] = {"mode": "token", "secretName": references.token_secret}
    if service.scales_workers:
        env = [{"name": name, "value": value} for name, value in auth_variables(service).items()]
        options: dict[str, Any] = ({"version": "v2"} if service.ray.release >= (2, 47) else {}) | (
            {"env": env} if env else {}
        )
        options |= {} if service.idle_timeout_s is None else {"idleTimeoutSeconds": service.idle_timeout_s}
        options |= security_context(service, service.head, patched_fields(service, service.head))
        # Server-side apply turns a mapping that an edit empties into null, which the CRD refuses.
        cluster |= {"enableInTreeAutoscaling": True} | ({"autoscalerOptions": options} if options else {})
    return cluster


def _counts(group: WorkerGroup) -> dict[str, Any]:
    least, most = group.bounds
    return {"groupName": group.name, "replicas": least, "minReplicas": least, "maxReplicas": most}


def _group(service: ServiceSpec, group: Group, references: References) -> dict[str, Any]:
    labels = {"labels": dict(group.labels)} if group.labels else {}
    template = pod_template(service, group, references)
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
