"""Annotations that make up for the edits that KubeRay ignores."""

import json
from typing import Any

from rayserve_infra.manifests.patch import merged
from rayserve_infra.spec.deferred import when_known
from rayserve_infra.spec.digest import digest
from rayserve_infra.spec.model import Json

TEMPLATE_ANNOTATION = "rayserve-infra/template-digest"
SETTINGS_ANNOTATION = "rayserve-infra/settings"
COUNTS = ("replicas", "minReplicas", "maxReplicas")
# Ray reads the rest of a Serve config, such as `http_options`, only when Serve starts.
_APPLIED_IN_PLACE = ("applications", "logging_config", "target_capacity")


def pod_groups(cluster: Json) -> list[Json]:
    """The head and worker groups of a Ray cluster's spec, head first."""
    return [cluster["headGroupSpec"], *(cluster.get("workerGroupSpecs") or [])]


def template_digests(cluster: Json) -> list[Any]:
    templates = (group["template"] for group in pod_groups(cluster))
    return [template.get("metadata", {}).get("annotations", {}).get(TEMPLATE_ANNOTATION) for template in templates]


def stamp(manifest: Json, serve_config: Json) -> None:
    spec = manifest["spec"]
    _stamp_service(spec, "serveService")
    _stamp_service(spec["rayClusterConfig"]["headGroupSpec"], "headService")
    # KubeRay hands these to a cluster when it makes one, and they change its pods.
    for_ray = {key: value for key, value in manifest["metadata"]["annotations"].items() if key.startswith("ray.io/")}
    at_start = {key: value for key, value in serve_config.items() if key not in _APPLIED_IN_PLACE}
    _stamp_templates(spec["rayClusterConfig"], for_ray | at_start)


def _stamp_service(parent: Json, key: str) -> None:
    """A Service carries the settings that it was given, so that one which is later removed can be taken off it."""
    if service := parent.get(key):
        settings = when_known(service, lambda known: json.dumps(known, sort_keys=True))
        parent[key] = merged(service, {"metadata": {"annotations": {SETTINGS_ANNOTATION: settings}}})


def _stamp_templates(cluster: Json, at_start: Json) -> None:
    """Puts a digest of all that shapes a group's pods in their template, so that any edit to it starts a new cluster.

    The wait also reads it off a cluster, to see whether that is the declared one. Counts are changed in place.
    """
    shared = {key: value for key, value in cluster.items() if key not in ("headGroupSpec", "workerGroupSpecs")}
    for index, group in enumerate(pod_groups(cluster)):
        settings = [{key: group[key] for key in group if key not in COUNTS}, shared, *([] if index else [at_start])]
        annotated = {"metadata": {"annotations": {TEMPLATE_ANNOTATION: when_known(settings, digest)}}}
        group["template"] = merged(group.get("template"), annotated)
