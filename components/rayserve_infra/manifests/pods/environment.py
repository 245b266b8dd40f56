"""The Ray container's environment variables."""

import re
from typing import Any

from packaging.version import Version

from rayserve_infra.spec.deferred import Deferred, is_deferred
from rayserve_infra.spec.groups import Group, SecretKey, WorkerGroup
from rayserve_infra.spec.service import ServiceSpec

KUBELET_EXPANDS = r"\$(?=[$(])"
"""It puts a variable in place of $(NAME), and shortens $$."""
_TOKENS_BY_DEFAULT_SINCE = Version("2.61.0")


def deferred_variables(service: ServiceSpec) -> dict[str, Deferred]:
    """The content of the service's own Secret. Whether an Output is secret is known too late, so all go here."""
    return {
        _secret_key(group, name): value
        for _, group in service.groups()
        for name, value in {**service.env, **group.env}.items()
        if is_deferred(value)
    }


def auth_variables(service: ServiceSpec) -> dict[str, str]:
    """KubeRay before 1.8 does not turn Ray's tokens off, and Ray then refuses to start without one."""
    return {"RAY_AUTH_MODE": "disabled"} if not service.uses_token and service.ray >= _TOKENS_BY_DEFAULT_SINCE else {}


def may_be_gone(service: ServiceSpec) -> dict[str, bool]:
    """The job that clears an old cluster out of Redis is made from its head pod, after `up` has deleted parts."""
    return {"optional": True} if service.fault_tolerance else {}


def environment(service: ServiceSpec, group: Group, own_secret: str | Deferred | None) -> dict[str, Any]:
    """The container's `env` and `envFrom`."""

    def source(name: str, value: object) -> dict[str, Any]:
        if isinstance(value, str):
            return {"value": re.sub(KUBELET_EXPANDS, "$$", value)}
        if isinstance(value, SecretKey):
            return {"valueFrom": {"secretKeyRef": {"name": value.secret, "key": value.key}}}
        return {
            "valueFrom": {"secretKeyRef": {"name": own_secret, "key": _secret_key(group, name), **may_be_gone(service)}}
        }

    variables = {**auth_variables(service), **service.env, **group.env}
    fields = {
        "env": [{"name": name, **source(name, variables[name])} for name in sorted(variables)],
        "envFrom": [{"secretRef": {"name": name}} for name in (*service.env_from_secrets, *group.env_from_secrets)],
    }
    return {name: entries for name, entries in fields.items() if entries}


def _secret_key(group: Group, name: str) -> str:
    if name not in group.env:
        return f"all.{name}"
    return f"workers.{group.name}.{name}" if isinstance(group, WorkerGroup) else f"head.{name}"
