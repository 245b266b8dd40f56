"""A RayService that KubeRay does not act on."""

import re
from collections.abc import Iterator

from rayserve_infra.rollout.differences import lost_setting
from rayserve_infra.rollout.objects import condition, containers, last_exit, last_seen_at, name_of
from rayserve_infra.rollout.obstacles import Fault, patience
from rayserve_infra.rollout.snapshot import Goal, Snapshot
from rayserve_infra.spec.model import Json

# A new operator waits for the old one's lease, and a busy one works through its services in turn.
_SILENCE_S = 90
_SWALLOWED_S = 12
_NO_ANSWER = r"connection refused|connection reset|deadline exceeded|Timeout exceeded|EOF|no such host"


def drift_faults(goal: Goal, snapshot: Snapshot) -> Iterator[Fault]:
    help = "run `pulumi up --refresh` to restore it"
    if not snapshot.service:
        yield Fault("drift", "the RayService was deleted outside Pulumi", help)
    elif setting := lost_setting(goal.spec or {}, snapshot.spec):
        yield Fault("drift", f"the RayService was edited outside Pulumi, in `{setting}`", help)
    elif goal.spec and snapshot.spec.get("suspend") and not goal.spec.get("suspend"):
        help = f"take `suspend` off it with `kubectl edit rayservice {goal.name} -n {goal.namespace}`"
        yield Fault("drift", "the RayService was suspended outside Pulumi", help)


def rejection_faults(goal: Goal, snapshot: Snapshot) -> Iterator[Fault]:
    def since_the_edit(*reasons: str) -> list[str]:
        events = snapshot.events_of(snapshot.service, *reasons)
        return [event["message"] for event in events if last_seen_at(event) >= snapshot.edited_at]

    ready = condition(snapshot.service, "Ready")
    if ready.get("reason") == "InitializingTimeout":
        help = "suspend the service and resume it, with a longer `ray.io/initializing-timeout`"
        yield Fault("initializing-timeout", "KubeRay has given the service up", help, ready["message"])
    if not snapshot.config:
        yield Fault("config-rejected", "`serveConfigV2` is no Serve config", "give YAML with a list of `applications`")
    if snapshot.is_accepted:
        return
    if ready.get("reason") == "ValidationFailed":
        # That reason lingers after a correction. Events last an hour, so their absence proves little.
        is_new = since_the_edit("InvalidRayServiceSpec", "InvalidRayServiceMetadata")
        fault = ("spec-rejected", "KubeRay rejects the spec", "correct the setting or the patch that it names")
        yield Fault(*fault, ready["message"], 0 if is_new else patience(_SWALLOWED_S, _age(goal, snapshot)))
    for said in since_the_edit("FailedToUpdateServeApplications")[-1:]:
        if snapshot.attempt and name_of(snapshot.attempt) in said and not re.search(_NO_ANSWER, said):
            yield config_rejected(said.rpartition("err: ")[2])


def config_rejected(said: str) -> Fault:
    return Fault("config-rejected", "Ray rejects the Serve config", "correct the setting that it names", said)


def operator_faults(goal: Goal, snapshot: Snapshot) -> Iterator[Fault]:
    operators = snapshot.evidence.operators
    watching = [found for found in operators if goal.namespace in (_watched(found) or [goal.namespace])]
    if operators and not watching:
        watched = ", ".join(name for found in operators for name in _watched(found))
        cause = f"KubeRay watches {watched}, but not {goal.namespace}"
        yield Fault("namespace-unwatched", cause, "add the namespace to the operator's `watch_namespaces`")
    if watching and not any(found.get("status", {}).get("readyReplicas") for found in watching):
        yield _operator_down(watching[0], snapshot.evidence.operator_pods)
    if not (snapshot.is_accepted or snapshot.is_first_start or snapshot.spec.get("suspend")):
        help = f"check that an operator runs and watches {goal.namespace}, and read its log"
        yield Fault(
            "operator-silent",
            "KubeRay does not act on this version",
            help,
            "",
            patience(_SILENCE_S, _age(goal, snapshot)),
        )
    elif snapshot.newest and not snapshot.attempt:
        cause = f"KubeRay has started no new cluster, and {name_of(snapshot.newest)} has the former pods"
        help = "remove `upgradeStrategy.type: None`, if it is set"
        yield Fault("edit-ignored", cause, help, patience_s=patience(_SWALLOWED_S, _age(goal, snapshot)))


def _age(goal: Goal, snapshot: Snapshot) -> float:
    """This attempt may have mended the operator, so the time before it does not count."""
    return snapshot.now - max(snapshot.edited_at, goal.since)


def _watched(deployment: Json) -> list[str]:
    """Empty for all namespaces."""
    container = deployment["spec"]["template"]["spec"]["containers"][0]
    flag = re.search(r"-watch-namespace[= ]([\w,-]*)", " ".join(container.get("args") or []))
    return flag[1].split(",") if flag and flag[1] else []


def _operator_down(deployment: Json, pods: list[Json]) -> Fault:
    where = f"deployment/{name_of(deployment)} -n {deployment['metadata']['namespace']}"
    if deployment["spec"].get("replicas") == 0:
        return Fault("operator-down", "KubeRay is scaled to zero", f"run `kubectl scale {where} --replicas=1`")
    troubles = [condition(pod, "PodScheduled").get("message") for pod in pods]
    for container in (found for pod in pods for found in containers(pod)):
        troubles.append(container.get("state", {}).get("waiting", {}).get("message"))
        if ended := last_exit(container):
            troubles.append(f"it last exited with code {ended['exitCode']} ({ended.get('reason')})")
    fault = ("operator-down", "KubeRay has no pod that is ready", f"see `kubectl logs {where}`, and mend its settings")
    return Fault(*fault, "\n".join(filter(None, troubles))) if any(troubles) else Fault(*fault, patience_s=_SILENCE_S)
