"""Waiting for the operator that we install. Pulumi's own wait would take 10 min to report a bad image."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from rayserve_infra.findings import Refusal
from rayserve_infra.kube.api import Api, ApiError
from rayserve_infra.kube.request import Request
from rayserve_infra.manifests.ownership import OWNER_LABEL
from rayserve_infra.rollout.faults.containers import container_faults
from rayserve_infra.rollout.faults.images import pull_faults
from rayserve_infra.rollout.investigate import with_pod_evidence
from rayserve_infra.rollout.masking import masked_fault
from rayserve_infra.rollout.objects import condition, created_at, holds, is_leaving, label, name_of, selector_of
from rayserve_infra.rollout.obstacles import SETTLE_S, Fault
from rayserve_infra.rollout.snapshot import Goal, Snapshot
from rayserve_infra.spec.model import Json

_POLL_S = 0.5
# A node may have to be made for it.
_TIMEOUT_S = 600
_REVISION = "deployment.kubernetes.io/revision"


async def until_operator_runs(
    api: Api, namespace: str, owner: str, progress: Callable[[str], None], secrets: Sequence[str]
) -> None:
    """Returns once only the declared version runs, since the former one could swallow a service's edit."""
    goal, deadline = Goal("", namespace), time.monotonic() + _TIMEOUT_S
    seen_at: dict[tuple[str, float], float] = {}
    while True:
        try:
            deployments = await api.labelled(_apps(goal, "deployments"), OWNER_LABEL, owner)
            starting = [found for found in deployments if not _has_rolled_out(found)]
            if not starting:
                return
            if not goal.since:
                goal = replace(goal, since=api.server_time)
                progress("waiting for the operator to start")
            faults = await _faults(api, goal, starting[0])
        except Refusal as refusal:
            if isinstance(refusal, ApiError) and refusal.status == 403:
                raise
            [finding] = refusal.findings
            faults = [Fault(finding.rule, finding.message, finding.help, patience_s=_TIMEOUT_S)]
        now = time.monotonic()
        seen_at = {fault.kind: seen_at.get(fault.kind, now) for fault in faults}
        for fault in faults:
            if fault.retry:
                with suppress(Refusal):
                    await api.send(fault.retry[0])
            elif now - seen_at[fault.kind] >= fault.patience_s or now >= deadline:
                raise Refusal(masked_fault(fault, secrets).finding())
        await api.pause(_POLL_S)


def _apps(goal: Goal, kind: str) -> str:
    return f"/apis/apps/v1/namespaces/{goal.namespace}/{kind}"


def _is_observed(deployment: Json) -> bool:
    return bool(deployment.get("status", {}).get("observedGeneration") == deployment["metadata"]["generation"])


def _has_rolled_out(deployment: Json) -> bool:
    counts = {deployment.get("status", {}).get(key, 0) for key in ("replicas", "updatedReplicas", "readyReplicas")}
    return _is_observed(deployment) and counts == {deployment["spec"]["replicas"]}


async def _faults(api: Api, goal: Goal, deployment: Json) -> list[Fault]:
    """The last is always the timeout."""
    pods = await _newest_pods(api, goal, deployment) if _is_observed(deployment) else []
    snapshot = await with_pod_evidence(api, goal, pods)
    faults = [fault for pod in pods for fault in _pod_faults(goal, snapshot, pod)]
    if _is_observed(deployment) and holds(deployment, "ReplicaFailure") and not pods:
        help = "change the namespace's quota or policy, or the operator's `resources` or `values`"
        said = condition(deployment, "ReplicaFailure")["message"]
        faults.append(Fault("operator-down", "the cluster refuses KubeRay's pod", help, said))
    said = "\n".join(condition(pod, "PodScheduled").get("message", "") for pod in pods)
    help = f"see `kubectl describe pods -n {goal.namespace}`"
    return [*faults, Fault("operator-down", f"KubeRay is not ready after {_TIMEOUT_S} s", help, said, _TIMEOUT_S)]


async def _newest_pods(api: Api, goal: Goal, deployment: Json) -> list[Json]:
    """Those of an earlier version may be broken in a way that this one mends."""
    revision = deployment["metadata"].get("annotations", {}).get(_REVISION)
    selector = selector_of(deployment)
    sets = await api.items(_apps(goal, "replicasets"), labelSelector=selector)
    newest = {label(s, "pod-template-hash") for s in sets if s["metadata"]["annotations"].get(_REVISION) == revision}
    pods = await api.items(goal.core("pods"), labelSelector=selector)
    return [pod for pod in pods if label(pod, "pod-template-hash") in newest and not is_leaving(pod)]


def _pod_faults(goal: Goal, snapshot: Snapshot, pod: Json) -> Iterator[Fault]:
    # The cause may have been mended since an earlier attempt, and the kubelet waits minutes between tries.
    is_inherited = created_at(pod) < goal.since - SETTLE_S
    retry = [Request("DELETE", goal.core(f"pods/{name_of(pod)}"), {"gracePeriodSeconds": 1})] * is_inherited
    for fault in (*pull_faults(snapshot, pod), *container_faults(snapshot, pod, goal.since)):
        yield replace(fault, retry=retry)
