"""Our own code that runs in a service's pods, in a ConfigMap that is named by its content."""

from rayserve_infra.manifests.ownership import namespaced
from rayserve_infra.manifests.pods.environment import may_be_gone
from rayserve_infra.manifests.pods.init_container import SCRIPTS_PATH, SCRIPTS_VOLUME, script
from rayserve_infra.manifests.pods.model_files import preparation_scripts
from rayserve_infra.spec.digest import digest
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.service import ServiceSpec

AGE_VARIABLE = "RAYSERVE_CONNECTION_AGE_S"
_CALLBACK = "RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH"
_MODULE = "rayserve_infra_connections"
# A folder of its own, so that no other script can hide a module of the user's.
_SITE = "site"


def limits_connections(service: ServiceSpec) -> bool:
    return service.availability.enabled and service.availability.max_connection_age_s > 0


def connection_limit(service: ServiceSpec) -> Json:
    """KubeRay runs a container's `args` before `ray start`, in one shell. A variable would replace the image's own."""
    variables = {
        "PYTHONPATH": f'"${{PYTHONPATH:+$PYTHONPATH:}}{SCRIPTS_PATH}/{_SITE}"',
        "RAYSERVE_THEIR_CALLBACK": f'"${_CALLBACK}"',
        _CALLBACK: f"{_MODULE}.middlewares",
        AGE_VARIABLE: service.availability.max_connection_age_s,
    }
    return {"args": [" ".join(["export", *(f"{name}={value}" for name, value in variables.items())])]}


def _scripts(service: ServiceSpec) -> dict[str, str]:
    own = {f"{_MODULE}.py": script("connections.py")} if limits_connections(service) else {}
    return own | preparation_scripts(service.model_files, service.ca_bundle)


def script_maps(service: ServiceSpec) -> list[Json]:
    scripts = _scripts(service)
    name = f"{service.name}-scripts-{digest(scripts)}"
    return [namespaced(service, "v1", "ConfigMap", name, immutable=True, data=scripts)] if scripts else []


def scripts_patch(service: ServiceSpec, has_own_command: bool) -> Json:
    pod: Json = {}
    for holder in script_maps(service):
        items = [{"key": key, "path": f"{_SITE}/{key}" if _MODULE in key else key} for key in holder["data"]]
        source = {"name": holder["metadata"]["name"], "items": items, **may_be_gone(service)}
        pod["volumes"] = [{"name": SCRIPTS_VOLUME, "configMap": source}]
    if limits_connections(service) and not has_own_command:
        limit = connection_limit(service)
        mount = {"name": SCRIPTS_VOLUME, "mountPath": SCRIPTS_PATH, "readOnly": True}
        pod["containers"] = [{"name": "ray", "volumeMounts": [mount], **limit}]
    return {"spec": pod}
