"""The labels that say which stack and service an object belongs to."""

import re
from collections.abc import Mapping

from rayserve_infra.spec.digest import digest
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.service import ServiceSpec

SERVICE_LABEL = "rayserve-infra/service"
CLUSTER_LABEL, NODE_TYPE_LABEL, GROUP_LABEL = "ray.io/cluster", "ray.io/node-type", "ray.io/group"
"""KubeRay's, on every pod."""
OWNER_LABEL = "rayserve-infra/owner"
SKIP_AWAIT = {"pulumi.com/skipAwait": "true"}
"""For an object that is made before its pods, and that Pulumi would wait on."""
FIELD_MANAGER = "pulumi-rayserve-infra"
"""Of a RayService, for server-side apply. Left to itself, Pulumi makes up a new one for each."""


def owner_name(project: str, stack: str) -> str:
    name = f"{project}.{stack}"
    if re.fullmatch(r"[A-Za-z0-9][\w.-]{0,61}[A-Za-z0-9]", name, re.ASCII):
        return name
    return f"{re.sub(r'[^A-Za-z0-9]', '', name)[:50]}{digest(name)}"


def namespaced(
    service: ServiceSpec,
    api_version: str,
    kind: str,
    name: str,
    labels: Mapping[str, object] | None = None,
    annotations: Mapping[str, object] | None = None,
    **content: object,
) -> Json:
    """An object beside a service."""
    marks = {key: dict(value) for key, value in (("labels", labels), ("annotations", annotations)) if value}
    metadata = {"name": name, "namespace": service.namespace, **marks}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **content}


def workers_of(service: ServiceSpec, group: str) -> Json:
    return {"matchLabels": {SERVICE_LABEL: service.name, NODE_TYPE_LABEL: "worker", GROUP_LABEL: group}}
