"""Reading a stack's settings from Pulumi's configuration."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import pulumi
import yaml
from pulumi.runtime.config import CONFIG, get_config_env, is_config_secret

from rayserve_infra.findings import Finding, Location, Refusal
from rayserve_infra.resources.reporting import refusals_end_the_run
from rayserve_infra.spec.deferred import leaves, map_leaves
from rayserve_infra.spec.parsing import CONFIG_NAMESPACE, config_set_command, parse_stack
from rayserve_infra.spec.stack import StackSpec

_PREFIX = f"{CONFIG_NAMESPACE}:"
_STRUCTURED = ("operator", "pools", "services")


def read_stack_settings() -> StackSpec:
    """The current stack's `rayserve:` settings, with each secret value as a secret `Output`."""
    config = {**get_config_env(), **CONFIG.get()}
    settings: dict[str, Any] = {
        key.removeprefix(_PREFIX): _as_utf8(value) for key, value in config.items() if key.startswith(_PREFIX)
    }
    for key, value in settings.items():
        if key in _STRUCTURED:
            with suppress(ValueError):
                settings[key] = json.loads(value or "null")
        if is_config_secret(_PREFIX + key):
            settings[key] = _with_secrets_marked(key, settings[key])
    with refusals_end_the_run():
        spec = parse_stack(settings)
        _refuse_plain_tokens(spec)
    return spec


def _as_utf8(value: str) -> str:
    """Pulumi passes settings in the environment as UTF-8, and Python decodes that by the locale."""
    with suppress(UnicodeError):
        return os.fsencode(value).decode()
    return value


def _with_secrets_marked(key: str, value: object) -> Any:
    """Pulumi says only that a key holds a secret somewhere. So all is secret that the stack file does not show."""
    shown = {location for location, _ in leaves(_stack_file_config().get(_PREFIX + key, {}))}

    def marked(location: Location, leaf: object) -> object:
        return pulumi.Output.secret(leaf) if isinstance(leaf, str) and location not in shown else leaf

    return map_leaves(value, marked)


class _TextLoader(yaml.SafeLoader):
    """Keeps keys such as `on` and `1` as text, as Pulumi does, and still follows merge keys."""

    yaml_implicit_resolvers = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}  # noqa: RUF012


def _stack_file_config() -> dict[str, Any]:
    for folder in (Path.cwd(), *Path.cwd().parents):
        for project in (folder / "Pulumi.yaml", folder / "Pulumi.yml"):
            if project.is_file():
                stacks = folder / yaml.load(project.read_bytes(), _TextLoader).get("stackConfigDir", "")
                file = stacks / f"Pulumi.{pulumi.get_stack()}{project.suffix}"
                return dict(((file.is_file() and yaml.load(file.read_bytes(), _TextLoader)) or {}).get("config") or {})
    return {}


def _refuse_plain_tokens(spec: StackSpec) -> None:
    locations = [
        ("services", name, "auth", "token") for name, s in spec.services.items() if isinstance(s.auth.token, str)
    ]
    if locations:
        raise Refusal(
            *(
                Finding("plain-secret", at, "is in plain text", f"run: {config_set_command(at, '--secret ')}")
                for at in locations
            )
        )
