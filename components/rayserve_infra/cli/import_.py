"""`rayserve-infra import`."""

import argparse
import sys
from dataclasses import replace

from rayserve_infra.cli.check import as_text
from rayserve_infra.findings import Finding, Refusal, dotted, one_line
from rayserve_infra.importers.lint import lint
from rayserve_infra.importers.marks import SECRET_MARK, STRAY_SECRET_MARK
from rayserve_infra.importers.reading import read_sources
from rayserve_infra.importers.service import import_service
from rayserve_infra.importers.stack_text import stack_settings, stack_text
from rayserve_infra.spec.deferred import leaves
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.parsing import config_set_command


def run(options: argparse.Namespace) -> int:
    file = str(options.path)
    try:
        sources = read_sources(options.path)
        if sources is None:
            raise Refusal(
                Finding(
                    "unreadable-file",
                    (),
                    "is empty, or is a stack file already",
                    "give a RayService, a Serve config or Helm values",
                )
            )
        findings = [finding for source in sources for finding in lint(source, production=False)]
        if any(source.findings for source in sources):
            raise Refusal(*(f for f in findings if f.message in {own.message for s in sources for own in s.findings}))
        services = [import_service(source, options.path.stem) for source in sources]
        if len({service.name for service in services}) < len(services):
            raise Refusal(
                Finding("duplicate-name", (), "has two services of one name", "import each into its own stack")
            )
    except Refusal as refusal:
        raise Refusal(*(replace(finding, file=file) for finding in refusal.findings)) from None
    settings = stack_settings(services, all(source.has_operator for source in sources))
    print(stack_text(settings), end="")
    notes = [f"{service.name}: {note}" for service in services for note in service.notes] + _what_is_next(settings)
    located = sorted((replace(finding, file=file) for finding in findings), key=lambda finding: finding.line or 0)
    print(*(f"note: {one_line(note)}" for note in notes), *as_text(located), sep="\n", file=sys.stderr)
    return 0


def _what_is_next(settings: Json) -> list[str]:
    notes = []
    for at, value in leaves(settings):
        if value == SECRET_MARK:
            notes.append(f"a secret was not copied; run: {config_set_command(at, '--secret ')}")
        elif value == STRAY_SECRET_MARK:
            variable = config_set_command((*at[:2], "env", "YOUR_VARIABLE"), "--secret ")
            instead = (
                "give a `valueFrom.secretKeyRef` in its place"
                if at[-1] == "value"
                else f"have it read from a variable, and run: {variable}"
            )
            notes.append(f"the secret at {dotted(at)} was not copied; {instead}")
        elif isinstance(value, str) and value.startswith("<fill: "):
            notes.append(f"to fill in: {dotted(at)}")
    if not all(service.get("adopt") for service in settings["services"].values()):
        notes.append("to take over a service that is running, give it `adopt: true`")
    return notes
