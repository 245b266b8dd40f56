"""Judging a snapshot. `Ready` alone proves little: it stays true while an old or a broken version runs."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from rayserve_infra.findings import Finding, Location, dotted
from rayserve_infra.manifests.ray_service import TEMPLATE_ANNOTATION, pod_groups
from rayserve_infra.rollout.snapshot import Goal, Snapshot, newest_cluster
from rayserve_infra.spec.deferred import leaves
from rayserve_infra.spec.model import Json

_PULL_FAULTS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_EVIDENCE_LINES = 15


@dataclass(frozen=True)
class Waiting:
    reason: str


Obstacle = Waiting | Finding
"""A finding is a fault that will not heal by itself."""


def judge(goal: Goal, snapshot: Snapshot) -> Obstacle | None:
    """None when the declared version is the one that answers."""
    return next(_obstacles(goal, snapshot), None)


def _obstacles(goal: Goal, snapshot: Snapshot) -> Iterator[Obstacle]:
    """In the order of a rollout. Each step relies on those before it having passed."""
    service = snapshot.service
    if service is None or service["spec"].get("serveConfigV2") != goal.serve_config:
        message = f"the RayService was {'edited' if service else 'deleted'} outside Pulumi"
        yield Finding("drift", (), message, "run `pulumi up --refresh` to restore it")
        return
    status = service.get("status", {})
    ready = _condition(service, "Ready")
    if status.get("observedGeneration") != service["metadata"]["generation"]:
        if ready.get("reason") == "ValidationFailed":
            yield Finding("spec-rejected", (), f"KubeRay rejects the spec: {ready['message']}", "correct that setting")
        yield Waiting("KubeRay to act on this version (is it running, and watching this namespace?)")
    if newest_cluster(service) is None:
        yield Waiting("KubeRay to start a Ray cluster")
    declared_digests = {_template_digest(group["template"]) for group in pod_groups(service["spec"])}
    for pod in snapshot.pods:
        if _template_digest(pod) not in declared_digests and "deletionTimestamp" not in pod["metadata"]:
            message = f"KubeRay has started no new cluster, and pod {pod['metadata']['name']} has the former settings"
            help = "take ENABLE_ZERO_DOWNTIME=false off the operator; if it was just upgraded, edit the pods once more"
            yield Finding("edit-ignored", (), message, help)
    yield from _pull_faults(snapshot.pods)

    config = yaml.safe_load(goal.serve_config)
    declared = {app.get("name", "default"): app for app in config["applications"]}
    pods = "".join(f"; {note}" for note in _pod_notes(snapshot.pods))
    detail = f" ({snapshot.ray_error})" if snapshot.ray_error else ""
    if snapshot.ray_forbidden:
        applications = status.get("activeServiceStatus", {}).get("applicationStatuses") or {}
    elif snapshot.serve is None:
        yield Waiting(f"the Ray head to answer{pods or detail}")
        return
    else:
        applications = snapshot.serve.get("applications", {})
        if difference := _config_difference(snapshot.serve, config, declared):
            yield Waiting(f"Ray to take this Serve config (it differs in {difference}){pods}")
    states = {name: applications.get(name, {"status": "NOT_STARTED"}) for name in declared}
    for name, state in states.items():
        if state["status"] == "DEPLOY_FAILED":
            message = f"application `{name}` failed to deploy:\n{_evidence(state)}"
            yield Finding("deploy-failed", (), message, "correct the code or its settings, and run `pulumi up` again")
    for name, state in states.items():
        if state["status"] != "RUNNING":
            said = "".join(f": {line}" for line in _evidence(state).splitlines()[-1:])
            yield Waiting(f"application `{name}`, which is {state['status']}{said}{pods}")

    if status.get("pendingServiceStatus", {}).get("rayClusterName") or ready.get("status") != "True":
        yield Waiting("traffic to move to the new Ray cluster")
    routes = {app.get("route_prefix", "/") for app in declared.values()} - {None}
    if not snapshot.ray_forbidden and (snapshot.routes is None or not routes <= snapshot.routes.keys()):
        yield Waiting(f"the serve Service to answer{detail}")


def _template_digest(item: Json) -> object:
    return item.get("metadata", {}).get("annotations", {}).get(TEMPLATE_ANNOTATION)


def _condition(item: Json, kind: str) -> Json:
    return next((found for found in item.get("status", {}).get("conditions", []) if found["type"] == kind), {})


def _config_difference(serve: Json, config: Json, declared: dict[str, Json]) -> str | None:
    """The first setting in which Ray's config is not ours."""
    if "config_id" in config and "applied_config_id" in serve:
        return None if serve["applied_config_id"] == config["config_id"] else "config_id"
    # Older Ray has no id, but repeats each application's config. One started from code has none.
    echoed = {name: app.get("deployed_app_config") for name, app in serve.get("applications", {}).items()}
    theirs = _settings({name: app for name, app in echoed.items() if app}, serve)
    ours = _settings(declared, config)
    return next((dotted(at) for at in (*ours, *theirs) if ours.get(at, ...) != theirs.get(at, ...)), None)


def _settings(applications: Json, top: Json) -> dict[Location, object]:
    # Ray echoes a numeric log level by its name.
    named = {
        at: logging.getLevelName(value) if at[-1] == "log_level" and isinstance(value, int) else value
        for at, value in leaves(applications)
    }
    return {**named, ("target_capacity",): top.get("target_capacity")}


def _evidence(application: Json) -> str:
    deployments = application.get("deployments") or application.get("serveDeploymentStatuses") or {}
    messages = [application.get("message"), *(deployment.get("message") for deployment in deployments.values())]
    lines = [line for message in messages if message for line in message.splitlines() if line.strip()]
    return "\n".join(lines[-_EVIDENCE_LINES:])


def _waiting_containers(pod: Json) -> Iterator[tuple[Json, Json]]:
    status = pod.get("status", {})
    for container in (*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])):
        if waiting := container.get("state", {}).get("waiting"):
            yield container, waiting


def _pull_faults(pods: list[Json]) -> Iterator[Finding]:
    for pod in pods:
        for container, waiting in _waiting_containers(pod):
            if waiting.get("reason") in _PULL_FAULTS:
                message = f"pod {pod['metadata']['name']} cannot pull {container['image']}: {waiting.get('message')}"
                yield Finding("image-pull", (), message, "check the image's name, and that the nodes may pull it")


def _pod_notes(pods: list[Json]) -> Iterator[str]:
    for pod in pods:
        scheduled = _condition(pod, "PodScheduled")
        if scheduled.get("status") == "False":
            yield f"pod {pod['metadata']['name']} has no node: {scheduled.get('message')}"
        elif waiting := next((state for _, state in _waiting_containers(pod)), None):
            yield f"pod {pod['metadata']['name']}: {waiting.get('message') or waiting.get('reason')}"
