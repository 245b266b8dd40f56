"""`rayserve-infra check`."""

import argparse
import atexit
import gc
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rayserve_infra.checks.files import review_file, stack_files
from rayserve_infra.findings import Finding, Refusal, count, dotted, has_errors, one_line
from rayserve_infra.spec.service import defaults_for_stack


def run(options: argparse.Namespace) -> int:
    # Or Python would spend a fifth of the run collecting garbage as it exits.
    atexit.register(gc.freeze)
    findings: list[Finding] = []
    files: dict[Path, None] = {}
    for path in options.paths or [Path()]:
        try:
            files |= dict.fromkeys(stack_files(path))
        except Refusal as refusal:
            findings += refusal.findings
    for file in files:
        try:
            findings += _findings_in(file)
        except Refusal as refusal:
            findings += refusal.findings
    findings = [replace(f, severity="error") if options.strict else f for f in dict.fromkeys(findings)]
    if options.format == "json":
        print(json.dumps({"findings": [_as_json(finding) for finding in findings]}, indent=2))
    else:
        print(
            *(map(_as_annotation, findings) if options.format == "github" else as_text(findings)),
            sep="\n",
            end="\n" * bool(findings),
        )
    if options.format == "text":
        errors = sum(finding.severity == "error" for finding in findings)
        print(f"{count(errors, 'error')} and {count(len(findings) - errors, 'warning')} in {count(len(files), 'file')}")
    return 2 if any(finding.rule == "unreadable-file" for finding in findings) else int(has_errors(findings))


def _findings_in(path: Path) -> list[Finding]:
    if path.name.startswith("Pulumi."):
        return review_file(path).findings
    # Slow to import, and a stack file needs neither.
    from rayserve_infra.importers.lint import lint
    from rayserve_infra.importers.reading import read_sources

    try:
        sources = read_sources(path)
    except Refusal as refusal:
        return [replace(finding, file=str(path)) for finding in refusal.findings]
    if sources is None:
        return review_file(path).findings
    production = bool(defaults_for_stack(path.stem).production)
    findings = (replace(finding, file=str(path)) for source in sources for finding in lint(source, production))
    return sorted(findings, key=lambda finding: finding.line or 0)


def as_text(findings: Sequence[Finding]) -> Iterator[str]:
    return (f"{finding.severity}: {finding}" for finding in findings)


def _as_json(finding: Finding) -> dict[str, object]:
    return {
        "severity": finding.severity,
        "rule": finding.rule,
        "file": finding.file,
        "line": finding.line,
        "path": dotted(finding.location),
        "message": finding.message,
        "help": finding.help,
    }


def _as_annotation(finding: Finding) -> str:
    """A workflow command of GitHub Actions, with the escapes that keep users' text from being one too."""

    def escaped(text: str, signs: str) -> str:
        return "".join(f"%{ord(sign):02X}" if sign in signs else sign for sign in text)

    properties = {"file": finding.file, "line": finding.line, "title": finding.rule}
    listed = ",".join(f"{key}={escaped(one_line(str(value)), '%:,')}" for key, value in properties.items() if value)
    text = escaped(str(replace(finding, file=None, line=None)), "%\r\n")
    return f"::{finding.severity} {listed}::{text}"
