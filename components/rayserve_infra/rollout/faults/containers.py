"""Pods that have a node, and whose containers do not start or do not stay up."""

import re
from collections.abc import Iterator
from itertools import takewhile

from rayserve_infra.rollout.objects import (
    HEAD_GROUP,
    containers,
    describe,
    group_of,
    holds,
    is_init,
    last_exit,
    last_seen_at,
    name_of,
    seconds,
)
from rayserve_infra.rollout.obstacles import Fault
from rayserve_infra.rollout.snapshot import Snapshot
from rayserve_infra.spec.model import Json

MISSING_OBJECT = r'(secret|configmap|persistentvolumeclaim|serviceaccount) "([^"]+)" not found'
_KINDS = {"secret": "Secret", "configmap": "ConfigMap", "persistentvolumeclaim": "volume claim"}
_MISSING_PROGRAM = (
    r'exec: \\?"(?:\S*/)?([\w.-]+)\\?": (?:stat|executable)|\b(wget|grep|ray|bash): (?:command )?not found'
)
# From `ray health-check`, and from `ray start`.
_MISMATCH = r".*(Ray version mismatch: cluster has|Version mismatch: The cluster was started with)"
_KILLED = (None, "137", "143")
_RECENT_S = 120


def missing_object(who: str, message: str) -> Fault | None:
    if found := re.search(MISSING_OBJECT, message):
        cause = f"{who} needs the {_KINDS.get(found[1], 'service account')} `{found[2]}`, which does not exist"
        return Fault("missing-object", cause, "create it in the service's namespace, or correct its name", message)
    return None


def container_faults(snapshot: Snapshot, pod: Json, since: float) -> Iterator[Fault]:
    for container in containers(pod):
        yield from _container_faults(snapshot, pod, container, since)
    if not holds(pod, "PodReadyToStartContainers") and pod["status"].get("phase") == "Pending":
        mounts = snapshot.events_of(pod, "FailedMount")
        yield from filter(None, (missing_object(describe(pod), event["message"]) for event in mounts))
    if not holds(pod, "Ready"):
        probes = snapshot.events_of(pod, "Unhealthy")
        yield from filter(None, (_missing_program(f"the probe of {describe(pod)}", e["message"]) for e in probes))


def _container_faults(snapshot: Snapshot, pod: Json, container: Json, since: float) -> Iterator[Fault]:
    init = is_init(pod, container)
    who = f"the {'init ' * init}container `{container['name']}` of {describe(pod)}"
    state, ended = container.get("state", {}), last_exit(container)
    log = snapshot.evidence.logs.get(f"{group_of(pod)}/{container['name']}", "")
    waiting = state.get("waiting", {})
    if waiting.get("reason") in ("CreateContainerConfigError", "CreateContainerError"):
        said = waiting.get("message", "")
        fault = Fault("container-config", f"{who} cannot be made", "correct that setting or object", said)
        yield missing_object(describe(pod), said) or fault
    if container.get("ready") or (init and ended.get("exitCode") == 0):
        return
    if re.search(_MISMATCH, log):
        yield _version_mismatch(describe(pod), log)
    is_down = "running" not in state
    is_recent = seconds(ended.get("finishedAt")) >= max(since, snapshot.now - _RECENT_S)
    # One crash may be bad luck, but memory that was too little once will be again.
    restarts = container.get("restartCount", 0)
    if ended and ((is_down and restarts) or (is_recent and (restarts > 1 or ended.get("reason") == "OOMKilled"))):
        yield _exit_fault(who, ended, log, init)


def replaced_pod_faults(snapshot: Snapshot, groups: set[str], since: float) -> Iterator[Fault]:
    """With Ray's autoscaler a pod may not restart. KubeRay deletes one that fails, and only its event remains."""
    for group in sorted(groups):
        exits = [found for name, found in replaced_pods(snapshot, since) if name == group]
        # A pod that was killed, as when a spot node is taken back, has not crashed.
        exits = [found for found in exits if found["reason"] == "OOMKilled" or found["exitCode"] not in _KILLED]
        if len(exits) > 1 or any(found["reason"] == "OOMKilled" for found in exits):
            logs = (log for key, log in snapshot.evidence.logs.items() if key.startswith(f"{group}/"))
            yield _exit_fault(
                "the head pod" if group == HEAD_GROUP else f"a pod of the group `{group}`",
                exits[-1],
                "\n".join(logs),
                init=False,
            )


def replaced_pods(snapshot: Snapshot, since: float = 0) -> Iterator[tuple[str, Json]]:
    """The group and the exit of each pod that failed lately."""
    cluster = snapshot.attempt
    for event in snapshot.events_of(cluster, "DeletedHeadPod", "DeletedWorkerPod"):
        said = event["message"]
        if "Pod status: " in said and last_seen_at(event) >= max(since, snapshot.now - _RECENT_S):
            worker = re.search(rf"/{re.escape(name_of(cluster))}-(\S+)-worker-", said)
            ended = re.search(r"ExitCode:(\d+),Signal:\d+,Reason:(\w*),Message:(.*?),StartedAt", said, re.DOTALL)
            code, reason, message = ended.groups() if ended else (None, "", said)
            yield worker[1] if worker else HEAD_GROUP, {"exitCode": code, "reason": reason, "message": message}


def _exit_fault(who: str, ended: Json, log: str, init: bool) -> Fault:
    evidence = f"{log}\n{ended.get('message', '')}"
    if ended.get("reason") == "OOMKilled":
        return Fault("out-of-memory", f"{who} was killed for memory", "raise its `memory`", evidence, 0)
    if re.search(_MISMATCH, log):
        return _version_mismatch(who, log)
    code = "" if ended.get("exitCode") is None else f" with code {ended['exitCode']}"
    if init:
        fault = Fault("init-failed", f"{who} keeps failing{code}", "correct its command or what it needs", evidence, 0)
    else:
        fault = Fault(
            "crash", f"{who} keeps exiting{code}", "correct the image or setting that its log names", evidence, 0
        )
    return _missing_program(who, evidence) or fault


def _missing_program(who: str, evidence: str) -> Fault | None:
    if found := re.search(_MISSING_PROGRAM, evidence):
        help = "install it in the image; KubeRay needs `ray`, `bash`, `wget` and `grep` on a Ray pod's PATH"
        return Fault(
            "missing-program", f"{who} needs `{found[1] or found[2]}`, which the image lacks", help, evidence, 0
        )
    return None


def _version_mismatch(who: str, log: str) -> Fault:
    lines = log[[*re.finditer(_MISMATCH, log)][-1].start() :].splitlines()[:6]
    excerpt = "\n".join(takewhile(lambda line: "elapsed" not in line, lines))
    cause = f"{who} has another version of Ray or Python than the head"
    return Fault("version-mismatch", cause, "build the head's and the workers' images on one base", excerpt, 0)
