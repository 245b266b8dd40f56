"""Watching a rollout until it serves, fails or runs out of time."""

import asyncio
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.kube.api import Api, ApiError
from rayserve_infra.kube.request import Request
from rayserve_infra.rollout.aftermath import aftermath
from rayserve_infra.rollout.faults.applications import application_faults
from rayserve_infra.rollout.faults.operator import config_rejected
from rayserve_infra.rollout.investigate import investigate
from rayserve_infra.rollout.masking import masked, masked_fault, pod_secrets
from rayserve_infra.rollout.objects import holds
from rayserve_infra.rollout.observe import observe, ray_headers
from rayserve_infra.rollout.obstacles import SETTLE_S, Fault, Repair
from rayserve_infra.rollout.progress import SWITCHING
from rayserve_infra.rollout.repairs import repairs
from rayserve_infra.rollout.snapshot import Goal, Snapshot
from rayserve_infra.rollout.verdict import Verdict, judge

POLL_S = 1.0
# A switch of traffic is the last step and a short one, so it is watched closely.
_SWITCH_POLL_S, _SWITCH_WATCH_S = 0.25, 6
_LOOKS_PER_EVIDENCE = 3
_OUTAGE_S = 600
_REFUSED = (400, 403, 422)
_APPLY_S = 30
_NO_WAY_IN_S = 15


class OutOfTime(Refusal):
    def __init__(self, finding: Finding, step: str, suspect: Finding | None) -> None:
        super().__init__(finding)
        self.step, self.suspect = step, suspect


@dataclass
class Watch:
    """One attempt at a goal. It holds all that needs a memory: how long things have lasted, and what was tried."""

    api: Api
    goal: Goal
    progress: Callable[[str], None]
    announce: Callable[[str], None] | None
    """Is told of each write to the cluster. With None, there are none."""
    secrets: Sequence[str] = field(default=(), repr=False)
    snapshot: Snapshot = field(default_factory=lambda: Snapshot(0, {}))
    _since: dict[Hashable, float] = field(default_factory=dict)
    _inherited: list[Fault] = field(default_factory=list)
    _has_answered: bool = False
    _shut_out_at: float | None = None
    _switch: tuple[float | None, float] = (None, 0)
    """The last `switched_at`, and when it was first seen."""
    _evidence_lasts: int = 0
    """For this many more looks, if the objects stay as they are."""
    _tried: dict[str, Fault | None] = field(default_factory=dict)

    async def until_serving(self, timeout_s: float) -> None:
        """Raises a refusal that says why the service does not answer."""
        deadline, reported = time.monotonic() + timeout_s, None
        while True:
            verdict = await self._look()
            unrepaired = self._unrepaired(verdict.repairs)
            has_written = await self._repair(verdict.repairs) or await self._retry(verdict.faults)
            if verdict.waiting_for is None and not has_written:
                return
            step = self._masked(verdict.waiting_for or "the edit to take effect")
            faults = [*verdict.faults, *unrepaired]
            switching = [SWITCHING] * step.startswith(SWITCHING)
            self._keep_time([*(repair.action for repair in verdict.repairs), *(f.kind for f in faults), *switching])
            for fault in faults:
                if self._lasted(fault.kind) >= fault.patience_s and not has_written:
                    raise Refusal(await self._finding(fault))
            # A fault that is about to count says more than a timeout.
            grace_s = 2 * SETTLE_S * any(fault.patience_s <= SETTLE_S for fault in faults)
            if time.monotonic() >= deadline + grace_s:
                raise await self._out_of_time(timeout_s, step, faults)
            step += "".join(
                f" ({self._masked(f.cause)}; that may pass)"
                for f in faults[:1]
                if f.evidence and self._lasted(f.kind) > SETTLE_S
            )
            if step != reported:
                self.progress(f"waiting for {step}")
                reported = step
            await self.api.pause(_SWITCH_POLL_S if switching and self._lasted(SWITCHING) < _SWITCH_WATCH_S else POLL_S)

    async def apply_without_waiting(self) -> None:
        """Stays only for a write that meets a conflict, and for KubeRay to accept an edit that `recreate` follows."""
        deadline = time.monotonic() + _APPLY_S
        while True:
            snapshot = self.snapshot = await observe(self.api, self.goal)
            due = [repair for repair in repairs(self.goal, snapshot, at_once=True) if not repair.after_s]
            await self._repair(due)
            for fault in self._tried.values():
                if fault and not fault.patience_s:
                    raise Refusal(await self._finding(fault))
            left = [repair.action for repair in due if repair.action not in self._tried]
            may_recreate = self.goal.recreate and snapshot.service and not snapshot.spec.get("suspend")
            if may_recreate and snapshot.active and not snapshot.attempt:
                left.append("stopping the old cluster, since KubeRay has not accepted the edit")
            if not left:
                return
            if time.monotonic() >= deadline:
                raise Refusal(Finding("edit-ignored", (), f"gave up {left[0]}", f"see `{self._diagnose_command}`"))
            await self.api.pause(POLL_S)

    @property
    def _diagnose_command(self) -> str:
        return f"rayserve-infra diagnose {self.goal.name} -n {self.goal.namespace}"

    async def _look(self) -> Verdict:
        try:
            snapshot = self._with_switch_timed(self._blind_if_shut_out(await observe(self.api, self.goal)))
            if judge(self.goal, snapshot).waiting_for:
                snapshot = await self._investigate(snapshot)
        except Refusal as refusal:
            self._evidence_lasts = 0
            [finding] = refusal.findings
            patience = SETTLE_S if isinstance(refusal, ApiError) and refusal.status == 403 else _OUTAGE_S
            fault = Fault("cluster-access", finding.message, finding.help, patience_s=patience)
            return Verdict(f"the API server: {finding.message}", [], [fault])
        is_first, self.snapshot = not self.snapshot.now, snapshot
        if is_first and self.announce:
            self.goal = replace(self.goal, since=snapshot.now)
        verdict = judge(self.goal, snapshot)
        if is_first and snapshot.service and snapshot.attempt:
            self._inherited = [*verdict.faults, *application_faults(self.goal, snapshot)]
        if verdict.faults or not verdict.waiting_for:  # A fault must not outlast its cause.
            self._evidence_lasts = 0
        return verdict

    async def _investigate(self, snapshot: Snapshot) -> Snapshot:
        last = self.snapshot
        is_same = (snapshot.service, snapshot.clusters, snapshot.pods) == (last.service, last.clusters, last.pods)
        anew = not (is_same and self._evidence_lasts)
        self._evidence_lasts = (_LOOKS_PER_EVIDENCE if anew else self._evidence_lasts) - 1
        return await investigate(self.api, self.goal, snapshot, last.evidence, anew)

    def _with_switch_timed(self, snapshot: Snapshot) -> Snapshot:
        if snapshot.switched_at is None or snapshot.switched_at != self._switch[0]:
            self._switch = (snapshot.switched_at, time.monotonic())
        return replace(snapshot, switch_seen_s=time.monotonic() - self._switch[1])

    def _blind_if_shut_out(self, snapshot: Snapshot) -> Snapshot:
        """One slow reply proves nothing, and a Ray that has answered before is not behind a firewall."""
        if snapshot.serve is not None:
            self._has_answered = True
        is_shut_out = snapshot.no_way_in and holds(snapshot.newest, "HeadPodReady")
        if not is_shut_out or (self._has_answered and snapshot.serve is None):
            self._shut_out_at = None
            return snapshot
        self._shut_out_at = self._shut_out_at or time.monotonic()
        return replace(snapshot, blind=time.monotonic() - self._shut_out_at >= _NO_WAY_IN_S)

    def _keep_time(self, present: Iterable[Hashable]) -> None:
        self._since = {key: self._since.get(key, time.monotonic()) for key in present}

    def _lasted(self, key: Hashable) -> float:
        return time.monotonic() - self._since[key] if key in self._since else 0

    async def _retry(self, faults: list[Fault]) -> bool:
        """A fault that was there from the start is an earlier attempt's, and its cause may have been mended since."""
        stale = [fault for fault in faults if fault in self._inherited and fault.retry and fault.patience_s <= SETTLE_S]
        if self.announce is None or not stale:
            return False
        self._inherited = [fault for fault in self._inherited if fault not in stale]
        for fault in stale:
            with suppress(Refusal):
                await self._send(fault.retry)
                self.announce(self._masked(f"trying again what failed before: {fault.cause}"))
        return True

    def _unrepaired(self, due: list[Repair]) -> list[Fault]:
        if self.announce:
            return [fault for repair in due if (fault := self._tried.get(repair.action))]
        # These must not count before a fault that explains them, such as Ray's refusal of the config.
        faults = filter(None, (repair.otherwise for repair in due))
        return [replace(fault, patience_s=max(fault.patience_s, SETTLE_S)) for fault in faults]

    async def _repair(self, due: list[Repair]) -> bool:
        """Tries each once. Returns whether there was any to try."""
        untried = [r for r in due if r.action not in self._tried and self._lasted(r.action) >= r.after_s]
        if self.announce is None:
            return False
        for repair in untried:
            try:
                await self._send(repair.requests)
                (self.announce if repair.is_news else self.progress)(repair.action)
                self._tried[repair.action] = repair.otherwise
            except Refusal as error:
                if isinstance(error, ApiError) and error.status in _REFUSED:
                    fault = self._tried[repair.action] = _refused(repair, error)
                    if fault is None:
                        self.announce(f"going on without {repair.action} ({error.cause})")
        return bool(untried)

    async def _send(self, requests: Sequence[Request]) -> None:
        for index, request in enumerate(requests):
            await asyncio.sleep(POLL_S if index else 0)  # Ray acts only on the config that its loop finds.
            await self.api.send(request, ray_headers(self.goal.token) if "/proxy/" in request.path else None)

    async def _out_of_time(self, timeout_s: float, step: str, faults: list[Fault]) -> OutOfTime:
        cause = f"gave up after {timeout_s:g} s of waiting for {step}"
        if faults:
            suspect = await self._finding(faults[0])
            return OutOfTime(replace(suspect, rule="timeout", message=f"{cause}: {suspect.message}"), step, suspect)
        said = [found.get("message", "") for *_, found in self.snapshot.deployments()] if self.snapshot.service else []
        help = f"if that is only slow, raise `wait.timeout_s`; `{self._diagnose_command}` looks again"
        return OutOfTime(
            await self._finding(Fault("timeout", cause, help, "\n".join([self.snapshot.ray_error, *said]))), step, None
        )

    @property
    def _hidden(self) -> list[str]:
        return [*self.secrets, self.goal.token or ""]

    def _masked(self, text: str) -> str:
        return masked(text, self._hidden)

    async def _finding(self, fault: Fault) -> Finding:
        notes: list[str] = []
        if fault.rule != "cluster-access":
            with suppress(Refusal):
                self.secrets = [*self.secrets, *await pod_secrets(self.api, self.goal, self.snapshot)]
            notes = await aftermath(self.api, self.goal, self.snapshot)
        return masked_fault(fault, self._hidden).finding(notes)


def _refused(repair: Repair, error: ApiError) -> Fault | None:
    if error.status == 400 and repair.requests[0].method == "PUT":
        return replace(config_rejected(error.cause), patience_s=0)
    return repair.otherwise and replace(repair.otherwise, evidence=error.message, patience_s=0)
