"""Showing findings through Pulumi."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pulumi

from rayserve_infra.findings import Finding, Refusal


def warn(findings: Iterable[Finding], about: pulumi.Resource | None = None) -> None:
    for finding in findings:
        pulumi.log.warn(str(finding), about)


@contextmanager
def refusals_end_the_step() -> Iterator[None]:
    """For a dynamic provider, whose error Pulumi prints with its traceback. Its process serves nothing else."""
    try:
        yield
    except Refusal as refusal:
        sys.tracebacklimit = 0
        raise refusal from None


@contextmanager
def refusals_end_the_run(*location: str | int) -> Iterator[None]:
    """Pulumi prints a `RunError` without a traceback."""
    try:
        yield
    except Refusal as refusal:
        findings = [finding.under(*location) for finding in refusal.findings]
        warn(finding for finding in findings if finding.severity == "warning")
        raise pulumi.RunError("\n".join(str(finding) for finding in findings if finding.severity == "error")) from None
