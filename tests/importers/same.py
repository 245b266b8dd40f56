"""What a RayService means, whatever its spelling: for comparing one with its import, rendered."""

import re

import yaml

from rayserve_infra.manifests.offers import offers, worker_bounds
from rayserve_infra.manifests.stamps import pod_groups
from rayserve_infra.spec.deferred import map_leaves
from rayserve_infra.spec.values import amount


def meaning(manifest):
    manifest = map_leaves(manifest, unmarked)
    cluster = manifest["spec"]["rayClusterConfig"]
    config = map_leaves(yaml.safe_load(manifest["spec"].get("serveConfigV2", "{}")), unmarked)
    scales = bool(cluster.get("enableInTreeAutoscaling"))
    return {
        "applications": [app for app in config.get("applications", []) if "placeholder" not in app["import_path"]],
        "token": cluster.get("authOptions", {}).get("mode") == "token",
        "autoscaler": scales,
        "offers": [(offer.most_pods, offer.resources) for offer in offers(cluster)],
        "bounds": [worker_bounds(group) for group in cluster.get("workerGroupSpecs", []) if scales],
        "pods": [pod_meaning(group["template"]["spec"]) for group in pod_groups(cluster)],
    }


def unmarked(_, value):
    return re.sub(r"^<fill: (.*)>$", r"\1", value) if isinstance(value, str) else value


def pod_meaning(pod):
    ray, *sidecars = pod["containers"]
    limits, requests = (ray.get("resources", {}).get(kind, {}) for kind in ("limits", "requests"))
    sizes = [{name: amount(str(size)) for name, size in given.items()} for given in (limits, limits | requests)]
    env = {entry["name"]: entry.get("valueFrom") or entry.get("value", "") for entry in ray.get("env") or []}
    env.pop("RAY_AUTH_MODE", None)
    ours = ("name", "ports", "env", "resources", "volumeMounts")
    return (
        {key: value for key, value in pod.items() if key not in ("containers", "volumes")},
        {key: value for key, value in ray.items() if key not in ours},
        [item for item in (*pod.get("volumes", []), *ray.get("volumeMounts", [])) if "code-" not in item["name"]],
        sizes,
        env,
        sidecars,
    )
