"""The wait's verdict on any RayService, without changing it."""

from dataclasses import replace
from typing import Literal
from urllib.parse import quote

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.kube.api import Api, connect
from rayserve_infra.kube.credentials import Credentials
from rayserve_infra.rollout.objects import name_of
from rayserve_infra.rollout.obstacles import SETTLE_S
from rayserve_infra.rollout.snapshot import Goal
from rayserve_infra.rollout.wait import OutOfTime, Watch

State = Literal["well", "faulty", "under way"]


async def diagnose(credentials: Credentials, name: str, namespace: str) -> tuple[State, str]:
    """Raises a refusal if the RayService cannot be read."""
    goal = Goal(quote(name, safe=""), quote(namespace, safe=""))
    async with connect(credentials) as api:
        await _require(api, goal)
        watch = Watch(api, goal, progress=lambda _: None, announce=None)
        try:
            await watch.until_serving(timeout_s=SETTLE_S)
        except OutOfTime as unfinished:
            if unfinished.suspect is None:
                return "under way", "\n  ".join(
                    [f"no fault shows; it waits for {unfinished.step}", *unfinished.findings[0].notes]
                )
            return "under way", str(
                replace(unfinished.suspect, message=f"{unfinished.suspect.message}; that may yet heal")
            )
        except Refusal as refusal:
            if refusal.findings[0].rule == "cluster-access":
                raise
            return "faulty", str(refusal)
    snapshot = watch.snapshot
    if snapshot.spec.get("suspend"):
        return "well", "suspended"
    basis = f", by its status, as Ray cannot be asked ({snapshot.ray_error})" if snapshot.blind else ""
    return "well", f"serving {', '.join(snapshot.applications)} from the Ray cluster {name_of(snapshot.active)}{basis}"


async def _require(api: Api, goal: Goal) -> None:
    if not goal.name or await api.get(goal.ray(f"rayservices/{goal.name}")) is None:
        names = ", ".join(map(name_of, await api.items(goal.ray("rayservices"))))
        help = f"pick one of: {names}" if names else "check `--namespace` and `--context`"
        raise Refusal(
            Finding("no-service", (), f"the namespace {goal.namespace} has no RayService `{goal.name}`", help)
        )
