"""Showing findings through Pulumi."""

from collections.abc import Iterator
from contextlib import contextmanager

import pulumi

from rayserve_infra.findings import Refusal


@contextmanager
def refusals_end_the_run(*location: str | int) -> Iterator[None]:
    """Pulumi prints a `RunError` without a traceback."""
    try:
        yield
    except Refusal as refusal:
        raise pulumi.RunError("\n".join(str(finding.under(*location)) for finding in refusal.findings)) from None
