"""Someone's service as our settings: first what the models can say, then a patch for all that is left."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from packaging.version import Version

from rayserve_infra.checks.kubernetes.shape import conform
from rayserve_infra.findings import Finding, Location, Refusal, dotted
from rayserve_infra.importers.groups import ImportedGroup, offered
from rayserve_infra.importers.lint import ray_version
from rayserve_infra.importers.marks import SECRET_MARK, marked
from rayserve_infra.importers.patches import patches
from rayserve_infra.importers.serve import head_for, serve_settings
from rayserve_infra.importers.source import Source, mapping, mappings
from rayserve_infra.manifests.stamps import SETTINGS_ANNOTATION, TEMPLATE_ANNOTATION
from rayserve_infra.spec.deferred import item_at, leaves, map_leaves
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.service import TOKENS_SINCE
from rayserve_infra.spec.values import is_official_ray, official_ray_version

_NO_IMAGE = "<fill: an image with Ray and the application>"
_NO_VERSION = "<fill: the version of Ray in the image>"
_NO_CEILING = 2**31 - 1
_DROPPED: dict[Location, str] = {
    ("spec", "serviceUnhealthySecondThreshold"): "KubeRay no longer reads it",
    ("spec", "deploymentUnhealthySecondThreshold"): "KubeRay no longer reads it",
    ("spec", "serveService", "metadata", "name"): "the Service is NAME-serve-svc, so point its clients there",
    ("spec", "rayClusterConfig", "headGroupSpec", "headService", "metadata", "name"): "KubeRay refuses it",
}


@dataclass
class Imported:
    name: str
    settings: Json
    notes: list[str]
    pools: Json = field(default_factory=dict)


def import_service(source: Source, fallback_name: str) -> Imported:
    notes = list(source.notes)
    config, variables = serve_settings(source, notes)
    if source.manifest is None:
        return Imported(_name(fallback_name), _on_one_pod(config, variables, notes), notes)
    manifest = marked(_cleaned(source.manifest, notes))
    given = source.manifest["metadata"].get("name")
    result = Imported(_name(given if given and given == manifest["metadata"].get("name") else fallback_name), {}, notes)
    notes += [f"the service is now named `{result.name}`"] * (result.name != given)
    cluster = mapping(manifest, "spec", "rayClusterConfig")
    groups = [ImportedGroup(g) for g in (mapping(cluster, "headGroupSpec"), *mappings(cluster.get("workerGroupSpecs")))]
    if not all(isinstance(g.pod.get("containers"), list) and mappings(g.pod["containers"][:1]) for g in groups):
        help = "give `headGroupSpec` and each worker group a `template.spec.containers`"
        raise Refusal(Finding("invalid-field", ("spec", "rayClusterConfig"), "has a group with no container", help))
    settings = _settings(result, manifest, groups, ray_version(source.manifest))
    ports = {key: config[key] for key in ("http_options", "grpc_options") if key in config}
    patch = patches(settings | ports, result.pools, manifest, groups)
    notes.append("the Ray container is now named `ray`, and lists Ray's ports; KubeRay's defaults are left out")
    notes.append("updates and drains stay as KubeRay has them; remove `availability` so that they lose no request")
    settings["env"] |= variables
    head, *workers = ({key: value for key, value in group.settings.items() if value != {}} for group in groups)
    settings |= {"adopt": source.is_running or None, "head": head, "workers": workers, **config, "patch": patch}
    result.settings = {key: value for key, value in settings.items() if value not in (None, {}, [])}
    return result


def _name(text: object) -> str:
    return re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "-", str(text).lower()))[:47].strip("-") or "service"


def _on_one_pod(config: Json, variables: Json, notes: list[str]) -> Json:
    notes.append("a Serve config names no cluster, so the head is sized for its least replicas: add `workers` for more")
    start = {"image": _NO_IMAGE, "ray_version": _NO_VERSION, "env": variables, "head": head_for(config)}
    return {key: value for key, value in start.items() if value} | config


def _cleaned(given: Json, notes: list[str]) -> Json:
    manifest: Json = map_leaves(given, lambda _, value: value)
    unknown = (finding.location for finding in conform(given, None)[1] if finding.rule == "unknown-field")
    ours = (at for at, _ in leaves(given) if at[-1] in (TEMPLATE_ANNOTATION, SETTINGS_ANNOTATION))
    for at, why in (
        _DROPPED | dict.fromkeys(unknown, "it is no field") | dict.fromkeys(ours, "it is made anew")
    ).items():
        with suppress(LookupError, TypeError):
            del item_at(manifest, at[:-1])[at[-1]]
            notes.append(f"dropped {dotted(at)}: {why}")
    strategy = mapping(manifest, "spec", "upgradeStrategy").get("type", "NewCluster")
    manifest["spec"]["upgradeStrategy"] = {"type": "NewCluster"}
    notes += [f"the upgrade strategy {strategy} became a switch to a new cluster"] * (strategy != "NewCluster")
    return manifest


def _settings(result: Imported, manifest: Json, groups: list[ImportedGroup], version: str | None) -> Json:
    cluster = manifest["spec"]["rayClusterConfig"]
    head, image = groups[0], groups[0].ray.get("image")
    for group in groups:
        group.guess()
        own = (
            {} if group is head else _counts(group.original, bool(cluster.get("enableInTreeAutoscaling")), result.notes)
        )
        own |= {"image": group.ray["image"]} if group.ray.get("image", image) != image else {}
        if group.pool:
            name = next(
                (name for name, pool in result.pools.items() if pool == group.pool),
                _name(f"{result.name[:20]}-{own.get('name', 'head')}"),
            )
            result.pools[own.setdefault("pool", name)] = group.pool
        group.settings = own | group.settings
    cpus = (offered(head.original) or {}).get("CPU")
    if cpus and groups[1:] and "ray_cpus" not in head.settings:
        head.settings["run_replicas"] = True
    elif cpus == 0 and groups[1:] and not head.settings.keys() & {"gpus", "resources", "labels"}:
        head.settings.pop("ray_cpus", None)
    shared = {k: v for k, v in head.settings["env"].items() if all(g.settings["env"].get(k) == v for g in groups)}
    secrets = head.settings.get("env_from_secrets")
    secrets = secrets if all(group.settings.get("env_from_secrets") == secrets for group in groups) else None
    for group in groups:
        group.settings["env"] = {key: value for key, value in group.settings["env"].items() if key not in shared}
        if secrets:
            del group.settings["env_from_secrets"]
    return {
        "namespace": manifest["metadata"].get("namespace"),
        "image": image or _NO_IMAGE,
        "ray_version": None if version and version == official_ray_version(image) else version or _NO_VERSION,
        "auth": _auth(cluster, version, result.notes),
        "availability": {"enabled": False},
        "security": {"restricted": False} if any(is_official_ray(g.ray.get("image")) for g in groups) else None,
        "suspended": manifest["spec"].get("suspend") is True or None,
        "env": shared,
        "env_from_secrets": secrets,
    }


def _counts(group: Json, scales: bool, notes: list[str]) -> Json:
    name, least, most = (
        _name(group.get("groupName")),
        group.get("minReplicas", 0),
        group.get("maxReplicas", _NO_CEILING),
    )
    notes += [f"the group {group.get('groupName')} is now named `{name}`"] * (name != group.get("groupName"))
    least, replicas, most = (
        int(n) if str(n).isdecimal() and len(str(n)) < 11 else n for n in (least, group.get("replicas", 0), most)
    )
    if all(isinstance(number, int) for number in (least, replicas, most)):
        replicas = min(max(replicas, least), most)
    if scales:
        notes += [f"`{name}` starts with its minimum of {least}, not {replicas}; the autoscaler adds the rest"] * (
            replicas != least
        )
        return {"name": name, "min_replicas": least, "max_replicas": most}
    if least != most and "maxReplicas" in group:
        notes.append(f"dropped the range {least} to {most} of `{name}`, which does nothing with the autoscaler off")
    return {"name": name, "replicas": replicas}


def _auth(cluster: Json, version: str | None, notes: list[str]) -> Json | None:
    options = mapping(cluster, "authOptions")
    if options.get("mode") != "token":
        return None if version and Version(version) < TOKENS_SINCE else {"enabled": False}
    if name := options.get("secretName"):
        notes.append(f"the stack makes the token's Secret; for clients to keep working, give it the token of `{name}`")
        return {"token": SECRET_MARK}
    notes.append("the token now stays the same from one Ray cluster to the next")
    return {"enabled": True}
