"""Pods that get no node, or are not even made."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from rayserve_infra.checks.kubernetes.pods import tolerates
from rayserve_infra.kube.request import Request
from rayserve_infra.manifests.offers import gpus_in
from rayserve_infra.manifests.ownership import SERVICE_LABEL
from rayserve_infra.rollout.faults.capacity import placed_pods_may_do
from rayserve_infra.rollout.faults.containers import missing_object
from rayserve_infra.rollout.objects import (
    CLUSTER_LABEL,
    condition,
    created_at,
    describe,
    group_of,
    holds,
    is_leaving,
    label,
    name_of,
)
from rayserve_infra.rollout.obstacles import Fault, Repair, patience
from rayserve_infra.rollout.snapshot import Goal, Snapshot
from rayserve_infra.spec.model import Json

# Cluster Autoscaler and Karpenter both look at a pending pod within seconds, when they are well.
_AUTOSCALERS_TURN_S = 120
# For a node's GPU driver, a volume, or another cluster's pods to go.
_UNDER_WAY_S = 600


def scheduling_faults(snapshot: Snapshot, pod: Json) -> Iterator[Fault]:
    scheduled = condition(pod, "PodScheduled")
    if scheduled.get("reason") != "Unschedulable" or pod["status"].get("nominatedNodeName"):
        return
    said = re.split(r" (preemption:|no new claims)", scheduled.get("message", ""))[0]
    if missing := missing_object(describe(pod), said):
        yield missing
        return
    fault = _explain(snapshot, pod, said)
    answer = _autoscalers_answer(snapshot, pod)
    if answer.get("reason") in ("TriggeredScaleUp", "Nominated"):
        return
    lacks_room, lacks_gpus = fault.rule == "no-room", bool(re.search(r"Insufficient \S*(gpu|mig-)", said))
    if lacks_room and _switch_makes_room(snapshot, pod):
        yield replace(fault, patience_s=math.inf)
    elif (lacks_room and _room_is_coming(snapshot, lacks_gpus)) or "unbound" in said or _node_is_coming(snapshot, pod):
        yield replace(fault, patience_s=_UNDER_WAY_S)
    elif answer.get("reason") == "FailedScaleUp" or "backoff after failed" in answer.get("message", ""):
        cause = f"the cloud gives no node for {describe(pod)}: it is out of that machine, or a quota is used up"
        yield Fault("no-capacity", cause, "raise the quota, or use another zone or machine type", answer["message"])
    elif answer:
        yield replace(fault, evidence=f"{said}\n{answer['message']}")
    else:
        turn_s = _AUTOSCALERS_TURN_S if snapshot.evidence.may_add_nodes else 0
        yield replace(fault, patience_s=patience(turn_s, max(0, snapshot.now - created_at(pod))))


def _autoscalers_answer(snapshot: Snapshot, pod: Json) -> Json:
    reasons = ("TriggeredScaleUp", "NotTriggerScaleUp", "FailedScaleUp", "Nominated", "FailedScheduling")
    answers = [
        event
        for event in snapshot.events_of(pod, *reasons)
        # Karpenter shares this reason with the scheduler.
        if event["reason"] != "FailedScheduling" or event["message"].startswith("Failed to schedule pod,")
    ]
    return answers[-1] if answers else {}


def _explain(snapshot: Snapshot, pod: Json, said: str) -> Fault:
    start = f"no node can take {describe(pod)}"
    # The scheduler counts a node's resources only once it has passed the taints and the selector.
    if "Insufficient" in said:
        lacking = sorted({part.split()[0].rstrip(",.") for part in said.split("Insufficient ")[1:]})
        cause = f"{start}: those that suit it have too little free {' and '.join(lacking)}"
        help = "add nodes to the pool, or ask for fewer or smaller pods"
        if snapshot.active and snapshot.is_upgrading:
            cause += ", while the old cluster keeps its own until the new one serves"
            help = f"{help}; or set `upgrade_strategy: recreate`, which stops the old cluster first, with downtime"
        return Fault("no-room", cause, help, said)
    selected = _selected_nodes(snapshot, pod)
    if snapshot.evidence.nodes and not selected:
        labels = ", ".join(f"{key}={value}" for key, value in pod["spec"].get("nodeSelector", {}).items())
        return Fault("no-node", f"{start}: none has the labels {labels}", "correct the pool's `selector`", said)
    barred = [_untolerated(node, pod) for node in selected]
    if barred and all(barred):
        cause = f"{start}: it does not tolerate the taint {', '.join(sorted({taints[0] for taints in barred}))}"
        return Fault("taint", cause, "list the nodes' taints in the pool's `taints`, or use another pool", said)
    return Fault("no-node", start, "make the pool's `selector` and `taints` match its nodes", said)


def _selected_nodes(snapshot: Snapshot, pod: Json) -> list[Json]:
    selector = pod["spec"].get("nodeSelector", {})
    return [node for node in snapshot.evidence.nodes if selector.items() <= node["metadata"]["labels"].items()]


def _untolerated(node: Json, pod: Json) -> list[str]:
    return [
        f"{taint['key']}={taint.get('value', '')}:{taint['effect']}"
        for taint in node["spec"].get("taints", [])
        if taint["effect"] != "PreferNoSchedule"
        if not any(tolerates(toleration, taint) for toleration in pod["spec"].get("tolerations", []))
    ]


def _node_is_coming(snapshot: Snapshot, pod: Json) -> bool:
    """A cloud's new node joins minutes before it offers its GPUs."""
    asked = {key for found in pod["spec"]["containers"] for key in found.get("resources", {}).get("requests", {})}
    return any(
        not holds(node, "Ready") or any(node["status"].get("allocatable", {}).get(key, "0") == "0" for key in asked)
        for node in _selected_nodes(snapshot, pod)
        if node["spec"].get("providerID", "").startswith(("gce:", "aws:", "azure:"))
        if snapshot.now - created_at(node) < _UNDER_WAY_S
    )


def _switch_makes_room(snapshot: Snapshot, pod: Json) -> bool:
    """KubeRay moves the traffic once the replicas run, even with pods missing, and then frees the old cluster."""
    has_some = any(found["spec"].get("nodeName") for found in snapshot.pods_of(snapshot.attempt, group_of(pod)))
    return bool(snapshot.active) and snapshot.is_upgrading and has_some and placed_pods_may_do(snapshot)


def _room_is_coming(snapshot: Snapshot, for_gpus: bool = False) -> bool:
    staying = {name_of(cluster) for cluster in (snapshot.active, snapshot.pending) if cluster}
    placed = [pod for pod in (*snapshot.pods, *snapshot.evidence.neighbours) if pod["spec"].get("nodeName")]
    going = (p for p in placed if is_leaving(p) or (p in snapshot.pods and label(p, CLUSTER_LABEL) not in staying))
    if any(gpus_in(pod["spec"]) or not for_gpus for pod in going):
        return True
    # Another service whose upgrade has found room gives its old cluster's back.
    others = defaultdict(list)
    for pod in snapshot.evidence.neighbours:
        if label(pod, SERVICE_LABEL) not in ("", name_of(snapshot.service)):
            others[label(pod, SERVICE_LABEL)].append(pod)
    return any(
        len({label(pod, CLUSTER_LABEL) for pod in pods}) > 1 and all(pod in placed for pod in pods)
        for pods in others.values()
    )


def refused_pod_faults(snapshot: Snapshot) -> Iterator[Fault]:
    if not holds(snapshot.attempt, "ReplicaFailure"):
        return
    said = condition(snapshot.attempt, "ReplicaFailure").get("message", "")
    if "quota" not in said:
        help = "correct the setting that it names"
        if 'violates PodSecurity "restricted' in said:
            help = "set `security: {restricted: true}`, and give any container of your own the same securityContext"
        refused = Fault("pod-refused", "the API server refuses a pod", help, said)
        yield missing_object("a pod", said) or refused
        return
    help = "raise the quota, or make the pods fit it"
    if snapshot.active and snapshot.is_upgrading:
        help += "; or set `upgrade_strategy: recreate`, so that it need not hold two clusters"
    fault = Fault("quota", "the namespace's quota refuses a pod", help, said)
    yield replace(fault, patience_s=_UNDER_WAY_S) if _room_is_coming(snapshot) else fault


def wake_operator(goal: Goal, snapshot: Snapshot) -> Iterator[Repair]:
    """KubeRay waits longer after each refusal, up to 16 minutes. Any edit to the cluster makes it try now."""
    if snapshot.attempt and holds(snapshot.attempt, "ReplicaFailure") and not _room_is_coming(snapshot):
        body = {"metadata": {"annotations": {"rayserve-infra/retried-at": str(snapshot.now)}}}
        request = Request("PATCH", goal.ray(f"rayclusters/{name_of(snapshot.attempt)}"), body)
        yield Repair(
            f"asking KubeRay to try the refused pods of {name_of(snapshot.attempt)} again", [request], is_news=False
        )
