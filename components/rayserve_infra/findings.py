"""How the library says what is wrong."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self

Location = tuple[str | int, ...]


def dotted(location: Location) -> str:
    """The path as `pulumi config set --path` reads it."""
    parts = (f"[{p}]" if isinstance(p, int) else f'["{p}"]' if "." in p else f".{p}" for p in location)
    return "".join(parts).removeprefix(".")


@dataclass(frozen=True)
class Finding:
    rule: str
    location: Location
    message: str
    help: str
    severity: Literal["error", "warning"] = "error"
    notes: tuple[str, ...] = ()
    """Lines of evidence and context."""

    def under(self, *parent: str | int) -> Self:
        return replace(self, location=(*parent, *self.location))

    def __str__(self) -> str:
        where = f"{dotted(self.location)}: " if self.location else ""
        return "\n  ".join([f"{where}{self.message} [{self.rule}]", *self.notes, f"help: {self.help}"])


class Refusal(Exception):
    """One or more errors, each with its fix."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__("\n".join(map(str, findings)))
        self.findings = findings


def refuse_errors(findings: Iterable[Finding]) -> list[Finding]:
    """Raises all errors at once. Returns the warnings if there are none."""
    found = list(findings)
    if errors := [finding for finding in found if finding.severity == "error"]:
        raise Refusal(*errors)
    return found
