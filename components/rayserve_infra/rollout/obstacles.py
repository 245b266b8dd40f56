"""What stands between a snapshot and the goal."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from rayserve_infra.findings import Finding
from rayserve_infra.kube.request import Request

SETTLE_S = 6.0
_EVIDENCE_LINES = 15
_LINE_LENGTH = 600


def patience(limit_s: float, lasted_s: float) -> float:
    """For a fault that may pass within `limit_s`, and whose age the cluster tells."""
    return limit_s if lasted_s < limit_s else SETTLE_S


@dataclass(frozen=True)
class Fault:
    rule: str
    cause: str
    help: str
    evidence: str = ""
    patience_s: float = SETTLE_S
    """How long it must last to count. Longer for one that may still heal."""
    retry: Sequence[Request] = ()
    """Makes the cluster try again at once, for a fault that an earlier attempt left behind."""

    @property
    def kind(self) -> tuple[str, float]:
        """What its time is kept by. The time that a fault had while it could heal does not count once it cannot."""
        return self.rule, self.patience_s

    def finding(self, notes: Sequence[str] = ()) -> Finding:
        plain = re.sub(r"\x1b\[[\d;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]", "", self.evidence)
        lines = [line[:_LINE_LENGTH] for line in plain.splitlines() if line.strip(" ^~")][-_EVIDENCE_LINES:]
        quoted = textwrap.indent("\n".join(lines), "| ").splitlines()
        return Finding(self.rule, (), self.cause, self.help, notes=(*quoted, *notes))


@dataclass(frozen=True)
class Repair:
    """A step that KubeRay will not take by itself."""

    action: str
    requests: Sequence[Request]
    otherwise: Fault | None = None
    """What is wrong while it is not done. Left out, the rollout can go on without it."""
    after_s: float = 0
    is_news: bool = True
    """Whether the user is told."""
