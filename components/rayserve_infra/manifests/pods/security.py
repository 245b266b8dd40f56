"""The rights of a service's containers."""

from collections.abc import Container

from rayserve_infra.spec.groups import Group
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.service import ServiceSpec
from rayserve_infra.spec.values import is_official_ray

_IDENTITY = ("securityContext", "runAsUser", "runAsNonRoot", "seccompProfile")


def restricted_context(user: int) -> Json:
    """Set on each container and not on the pod, so that a user's sidecar keeps its own user."""
    return {
        "runAsNonRoot": True,
        "runAsUser": user,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }


def security_context(service: ServiceSpec, group: Group, patched: Container[object]) -> Json:
    """Another image may need root, and a patch may ask for what `restricted` forbids."""
    restricted = service.security.restricted
    if restricted is None:
        allows = is_official_ray(service.image_of(group)) or "user" in service.security.model_fields_set
        restricted = allows and not any(key in patched for key in _IDENTITY)
    return {"securityContext": restricted_context(service.security.user)} if restricted else {}
