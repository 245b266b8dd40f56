"""How the library says what is wrong."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self

Location = tuple[str | int, ...]
Severity = Literal["error", "warning"]


def dotted(location: Location) -> str:
    """The path as `pulumi config set --path` reads it."""
    parts = (f"[{p}]" if isinstance(p, int) else f'["{p}"]' if "." in p else f".{p}" for p in location)
    return "".join(parts).removeprefix(".")


def count(number: float, noun: str) -> str:
    return f"{number:,.10g} {noun}{'' if number == 1 else 's'}"


def nearest(word: object, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    """The known word that was probably meant, also across `camelCase` and `snake_case`."""

    def bare(text: str) -> str:
        return text[:100].lower().replace("_", "").replace("-", "")

    by_bare = {bare(name): name for name in sorted(known)}
    return next((by_bare[match] for match in difflib.get_close_matches(bare(str(word)), by_bare, 1, cutoff)), None)


def one_line(text: str) -> str:
    """Users' text can then forge no line of a log, and move no cursor."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@dataclass(frozen=True)
class Finding:
    rule: str
    location: Location
    message: str
    help: str
    severity: Severity = "error"
    notes: tuple[str, ...] = ()
    """Lines of evidence and context."""
    file: str | None = None
    line: int | None = None

    def under(self, *parent: str | int) -> Self:
        return replace(self, location=(*parent, *self.location))

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        where = "".join(f"{part}: " for part in (place, dotted(self.location)) if part)
        lines = [one_line(f"{where}{self.message} [{self.rule}]"), *self.notes, one_line(f"help: {self.help}")]
        return "\n  ".join(lines)


def warning(rule: str, location: Location, message: str, help: str) -> Finding:
    return Finding(rule, location, message, help, "warning")


class Refusal(Exception):
    """One or more errors, each with its fix, and the warnings that came with them."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__("\n".join(map(str, findings)))
        self.findings = findings


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def refuse_errors(findings: Iterable[Finding]) -> list[Finding]:
    """Raises all findings at once if any is an error. Else returns them."""
    found = list(findings)
    if has_errors(found):
        raise Refusal(*found)
    return found
