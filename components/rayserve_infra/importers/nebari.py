"""The RayService that Nebari's rayserve-pack chart makes of its values, as of the chart's version 0.4.1."""

from collections.abc import Callable

from rayserve_infra.findings import Location
from rayserve_infra.importers.source import Embedded, Place, Source, mapping, mappings, without_nulls
from rayserve_infra.manifests.addresses import HEAD_PORTS
from rayserve_infra.manifests.patch import merged
from rayserve_infra.spec.deferred import leaves
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.yaml_file import Node, as_text

_CHART = "nebari-rayserve-pack"
_GPU = "nvidia.com/gpu"
_SIZES = {"limits": {"cpu": "2", "memory": "4Gi"}, "requests": {"cpu": "1", "memory": "2Gi"}}
_RAYLET_IS_WELL = ["bash", "-c", "wget -T 2 -q -O- http://localhost:52365/api/local_raylet_healthz | grep success"]


def _probe(delay_s: int, failures: int) -> Json:
    times = {"initialDelaySeconds": delay_s, "periodSeconds": 5, "timeoutSeconds": 2, "failureThreshold": failures}
    return {"exec": {"command": _RAYLET_IS_WELL}, **times}


_DEFAULTS: Json = {
    "image": {"repository": "rayproject/ray", "tag": "2.43.0"},
    "serve": {"proxyLocation": "EveryNode"},
    "head": {"resources": _SIZES},
    "worker": {"resources": _SIZES, "readinessProbe": _probe(10, 1), "livenessProbe": _probe(30, 120)}
    | dict.fromkeys(("replicas", "minReplicas", "maxReplicas"), 1),
    "orgCABundle": {"initImage": "alpine:3.20"},
    "kuberay-operator": {"enabled": True},
}
_KEYS = {*_DEFAULTS, "nebariapp", "serveApplications", "nameOverride", "fullnameOverride", "global"}
_GROUP_KEYS = {"runtimeClassName", "containerEnv", "resources", "tolerations", "readinessProbe", "livenessProbe"}
_IN_VALUES = {"applications": ("serveApplications",), "proxy_location": ("serve", "proxyLocation")}


def are_values(content: Json) -> bool:
    """Other charts have an `image` too, and KubeRay's own has a `head` and a `worker`."""
    if content.keys() & {"nebariapp", "serveApplications", "orgCABundle"}:
        return True
    are_known = all(
        mapping(content, role).keys() <= _GROUP_KEYS | _DEFAULTS[role].keys() for role in ("head", "worker")
    )
    is_of_ray = content.keys() - {"image", "nameOverride", "fullnameOverride", "global"} or "ray" in str(
        content.get("image")
    )
    return content.keys() <= _KEYS and are_known and bool(is_of_ray)


def from_argo(node: Node) -> Source | None:
    spec = mapping(node.plain(), "spec")
    places: list[tuple[Location, Json]] = [(("spec", "source"), mapping(spec, "source"))]
    places += [(("spec", "sources", index), one) for index, one in enumerate(mappings(spec.get("sources")))]
    found = [(at, one) for at, one in places if "rayserve-pack" in f"{one.get('repoURL')} {one.get('chart')}"]
    if not found:
        return None
    start, helm = (*found[0][0], "helm"), mapping(found[0][1], "helm")
    # Argo CD ignores `values` when there is a `valuesObject`.
    key = "valuesObject" if helm.get("valuesObject") or not isinstance(helm.get("values"), str) else "values"
    embedded = Embedded.read(node.nearest((*start, key)), (*start, key)) if key == "values" else None
    values = mapping(embedded.root.plain() if embedded else helm.get(key))
    unread = [f"helm.{name}" for name in ("valueFiles", "parameters", "fileParameters") if helm.get(name)]

    def place_of(at: Location) -> Place:
        return (*start, key, *at), embedded.line_of(at) if embedded else node.line_of((*start, key, *at))

    release = as_text(helm.get("releaseName") or mapping(node.plain(), "metadata").get("name"))
    source = from_values(values, place_of, release, mapping(spec, "destination").get("namespace"))
    source.notes += [f"not read, so add what they set: {', '.join(unread)}"] * bool(unread)
    source.notes.append("the Argo CD Application is left out: stop its sync before the stack takes the service over")
    return source


def from_values(
    given: Json, place_of: Callable[[Location], Place], release: str = "", namespace: object = None
) -> Source:
    values = merged(_DEFAULTS, given)
    image, worker = mapping(values, "image"), mapping(values, "worker")
    counts = {key: worker.get(key) or worker.get("replicas") for key in ("replicas", "minReplicas", "maxReplicas")}
    cluster = {
        "rayVersion": as_text(image.get("tag")),
        "headGroupSpec": {"template": {"spec": _pod(values, "head")}},
        "workerGroupSpecs": [{"groupName": "workers", **counts, "template": {"spec": _pod(values, "worker")}}],
    }
    manifest = {
        "metadata": {"name": _name(values, release), "namespace": namespace},
        "spec": {"rayClusterConfig": cluster},
    }
    config = {
        "proxy_location": mapping(values, "serve").get("proxyLocation"),
        "applications": values.get("serveApplications") or [],
    }
    source = Source(without_nulls(manifest), config, lambda at: place_of(_in_values(at)), has_own_services=True)
    source.has_operator = mapping(values, "kuberay-operator").get("enabled") is False
    source.notes = _notes(values)
    if not release and not values.get("fullnameOverride"):
        source.notes.append(
            "the service's name depends on the Helm release's: to take a running one over, use its name"
        )
    return source


def _name(values: Json, release: str) -> str:
    chart = as_text(values.get("nameOverride") or _CHART)
    full = as_text(values.get("fullnameOverride")) or (release if chart in release else f"{release}-{chart}")
    return full[:63].strip("-")


def _pod(values: Json, role: str) -> Json:
    own, image = mapping(values, role), mapping(values, "image")
    ports = {**HEAD_PORTS, "serve": 8000} if role == "head" else {}
    container = {
        "name": f"ray-{role}",
        "image": f"{as_text(image.get('repository'))}:{as_text(image.get('tag'))}",
        "ports": [{"name": name, "containerPort": port} for name, port in ports.items()] or None,
        "env": own.get("containerEnv") or None,
        **{key: own.get(key) or None for key in ("resources", "readinessProbe", "livenessProbe")},
    }
    tolerations = mappings(own.get("tolerations"))
    has_gpu = any(at[-1:] == (_GPU,) for at, _ in leaves(own.get("resources")))
    if has_gpu and all(toleration.get("key") != _GPU for toleration in tolerations):
        tolerations.append({"key": _GPU, "operator": "Exists", "effect": "NoSchedule"})
    pod = {
        "containers": [container],
        "tolerations": tolerations or None,
        "runtimeClassName": own.get("runtimeClassName"),
    }
    bundle = mapping(values, "orgCABundle")
    return dict(merged(pod, _trusting(bundle, f"ray-{role}"))) if bundle.get("configMapName") else pod


def _trusting(bundle: Json, container: str) -> Json:
    """Joins a company's certificate to the public ones, at the path where the chart puts them."""
    joined, shared = "/shared/combined-ca.crt", {"name": "combined-ca", "mountPath": "/shared"}
    join = {
        "name": "build-ca-bundle",
        "image": bundle.get("initImage"),
        "command": ["sh", "-c", f"cat /etc/ssl/certs/ca-certificates.crt /company/ca.crt > {joined}"],
        "volumeMounts": [{"name": "org-ca", "mountPath": "/company", "readOnly": True}, shared],
    }
    readers = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO")
    ray = {
        "name": container,
        "env": [{"name": name, "value": joined} for name in readers],
        "volumeMounts": [shared | {"readOnly": True}],
    }
    volumes = [
        {"name": "org-ca", "configMap": {"name": bundle["configMapName"]}},
        {"name": "combined-ca", "emptyDir": {}},
    ]
    return {"initContainers": [join], "containers": [ray], "volumes": volumes}


def _notes(values: Json) -> list[str]:
    notes = [
        f"read as values of {_CHART}, over that chart's defaults",
        "the chart's two Services, which lead to the head alone, give way to KubeRay's of the same names",
    ]
    if mapping(values, "nebariapp").get("enabled"):
        notes.append("dropped `nebariapp`: its routing, TLS and login are still to be applied by you")
    if operator := sorted(mapping(values, "kuberay-operator").keys() - {"enabled"}):
        notes.append(f"dropped the operator's {', '.join(operator)}: give those under `rayserve:operator.values`")
    unread = sorted(values.keys() - _KEYS)
    for role in ("head", "worker"):
        unread += [
            f"{role}.{key}" for key in sorted(mapping(values, role).keys() - _GROUP_KEYS - _DEFAULTS[role].keys())
        ]
    return notes + [f"dropped what the chart does not read: {', '.join(unread)}"] * bool(unread)


def _in_values(at: Location) -> Location:
    if at[:1] != ("spec",):
        return (*_IN_VALUES.get(str(at[0]) if at else "", ()), *at[1:])
    role, rest = ("head", at[3:]) if at[2:3] == ("headGroupSpec",) else ("worker", at[4:])
    rest = rest[4:] if rest[2:4] == ("containers", 0) else rest[2:] if rest[:1] == ("template",) else rest
    if rest[:1] == ("image",) or at[2:] == ("rayVersion",):
        return ("image",)
    return (role, "containerEnv", *rest[1:]) if rest[:1] == ("env",) else (role, *rest)
