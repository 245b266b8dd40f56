"""Reading a stack's settings from Pulumi's configuration."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pulumi
from pulumi.runtime.config import CONFIG, get_config_env, is_config_secret

from rayserve_infra.checks.review import review_settings
from rayserve_infra.checks.rules import judged
from rayserve_infra.checks.secrets import check_plain_tokens
from rayserve_infra.findings import Finding, Location, Refusal, has_errors, refuse_errors
from rayserve_infra.resources.reporting import refusals_end_the_run, warn
from rayserve_infra.spec.deferred import Pending, leaves, map_leaves
from rayserve_infra.spec.salvage import salvage_stack
from rayserve_infra.spec.service import defaults_for_stack
from rayserve_infra.spec.stack import StackSpec
from rayserve_infra.spec.stack_file import PREFIX, Project, StackFile, top_level_value

_read: list[tuple[StackSpec, StackFile]] = []


def read_stack_settings() -> StackSpec:
    """The current stack's `rayserve:` settings, with each secret value as a secret `Output`."""
    with refusals_end_the_run():
        file = _stack_file()
        settings = _settings(file)
        salvage, in_text = salvage_stack(settings), list(file.findings()) if file else []
        spec = salvage.spec
        if spec is None or has_errors([*salvage.findings, *in_text, *check_plain_tokens(spec)]):
            findings = [*in_text, *review_settings(settings, defaults_for_stack(pulumi.get_stack())).findings]
            raise Refusal(*(file.locate(findings) if file else findings))
        if file:
            _read.append((spec, file))
            warn(refuse_errors(file.locate(judged(in_text, spec.checks))))
    return spec


def with_lines(spec: StackSpec, findings: Iterable[Finding]) -> list[Finding]:
    """For a spec that was read from the stack file."""
    file = next((file for read, file in _read if read is spec), None)
    return file.locate(findings) if file else list(findings)


def _stack_file() -> StackFile | None:
    project = Project.around(Path.cwd())
    path = project.stack_files().get(pulumi.get_stack()) if project else None
    return StackFile(path, project) if path else None


def _settings(file: StackFile | None) -> dict[str, Any]:
    config = {**get_config_env(), **CONFIG.get()}
    ours = {key.removeprefix(PREFIX): _as_utf8(value) for key, value in config.items() if key.startswith(PREFIX)}
    # Pulumi says only that a key holds a secret somewhere. So all is secret there that the stack file does not show.
    shown = {at for at, value in leaves(file.settings() if file else {}) if not isinstance(value, Pending)}

    def marked(at: Location, leaf: object) -> object:
        is_secret = isinstance(leaf, str) and at not in shown and is_config_secret(f"{PREFIX}{at[0]}")
        return pulumi.Output.secret(leaf) if is_secret else leaf

    return dict(map_leaves({key: top_level_value(key, value) for key, value in ours.items()}, marked))


def _as_utf8(value: str) -> str:
    """Pulumi passes settings in the environment as UTF-8, and Python decodes that by the locale."""
    with suppress(UnicodeError):
        return os.fsencode(value).decode()
    return value
