"""What a rollout still waits for. `Ready` alone proves little: it stays true while an old or a broken version runs."""

from collections.abc import Iterator

from rayserve_infra.findings import count
from rayserve_infra.manifests.offers import worker_bounds
from rayserve_infra.manifests.stamps import pod_groups
from rayserve_infra.rollout.config import applications_in
from rayserve_infra.rollout.differences import config_difference, lost_setting
from rayserve_infra.rollout.objects import (
    containers,
    describe,
    holds,
    is_head,
    is_init,
    is_leaving,
    is_up,
    name_of,
    seconds,
)
from rayserve_infra.rollout.snapshot import Goal, Snapshot
from rayserve_infra.spec.model import Json

GCS_WAITER = "wait-gcs-ready"
SWITCHING = "traffic to move"
# kube-proxy takes up to a second to follow a Service.
_SWITCH_S = 2
# KubeRay reads Ray's state before it sends an edit, and again two seconds later.
_STATUS_LAG_S = 6


def waiting_for(goal: Goal, snapshot: Snapshot) -> str | None:
    """None when the declared version is the one that answers."""
    return next(_steps(goal, snapshot), None)


def _steps(goal: Goal, snapshot: Snapshot) -> Iterator[str]:
    """In the order of a rollout. Each step relies on those before it having passed."""
    if not snapshot.service or lost_setting(goal.spec or {}, snapshot.spec):
        yield "the RayService to be as declared"
    if snapshot.spec.get("suspend"):
        if goal.spec and not goal.spec.get("suspend"):
            yield "the RayService to be as declared"
        if not holds(snapshot.service, "Suspended"):
            yield "KubeRay to suspend the service"
        if snapshot.pods:
            yield f"{count(len(snapshot.pods), 'pod')} to stop"
        return
    if not (snapshot.is_accepted or snapshot.is_first_start):
        yield "KubeRay to act on this version"
    cluster = snapshot.attempt
    if not cluster or len(pod_groups(cluster["spec"])) < len(pod_groups(snapshot.spec["rayClusterConfig"])):
        yield "KubeRay to start the declared pods"
    head = snapshot.head_of(cluster)
    if not head:
        yield "KubeRay to make the head pod"
    if not is_up(head):
        yield _pod_step(snapshot, head)
    yield from _application_steps(snapshot)
    yield from _worker_steps(snapshot)
    yield from _traffic_steps(snapshot)
    if goal.spec and snapshot.abandoned:
        yield "the cluster of a failed attempt to stop"


def _pod_step(snapshot: Snapshot, pod: Json) -> str:
    if not pod["spec"].get("nodeName"):
        coming = snapshot.events_of(pod, "TriggeredScaleUp", "Nominated")
        return f"{'a new node' if coming else 'a node'} for {describe(pod)}"
    pulls = snapshot.events_of(pod, "Pulling", "Pulled")
    for container in containers(pod):
        state = container.get("state", {})
        if "waiting" in state:
            part = f"{{{container['name']}}}"
            own = {event["reason"] for event in pulls if event["involvedObject"].get("fieldPath", "").endswith(part)}
            if own == {"Pulling"}:
                return f"the image {container['image']} on node {pod['spec']['nodeName']}"
            break
        if "running" in state and is_init(pod, container) and not container.get("ready"):
            if container["name"] == GCS_WAITER:
                return f"{describe(pod)} to reach the head"
            return f"the init container `{container['name']}` of {describe(pod)}"
    return f"{describe(pod)} to start"


def _application_steps(snapshot: Snapshot) -> Iterator[str]:
    if not snapshot.by_status:
        if snapshot.serve is None:
            yield "Ray to answer on the head pod"
        elif config_difference(snapshot.config, snapshot.serve):
            yield "Ray to take this Serve config"
    if not snapshot.applications:
        yield "an application"
    starting = [_pod_step(snapshot, pod) for pod in snapshot.pods_of(snapshot.attempt) if not is_up(pod)]
    for application, name, deployment in snapshot.deployments():
        running = deployment.get("num_running_replicas_at_target_version")
        replicas = deployment.get("replicas", [])
        running = sum(replica["state"] == "RUNNING" for replica in replicas) if running is None else running
        unsettled = deployment["status"] != "HEALTHY" and snapshot.applications[application]["status"] != "RUNNING"
        if deployment.get("target_num_replicas") and (unsettled or running < least_replicas(deployment)):
            loading = any(replica["state"] == "STARTING" and replica.get("node_id") for replica in replicas)
            why = "its constructor, which loads the model" if loading else next(iter(starting), "")
            ready = f"{running} of {count(deployment['target_num_replicas'], 'replica')} running"
            yield f"`{name}` of application `{application}` ({ready}){f': {why}' if why else ''}"
    for application, state in snapshot.applications.items():
        if state["status"] != "RUNNING":
            building = state["status"] == "DEPLOYING" and not state.get("deployments")
            step = "to install its packages and be imported" if building else f"to run ({state['status']})"
            yield f"application `{application}` {step}{''.join(f'; and for {pod}' for pod in starting[:1])}"
    for application, state in (snapshot.serve or {}).get("applications", {}).items():
        if state["status"] == "DELETING" and state.get("source") != "imperative":
            yield f"application `{application}` to be removed"


def least_replicas(deployment: Json) -> int:
    """Any more than these are Serve's answer to load, which a rollout does not wait for."""
    target = deployment.get("target_num_replicas", 0)
    scaling = deployment.get("deployment_config", {}).get("autoscaling_config")
    return int(min(target, scaling["min_replicas"]) if scaling else target)


def missing_workers(snapshot: Snapshot) -> dict[str, int]:
    """By group, how many pods are lacking for its minimum."""
    missing = {}
    for group in snapshot.attempt["spec"].get("workerGroupSpecs") or []:
        least = 0 if group.get("suspend") else group.get("minReplicas", 0) * group.get("numOfHosts", 1)
        missing[group["groupName"]] = least - sum(map(is_up, snapshot.pods_of(snapshot.attempt, group["groupName"])))
    return {group: lacking for group, lacking in missing.items() if lacking > 0}


def _worker_steps(snapshot: Snapshot) -> Iterator[str]:
    specs = (snapshot.attempt["spec"], snapshot.spec["rayClusterConfig"])
    for running, declared in zip(*(spec.get("workerGroupSpecs") or [] for spec in specs), strict=True):
        if worker_bounds(running) != worker_bounds(declared):
            yield f"the group `{declared['groupName']}` to be resized"
    for group, lacking in missing_workers(snapshot).items():
        starting = (_pod_step(snapshot, pod) for pod in snapshot.pods_of(snapshot.attempt, group) if not is_up(pod))
        yield next(starting, f"{count(lacking, 'more pod')} in group `{group}`")
    with_replica = {replica.get("node_ip") for replica in snapshot.replicas() if replica["state"] == "RUNNING"}
    with_proxy = {proxy.get("node_ip") for proxy in (snapshot.serve or {}).get("proxies", {}).values()}
    for pod in snapshot.pods:
        address = pod.get("status", {}).get("podIP")
        if address and address in with_replica and not is_head(pod) and not pod["spec"].get("hostNetwork"):
            if is_leaving(pod):
                yield f"replicas to move off {describe(pod)}"
            if address in with_proxy and not holds(pod, "Ready"):
                yield f"{describe(pod)} to be ready for traffic"


def _traffic_steps(snapshot: Snapshot) -> Iterator[str]:
    service, switched_at = snapshot.service, snapshot.switched_at
    # A timestamp is in whole seconds, so it proves one less than it shows.
    if switched_at is None or max(snapshot.now - switched_at - 1, snapshot.switch_seen_s) < _SWITCH_S:
        yield f"{SWITCHING} to the Ray cluster {name_of(snapshot.attempt)}"
    if snapshot.blind:
        if snapshot.now - seconds(service["status"].get("lastUpdateTime")) < _STATUS_LAG_S:
            yield "the RayService's status to settle"
    elif snapshot.spec.get("upgradeStrategy", {}).get("type") != "NewClusterWithIncrementalUpgrade":
        routes = {app.get("route_prefix", "/") for app in applications_in(snapshot.config).values()} - {None}
        if snapshot.routes is None or not routes <= snapshot.routes.keys():
            yield "the serve Service to answer"
