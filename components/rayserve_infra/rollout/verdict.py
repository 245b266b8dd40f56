"""Judging a snapshot."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from rayserve_infra.kube.request import Request
from rayserve_infra.rollout.differences import config_difference
from rayserve_infra.rollout.faults.applications import application_faults
from rayserve_infra.rollout.faults.capacity import capacity_faults
from rayserve_infra.rollout.faults.containers import container_faults, replaced_pod_faults
from rayserve_infra.rollout.faults.images import pull_faults
from rayserve_infra.rollout.faults.operator import drift_faults, operator_faults, rejection_faults
from rayserve_infra.rollout.faults.scheduling import refused_pod_faults, scheduling_faults, wake_operator
from rayserve_infra.rollout.objects import HEAD_GROUP, group_of, holds, is_head, is_up, name_of, runs_ray
from rayserve_infra.rollout.obstacles import SETTLE_S, Fault, Repair
from rayserve_infra.rollout.progress import missing_workers, waiting_for
from rayserve_infra.rollout.repairs import repairs
from rayserve_infra.rollout.snapshot import Goal, Snapshot

# No part of an edit is applied behind the back of an operator that has not taken it.
_UNTAKEN = ("spec-rejected", "operator-down", "namespace-unwatched")


@dataclass(frozen=True)
class Verdict:
    waiting_for: str | None
    """None when the declared version is the one that answers."""
    repairs: list[Repair]
    faults: list[Fault]
    """The nearest to the root cause first."""


def judge(goal: Goal, snapshot: Snapshot) -> Verdict:
    due = list(repairs(goal, snapshot))
    step = waiting_for(goal, snapshot)
    if step is None:
        return Verdict("the edit to take effect" if any(repair.otherwise for repair in due) else None, due, [])
    if drift := list(drift_faults(goal, snapshot)):
        return Verdict(step, [], drift)
    faults = list(_faults(goal, snapshot))
    if any(fault.rule in _UNTAKEN and fault.patience_s <= SETTLE_S for fault in faults):
        return Verdict(step, [], faults)
    return Verdict(step, [*due, *wake_operator(goal, snapshot)], faults)


def _faults(goal: Goal, snapshot: Snapshot) -> Iterator[Fault]:
    yield from rejection_faults(goal, snapshot)
    if snapshot.attempt:
        yield from _pod_faults(goal, snapshot)
        if _has_this_config(snapshot):
            yield from application_faults(goal, snapshot)
            yield from capacity_faults(snapshot)
    yield from operator_faults(goal, snapshot)


def _has_this_config(snapshot: Snapshot) -> bool:
    if snapshot.serve is None:
        return snapshot.blind and snapshot.is_accepted
    return not config_difference(snapshot.config, snapshot.serve)


def _pod_faults(goal: Goal, snapshot: Snapshot) -> Iterator[Fault]:
    needed = _needed_groups(snapshot)
    if needed:
        yield from refused_pod_faults(snapshot)
    for pod in sorted(snapshot.pods_of(snapshot.attempt), key=lambda pod: (not is_head(pod), name_of(pod))):
        if is_head(pod) or is_up(pod) or group_of(pod) in needed:
            # The kubelet waits up to five minutes between tries. A new pod tries at once.
            retry = (
                []
                if runs_ray(pod)
                else [Request("DELETE", goal.core(f"pods/{name_of(pod)}"), {"gracePeriodSeconds": 1})]
            )
            found = (
                *scheduling_faults(snapshot, pod),
                *pull_faults(snapshot, pod),
                *container_faults(snapshot, pod, goal.since),
            )
            yield from (replace(fault, retry=retry) for fault in found)
    yield from replaced_pod_faults(snapshot, needed, goal.since)


def _needed_groups(snapshot: Snapshot) -> set[str]:
    """Those that hold the rollout up. A pod that the autoscaler added for load may fail without that."""
    head = snapshot.head_of(snapshot.attempt)
    groups = set() if head and holds(head, "Ready") else {HEAD_GROUP}
    unplaced = snapshot.by_status or any(not replica.get("node_id") for replica in snapshot.replicas())
    if unplaced:
        groups |= {group["groupName"] for group in snapshot.attempt["spec"].get("workerGroupSpecs") or []}
    return groups | missing_workers(snapshot).keys()
