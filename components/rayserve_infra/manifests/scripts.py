"""Our own code that runs in a service's pods, in a ConfigMap that is named by its content."""

from functools import cache
from importlib.resources import files

from rayserve_infra.manifests.availability import connection_limit, limits_connections
from rayserve_infra.manifests.init_container import SCRIPTS_PATH, SCRIPTS_VOLUME
from rayserve_infra.manifests.model_files import preparation_scripts
from rayserve_infra.manifests.ownership import namespaced
from rayserve_infra.spec.digest import digest
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.service import ServiceSpec

_MODULE = "rayserve_infra_connections"
# A folder of its own, so that no other script can hide a module of the user's.
_SITE = "site"


@cache
def _connections() -> str:
    return (files("rayserve_infra") / "in_pod" / "connections.py").read_text("utf-8")


def _scripts(service: ServiceSpec) -> dict[str, str]:
    own = {f"{_MODULE}.py": _connections()} if limits_connections(service) else {}
    return own | preparation_scripts(service.model_files, service.ca_bundle)


def script_maps(service: ServiceSpec) -> list[Json]:
    scripts = _scripts(service)
    name = f"{service.name}-scripts-{digest(scripts)}"
    return [namespaced(service, "v1", "ConfigMap", name, immutable=True, data=scripts)] if scripts else []


def scripts_patch(service: ServiceSpec, has_own_command: bool) -> Json:
    pod: Json = {}
    for holder in script_maps(service):
        items = [{"key": key, "path": f"{_SITE}/{key}" if _MODULE in key else key} for key in holder["data"]]
        source = {"name": holder["metadata"]["name"], "items": items}
        pod["volumes"] = [{"name": SCRIPTS_VOLUME, "configMap": source}]
    if limits_connections(service) and not has_own_command:
        limit = connection_limit(service, _MODULE, f"{SCRIPTS_PATH}/{_SITE}")
        mount = {"name": SCRIPTS_VOLUME, "mountPath": SCRIPTS_PATH, "readOnly": True}
        pod["containers"] = [{"name": "ray", "volumeMounts": [mount], **limit}]
    return {"spec": pod}
