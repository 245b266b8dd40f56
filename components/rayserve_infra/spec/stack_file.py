"""Finding and reading stack files, as Pulumi does."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rayserve_infra.findings import Finding, Location, Refusal, nearest, warning
from rayserve_infra.spec.deferred import Pending
from rayserve_infra.spec.parsing import CONFIG_NAMESPACE
from rayserve_infra.spec.stack import StackSpec
from rayserve_infra.spec.yaml_file import Document, as_text, only_document, read_bytes

PREFIX = f"{CONFIG_NAMESPACE}:"
_STRUCTURED = ("checks", "operator", "pools", "registry", "services")
_SUFFIXES = (".yaml", ".yml", ".json")


def top_level_value(key: str, value: object) -> Any:
    """Pulumi hands each key over as text, which for a mapping is JSON."""
    if isinstance(value, dict | list | Pending):
        return value
    if key in _STRUCTURED:
        with suppress(ValueError, RecursionError):
            return json.loads(as_text(value) or "null")
    return as_text(value) or None


def _read(path: Path) -> tuple[Document, dict[str, Any]]:
    try:
        document = only_document(read_bytes(path))
        content = document.root.plain()
        is_stack = (
            isinstance(content, dict) and "apiVersion" not in content and isinstance(content.get("config") or {}, dict)
        )
        if content is None or is_stack:
            return document, content or {}
        help = "put the settings under `config:`, each as `rayserve:KEY`"
        raise Refusal(Finding("unreadable-file", (), "is not a stack file", help, line=document.root.line))
    except Refusal as refusal:
        raise Refusal(*(replace(finding, file=str(path)) for finding in refusal.findings)) from None


@dataclass(frozen=True)
class Project:
    file: Path
    content: dict[str, Any]

    @staticmethod
    def around(folder: Path) -> "Project | None":
        for parent in (folder.resolve(), *folder.resolve().parents):
            for file in (parent / f"Pulumi{suffix}" for suffix in _SUFFIXES):
                if file.is_file():
                    return Project(file, _read(file)[1])
        return None

    @property
    def program_folder(self) -> Path:
        """Where Pulumi runs the program, and so where relative paths start."""
        main = self.file.parent / as_text(self.content.get("main"))
        return main if main.is_dir() else self.file.parent

    def stack_files(self) -> dict[str, Path]:
        folder = self.file.parent / as_text(self.content.get("stackConfigDir"))
        files = sorted(folder.glob(f"Pulumi.*{self.file.suffix}"))
        return {stack_name(file): Path(os.path.relpath(file)) for file in files}

    def settings(self) -> dict[str, Any]:
        """Those that hold for every stack that does not give its own."""
        declared = (self.content.get("config") or {}).items()
        return {key: v.get("value", v.get("default")) if isinstance(v, dict) else v for key, v in declared}


def stack_name(file: Path) -> str:
    return file.stem.removeprefix("Pulumi.")


class StackFile:
    def __init__(self, path: Path, project: Project | None) -> None:
        self.path = path
        self._document, self._content = _read(path)
        self._config = (project.settings() if project else {}) | (self._content.get("config") or {})

    def settings(self) -> dict[str, Any]:
        """What the program will get, with a stand-in for each secret."""
        ours = {key.removeprefix(PREFIX): value for key, value in self._config.items() if key.startswith(PREFIX)}
        # An environment of Pulumi ESC may give it.
        elsewhere = {"context": Pending()} if self._content.get("environment") else {}
        return elsewhere | {key: top_level_value(key, _with_stand_ins(value)) for key, value in ours.items()}

    def locate(self, findings: Iterable[Finding]) -> list[Finding]:
        """With their lines, and in their order."""

        def located(finding: Finding) -> Finding:
            key, *rest = finding.location or ("",)
            line = finding.line or self._document.root.line_of(("config", f"{PREFIX}{key}", *rest))
            return replace(finding, file=str(self.path), line=line)

        return sorted(map(located, findings), key=lambda finding: finding.line or 0)

    def findings(self) -> Iterator[Finding]:
        """The mistakes that show only in the file's text."""
        for at, becomes in self._document.altered.items():
            if at[0:1] == ("config",) and len(at) > 1 and str(at[1]).startswith(PREFIX):
                location = (str(at[1]).removeprefix(PREFIX), *at[2:])
                yield Finding("unquoted-text", location, f"Pulumi would pass this on as {becomes}", "put it in quotes")
        strays: list[Location] = [(key,) for key in self._content if key.startswith(PREFIX)]
        for key in self._content.get("config") or {}:
            namespace, _, name = key.rpartition(":")
            is_near = not namespace or nearest(namespace, [CONFIG_NAMESPACE])
            if (
                name in StackSpec.model_fields
                and is_near
                and namespace != CONFIG_NAMESPACE
                and PREFIX + name not in self._config
            ):
                strays.append(("config", key))
        for at in strays:
            help = f"write it as `{PREFIX}{str(at[-1]).rpartition(':')[2]}`, indented under `config:`"
            found = warning("unread-key", (), f"`{at[-1]}` is not read here", help)
            yield replace(found, line=self._document.root.line_of(at))


def _with_stand_ins(value: Any) -> Any:
    if isinstance(value, dict):
        is_secret = value.keys() == {"secure"} and isinstance(value["secure"], str)
        return Pending("<secret>", secret=True) if is_secret else {k: _with_stand_ins(v) for k, v in value.items()}
    return [_with_stand_ins(item) for item in value] if isinstance(value, list) else value
