"""`rayserve-infra comment`: a pull request's comment, from what `pulumi preview --json` printed.

It takes names and our own messages, and never a resource's values or another program's output.
"""

import argparse
import json
import re
from collections.abc import Iterator
from pathlib import Path

from rayserve_infra.findings import Finding, Refusal, one_line
from rayserve_infra.spec.model import Json

MARKER = "<!-- rayserve-infra -->"
_MOST_CHARACTERS = 60_000  # GitHub takes 65,536.
_SIGNS = {"create": "+", "import": "+", "update": "!", "replace": "!", "delete": "-"}
_FINDING = r"^(?:error: |warning: )?(.+ \[[a-z-]+\]\n(?:  .*\n)*?  help: .*)"


def run(options: argparse.Namespace) -> int:
    room = _MOST_CHARACTERS // len(options.previews)
    sections = [section for path in options.previews for section in _sections(path.stem, _read(path), room)]
    commit = re.sub(r"[^0-9a-f]", "", options.commit)[:40]
    print(MARKER, *sections, *[f"As of {commit}."] * bool(commit), sep="\n\n")
    return 0


def _read(path: Path) -> Json | None:
    """None if Pulumi stopped before it could print a preview."""
    try:
        preview = json.loads(path.read_bytes())
    except OSError as error:
        help = "give a file that `pulumi preview --json` wrote"
        raise Refusal(
            Finding("unreadable-file", (), f"cannot be read: {error.strerror}", help, file=str(path))
        ) from None
    except ValueError:
        return None
    return preview if isinstance(preview, dict) and preview.keys() & {"steps", "diagnostics", "changeSummary"} else None


def _sections(stack: str, preview: Json | None, room: int) -> Iterator[str]:
    diagnostics = [_plain(entry) for entry in (preview or {}).get("diagnostics") or []]
    steps = [step for step in (preview or {}).get("steps") or [] if step.get("op") in _SIGNS and "urn" in step]
    has_failed = preview is None or any(severity == "error" for severity, _, _ in diagnostics)
    counts = [f"{n} to {op}" for op in _SIGNS if (n := sum(step["op"] == op for step in steps))]
    title = "the preview failed" if has_failed else ", ".join(counts) or "no changes"
    yield f"### `{re.sub(r'[^A-Za-z0-9_.-]', '_', stack)}`: {title}"
    lines = list(dict.fromkeys(line for entry in diagnostics for line in _ours(*entry)))
    if has_failed and not any(line.startswith("error") for line in lines):
        lines.append("error: not one of the checks; the job's log has it")
    if lines:
        yield _fenced("text", lines, room // 2)
    if steps:
        names = [one_line(f"{_SIGNS[step['op']]} {step['op']} {_name(step['urn'])}") for step in steps]
        yield f"<details><summary>Resources</summary>\n\n{_fenced('diff', names, room // 2)}\n\n</details>"


def _plain(diagnostic: Json) -> tuple[str, str, str]:
    text = re.sub(r"<\{%.*?%\}>|\x1b\[[\d;]*m", "", diagnostic.get("message", ""))
    return diagnostic.get("severity", ""), diagnostic.get("urn", ""), text.strip()


def _ours(severity: str, urn: str, text: str) -> list[str]:
    findings = re.findall(_FINDING, text, re.MULTILINE) if severity in ("error", "warning") else []
    if findings or "rayserve-infra:index:" not in _type(urn) or severity not in ("info", "warning"):
        return [f"{severity}: {finding}" for finding in findings]
    return [f"{'warning: ' * (severity == 'warning')}{urn.rpartition('::')[2]}: {text}"]


def _type(urn: str) -> str:
    return "".join(urn.split("::")[2:3]).rpartition("$")[2]


def _name(urn: str) -> str:
    return f"{_type(urn)} {urn.split('::', 3)[-1]}"


def _fenced(language: str, lines: list[str], room: int) -> str:
    """Inside a fence, text can mention nobody and link to nothing."""
    text = "\n".join(lines)
    if len(text) > room:
        text = text[:room].rpartition("\n")[0] + "\n... and more"
    fence = "`" * max(3, *(len(ticks) + 1 for ticks in re.findall("`*", text)))
    return f"{fence}{language}\n{text}\n{fence}"
