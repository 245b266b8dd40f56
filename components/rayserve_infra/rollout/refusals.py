"""Changes that are sure to fail, given what runs now."""

from collections.abc import Iterator
from contextlib import suppress

from rayserve_infra.checks.fit.demands import demands
from rayserve_infra.checks.fit.nodes import check_this_switch
from rayserve_infra.checks.fit.updates import check_update
from rayserve_infra.checks.service import Review
from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.importers.serve import with_extras
from rayserve_infra.manifests.offers import worker_bounds
from rayserve_infra.manifests.stamps import pod_groups
from rayserve_infra.rollout.config import applications_in
from rayserve_infra.rollout.forecast import surely_starts_a_cluster
from rayserve_infra.rollout.objects import HEAD_GROUP, holds
from rayserve_infra.rollout.snapshot import Snapshot, shapes_fit
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.parsing import parse
from rayserve_infra.spec.serve import ServeConfig
from rayserve_infra.spec.service import ServiceSpec


def check_change(service: ServiceSpec, review: Review, declared: Json, snapshot: Snapshot) -> Iterator[Finding]:
    """`declared` is the RayService's new spec."""
    if surely_starts_a_cluster(declared, snapshot):
        if service.upgrade_strategy == "new_cluster":
            yield from check_this_switch(review.loads, review.neighbours, _lasting_pods(snapshot))
    elif review.cluster and not service.suspended and _runs_its_config(declared, snapshot):
        with suppress(Refusal):
            running = demands(parse(ServeConfig, _with_live_counts(snapshot)), service.ray)
            yield from check_update(review.cluster, running)


def _with_live_counts(snapshot: Snapshot) -> Json:
    """The running config, which may leave a count to the code or to autoscaling."""
    config = with_extras(snapshot.config)
    live = {(app, name): len(found.get("replicas", ())) for app, name, found in snapshot.deployments()}
    for app, application in applications_in(config).items():
        for entry in application.get("deployments") or ():
            if replicas := live.get((app, entry.get("name"))):
                entry |= {"num_replicas": replicas, "autoscaling_config": None}
    return config | ({"target_capacity": None} if any(live.values()) else {})


def _runs_its_config(declared: Json, snapshot: Snapshot) -> bool:
    if not (snapshot.service and snapshot.active) or snapshot.is_upgrading or not snapshot.is_accepted:
        return False
    states = {state["status"] for state in snapshot.applications.values()}
    return states == {"RUNNING"} and shapes_fit(declared["rayClusterConfig"], snapshot.active["spec"])


def _lasting_pods(snapshot: Snapshot) -> list[Json]:
    """The specs of the running cluster's pods, less the idle ones that its autoscaler may still stop."""
    scales, lasting = snapshot.active["spec"].get("enableInTreeAutoscaling"), []
    for group in pod_groups(snapshot.active["spec"]):
        pods = [
            pod
            for pod in snapshot.pods_of(snapshot.active, group.get("groupName", HEAD_GROUP))
            if pod["spec"].get("nodeName")
        ]
        busy = sum(holds(pod, "Ready") for pod in pods)
        lasting += pods[: max(busy, worker_bounds(group)[0])] if scales and "groupName" in group else pods
    return [pod["spec"] for pod in lasting]
