"""One service, as someone else's file declares it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rayserve_infra.findings import Finding, Location, Refusal
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.yaml_file import Node, only_document

Place = tuple[Location, int]
"""A path in the file, and its line."""


@dataclass
class Source:
    manifest: Json | None
    """The RayService, less its Serve config. None for a Serve config by itself."""
    config: Json | None
    place_of: Callable[[Location], Place]
    """For a location in the manifest or in the config."""
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """What keeps it from being imported."""
    mistakes: list[Finding] = field(default_factory=list)
    """Those that show only in the parts of the file that are not kept."""
    is_running: bool = False
    has_operator: bool = True
    has_own_services: bool = False


@dataclass(frozen=True)
class Embedded:
    """YAML in a string of a YAML file."""

    holder: Node
    root: Node
    letters: dict[Location, str] = field(default_factory=dict)

    @staticmethod
    def read(holder: Node, at: Location) -> "Embedded":
        try:
            document = only_document(holder.value.encode(), for_kubernetes=True)
            return Embedded(holder, document.root, document.altered)
        except Refusal as refusal:
            [found] = refusal.findings
            line = Embedded(holder, Node(None, found.line or 1)).line_of(())
            raise Refusal(Finding("invalid-field", at, found.message, found.help, line=line)) from None

    def line_of(self, at: Location) -> int:
        return self.holder.text_line + self.root.line_of(at) - 1 if self.holder.text_line else self.holder.line


def mapping(value: Any, *path: str) -> Json:
    """The mapping at a path, or an empty one where the file has anything else."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def without_nulls(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: without_nulls(value) for key, value in data.items() if value is not None}
    return [without_nulls(item) for item in data] if isinstance(data, list) else data


def version_in(text: object) -> str | None:
    """Of Ray 2 or later, at the start of a tag."""
    found = re.match(r"[2-9]\.\d{1,3}\.\d{1,3}(?!\d)", text, re.ASCII) if isinstance(text, str) else None
    return found[0] if found else None
