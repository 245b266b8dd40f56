"""Adding the evidence to a snapshot. It only reads, and goes without what it may not."""

from dataclasses import replace

from rayserve_infra.kube.api import Api, ApiError
from rayserve_infra.kube.preflight import operator_deployments
from rayserve_infra.rollout.faults.containers import replaced_pods
from rayserve_infra.rollout.objects import condition, containers, group_of, holds, last_exit, name_of, selector_of
from rayserve_infra.rollout.progress import GCS_WAITER
from rayserve_infra.rollout.snapshot import Evidence, Goal, Snapshot
from rayserve_infra.spec.model import Json

_LOG_S = 4


async def investigate(api: Api, goal: Goal, snapshot: Snapshot, earlier: Evidence, anew: bool = True) -> Snapshot:
    """Without `anew`, only the logs are read again, since they may go with their pod."""
    if not snapshot.service:
        return snapshot
    snapshot = replace(snapshot, evidence=await _evidence(api, goal, snapshot) if anew else earlier)
    logs = await _logs(api, goal, snapshot, snapshot.pods_of(snapshot.attempt))
    return replace(snapshot, evidence=replace(snapshot.evidence, logs=earlier.logs | logs))


async def with_pod_evidence(api: Api, goal: Goal, pods: list[Json]) -> Snapshot:
    """For pods that belong to no RayService."""
    snapshot = Snapshot(api.server_time, {}, pods=pods)
    events = [event for pod in pods for event in await _events(api, goal, pod)]
    return replace(snapshot, evidence=Evidence(events, await _logs(api, goal, snapshot, pods)))


async def _events(api: Api, goal: Goal, item: Json) -> list[Json]:
    return await _items(api, goal.core("events"), fieldSelector=f"involvedObject.uid={item['metadata']['uid']}")


async def _evidence(api: Api, goal: Goal, snapshot: Snapshot) -> Evidence:
    pods = snapshot.pods_of(snapshot.attempt)
    # One request for each object, since a namespace can hold thousands of events. Like pods fail alike.
    unready = {(group_of(pod), pod["status"].get("phase")): pod for pod in pods if not holds(pod, "Ready")}
    events: list[Json] = []
    for item in filter(None, (snapshot.service, snapshot.attempt, *unready.values(), *filter(_has_no_node, pods))):
        if not any(event["involvedObject"].get("uid") == item["metadata"]["uid"] for event in events):
            events += await _events(api, goal, item)
    evidence = Evidence(events, **await _operators(api))
    if any(map(_has_no_node, pods)) or (snapshot.attempt and holds(snapshot.attempt, "ReplicaFailure")):
        evidence = replace(
            evidence,
            nodes=await _items(api, "/api/v1/nodes", resourceVersion="0"),
            neighbours=await _items(api, goal.core("pods"), labelSelector="ray.io/is-ray-node=yes"),
            may_add_nodes=await _may_add_nodes(api),
        )
    return evidence


def _has_no_node(pod: Json) -> bool:
    return condition(pod, "PodScheduled").get("status") == "False"


async def _items(api: Api, path: str, **query: str) -> list[Json]:
    try:
        return await api.items(path, **query)
    except ApiError as error:
        if error.status != 403:
            raise
        return []


async def _operators(api: Api) -> Json:
    try:
        operators = await operator_deployments(api)
    except ApiError as error:
        if error.status != 403:
            raise
        return {}
    pods = []
    for found in operators:
        if not found.get("status", {}).get("readyReplicas"):
            pods += await _items(
                api, f"/api/v1/namespaces/{found['metadata']['namespace']}/pods", labelSelector=selector_of(found)
            )
    return {"operators": operators, "operator_pods": pods}


async def _may_add_nodes(api: Api) -> bool:
    """Whether Karpenter or Cluster Autoscaler is there, or it cannot be told."""
    try:
        signs = ("/apis/karpenter.sh", "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status")
        return any([await api.get(path) for path in signs])
    except ApiError:
        return True


async def _logs(api: Api, goal: Goal, snapshot: Snapshot, pods: list[Json]) -> dict[str, str]:
    logs: dict[str, str] = {}
    failing_groups = {group for group, _ in replaced_pods(snapshot)} if snapshot.service and snapshot.attempt else set()
    for pod in pods:
        for container in containers(pod):
            key, state = f"{group_of(pod)}/{container['name']}", container.get("state", {})
            query = {"container": container["name"], "tailLines": "40"}
            if key in logs or container.get("ready"):
                continue
            if last_exit(container):
                query["previous"] = str("terminated" not in state).lower()
            elif "running" in state and group_of(pod) in failing_groups:
                query["follow"] = "true"  # Its log will be deleted with it, the moment it fails.
            elif not (
                "running" in state and container["name"] == GCS_WAITER and holds(snapshot.attempt, "HeadPodReady")
            ):
                continue
            log = await api.text(goal.core(f"pods/{name_of(pod)}/log"), _LOG_S, **query)
            if log and not log.startswith("unable to retrieve container logs"):
                logs[key] = log
    return logs
