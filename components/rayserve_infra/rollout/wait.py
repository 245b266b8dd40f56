"""Watching a rollout until it serves, fails or runs out of time."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.kube.api import ApiError
from rayserve_infra.rollout.snapshot import Goal, Snapshot
from rayserve_infra.rollout.verdict import Obstacle, Waiting, judge

POLL_S = 1.0
# A fault must last this long to count, since the previous attempt's fault lingers until the operator acts.
SETTLE_S = 10.0
_SHORTEST_SECRET = 4  # Masking a lone brace or digit would garble the evidence.


async def wait_until_serving(
    goal: Goal,
    observe: Callable[[], Awaitable[Snapshot]],
    timeout_s: float,
    report: Callable[[str], None],
    secrets: Iterable[str] = (),
) -> Snapshot:
    """Raises a refusal that says why the service does not answer. `secrets` are masked in all that it says."""
    # Line by line, and as `repr` spells them: a traceback seldom quotes a secret whole and as it is.
    lines = {line.strip() for secret in (*secrets, goal.token or "") for line in secret.splitlines()}
    forms = {form for line in lines for form in (line, repr(line)[1:-1], repr(line.encode())[2:-1])}
    hidden = sorted((form for form in forms if len(form) >= _SHORTEST_SECRET), key=len, reverse=True)

    def masked(text: str) -> str:
        for secret in hidden:
            text = text.replace(secret, "[secret]")
        return text

    deadline = time.monotonic() + timeout_s
    fault_rule, fault_since, reported = "", 0.0, ""
    while True:
        obstacle: Obstacle | None
        try:
            snapshot = await observe()
            obstacle = judge(goal, snapshot)
            if obstacle is None:
                return snapshot
        except ApiError as error:
            obstacle = Waiting(f"the API server: {error.message}")
            if error.status == 403:
                obstacle = error.findings[0]
        now = time.monotonic()
        if isinstance(obstacle, Finding):
            if obstacle.rule != fault_rule:
                fault_rule, fault_since = obstacle.rule, now
            if now - fault_since >= SETTLE_S or now >= deadline:
                raise Refusal(replace(obstacle, message=masked(obstacle.message)))
        else:
            fault_rule, reason = "", masked(obstacle.reason)
            if now >= deadline:
                message = f"gave up after {timeout_s:g} s of waiting for {reason}"
                help = f"see `kubectl describe rayservice {goal.name} -n {goal.namespace}`, or raise wait.timeout_s"
                raise Refusal(Finding("timeout", (), message, help))
            if reason != reported:
                report(f"waiting for {reason}")
                reported = reason
        await asyncio.sleep(POLL_S)
