"""Someone's service as our settings: first what the models can say, then a patch for all that is left."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field

from packaging.version import Version

from rayserve_infra.checks.fit.demands import demands
from rayserve_infra.checks.kubernetes.shape import conform
from rayserve_infra.findings import Finding, Location, Refusal, dotted
from rayserve_infra.importers.difference import difference
from rayserve_infra.importers.groups import SECRET_MARK, ImportedGroup, offered
from rayserve_infra.importers.lint import ray_version
from rayserve_infra.importers.marks import marked
from rayserve_infra.importers.serve import with_extras
from rayserve_infra.importers.source import Source, mapping, mappings
from rayserve_infra.manifests.ray_service import Companions, ray_service
from rayserve_infra.manifests.stamps import SETTINGS_ANNOTATION, TEMPLATE_ANNOTATION, pod_groups
from rayserve_infra.spec.deferred import Pending, item_at, leaves, map_leaves
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.parsing import parse
from rayserve_infra.spec.salvage import salvage_stack
from rayserve_infra.spec.serve import ServeConfig
from rayserve_infra.spec.service import TOKENS_SINCE
from rayserve_infra.spec.values import NEWEST_RAY, official_ray_version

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
    config, variables = _serve_settings(source.config or {}, notes)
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
    patches = _patches(
        result,
        settings | {key: config[key] for key in ("http_options", "grpc_options") if key in config},
        manifest,
        groups,
    )
    settings["env"] |= variables
    head, *workers = ({key: value for key, value in group.settings.items() if value != {}} for group in groups)
    settings |= {"adopt": source.is_running or None, "head": head, "workers": workers, **config, "patch": patches}
    result.settings = {key: value for key, value in settings.items() if value not in (None, {}, [])}
    return result


def _name(text: object) -> str:
    return re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "-", str(text).lower()))[:47].strip("-") or "service"


def _serve_settings(given: Json, notes: list[str]) -> tuple[Json, Json]:
    """Also gives the secret variables, which belong in the pods' environment."""
    config, variables = marked(with_extras(given)), {}
    for at, value in list(leaves(config)):
        if value == SECRET_MARK and at[-2:-1] == ("env_vars",):
            variables[str(at[-1])] = item_at(config, at[:-1]).pop(at[-1])
            notes.append(f"moved {at[-1]} from `env_vars` to the service's `env`, which every application sees")
        elif value is None and not {"args", "user_config", "extra", "route_prefix", "autoscaling_config"} & set(at):
            with suppress(TypeError):
                item_at(config, at[:-1]).pop(str(at[-1]))
    for deployment in (d for app in mappings(config.get("applications")) for d in mappings(app.get("deployments"))):
        if deployment.get("autoscaling_config") and isinstance(deployment.get("num_replicas"), int):
            fixed = deployment.pop("num_replicas")
            notes.append(f"dropped num_replicas {fixed} of `{deployment.get('name')}`, which also autoscales")
    return config, variables


def _on_one_pod(config: Json, variables: Json, notes: list[str]) -> Json:
    needs = {"CPU": 0.0, "GPU": 0.0}
    with suppress(Refusal):
        for demand in demands(parse(ServeConfig, config), NEWEST_RAY):
            for name in needs:
                each = (
                    sum(part.resources.get(name, 0) * part.copies for part in demand.parts)
                    if demand.parts
                    else name == "CPU"
                )
                needs[name] += each * (demand.most or demand.least or 1)
    head = {key: math.ceil(needs[name]) for key, name in (("cpu", "CPU"), ("gpus", "GPU")) if needs[name]}
    notes.append("a Serve config names no cluster, so the head is sized to run it all: add `workers` to spread it")
    start = {"image": "<fill: an image with Ray and the application>", "ray_version": _NO_VERSION}
    return start | {key: value for key, value in {"env": variables, "head": head}.items() if value} | config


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
        "image": image or "<fill: an image with Ray and the application>",
        "ray_version": None if version and version == official_ray_version(image) else version or _NO_VERSION,
        "auth": _auth(cluster, version, result.notes),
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


def _patches(result: Imported, settings: Json, manifest: Json, groups: list[ImportedGroup]) -> Json:
    """Gives the groups their `pod_patch`, and returns the service's own."""
    ours = _rendered(result, settings, groups)
    cluster, original = ours["spec"]["rayClusterConfig"], manifest["spec"]["rayClusterConfig"]
    wanted_groups = []
    for group, own in zip(groups, pod_groups(cluster), strict=True):
        del own["template"]["metadata"]["annotations"]
        wanted = group.wanted(own)
        group.settings["pod_patch"] = difference(own["template"], wanted["template"])
        wanted_groups.append(wanted | {"template": own["template"]})
    wanted_cluster = {
        key: value for key, value in original.items() if value not in (False, {}, []) and key != "authOptions"
    }
    wanted_cluster |= {key: cluster[key] for key in ("rayVersion", "authOptions") if key in cluster}
    wanted_cluster |= {"headGroupSpec": wanted_groups[0]} | (
        {"workerGroupSpecs": wanted_groups[1:]} if groups[1:] else {}
    )
    if options := _autoscaler(mapping(original, "autoscalerOptions"), cluster.get("autoscalerOptions", {}), groups):
        wanted_cluster["autoscalerOptions"] = options
    spec = {key: value for key, value in manifest["spec"].items() if value is not False}
    spec |= {"rayClusterConfig": wanted_cluster, "serveConfigV2": ours["spec"]["serveConfigV2"]}
    metadata = {
        kind: manifest["metadata"][kind] for kind in ("labels", "annotations") if manifest["metadata"].get(kind)
    }
    result.notes.append("the Ray container is now named `ray`, and lists Ray's ports; KubeRay's defaults are left out")
    patch = {"metadata": metadata, "spec": difference(ours["spec"], spec)}
    return {key: value for key, value in patch.items() if value}


def _autoscaler(given: Json, ours: Json, groups: list[ImportedGroup]) -> Json:
    """Ours names the version that Ray defaults to. That stays unless the original has a say in it."""
    has_say = any("restartPolicy" in g.pod or "RAY_enable_autoscaler_v2" in str(g.ray.get("env")) for g in groups)
    options = {key: value for key, value in ours.items() if not (key == "version" and has_say)} | given
    own_env = [entry for entry in ours.get("env", []) if entry["name"] not in str(given.get("env"))]
    return options | ({"env": own_env + mappings(given.get("env"))} if own_env else {})


def _rendered(result: Imported, settings: Json, groups: list[ImportedGroup]) -> Json:
    """What the settings give with no patch. A value that is unfilled or wrong gets a stand-in."""
    head, *workers = (group.settings for group in groups)
    service = settings | {"head": head, "workers": workers, "applications": [{"import_path": "any:app"}]}
    stack = salvage_stack({"context": "any", "pools": result.pools, "services": {result.name: service}})
    if (
        stack.spec is None
        or result.name not in stack.spec.services
        or len(stack.spec.services[result.name].workers) != len(workers)
    ):
        raise Refusal(*stack.findings)
    manifest = ray_service(stack.spec.placed_services()[0], Companions())
    return dict(map_leaves(manifest, lambda _, value: value.shown if isinstance(value, Pending) else value))
