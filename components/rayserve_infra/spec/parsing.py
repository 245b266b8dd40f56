"""From plain settings to a model, with every mistake as a finding."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from rayserve_infra.findings import Finding, Location, Refusal, dotted, nearest
from rayserve_infra.spec.deferred import is_deferred, leaves
from rayserve_infra.spec.model import QUOTE_IT, Model
from rayserve_infra.spec.pools import POOL_KINDS
from rayserve_infra.spec.suggestions import suggest_setting

CONFIG_NAMESPACE = "rayserve"
A_SECRET = "a secret"
_UNFILLED = re.compile(r"<fill: (.*)>", re.DOTALL)
_Model = TypeVar("_Model", bound=Model)


def parse(model: type[_Model], settings: Mapping[str, object], *location: str | int) -> _Model:
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        findings = [_finding(model, settings, details).under(*location) for details in error.errors()]
    raise Refusal(*dict.fromkeys(findings))


def config_set_command(location: Location, flags: str = "") -> str:
    return f"pulumi config set {flags}--path {shlex.quote(f'{CONFIG_NAMESPACE}:{dotted(location)}')}"


def unfilled(settings: dict[str, Any]) -> Iterator[Finding]:
    for location, value in leaves(settings):
        if isinstance(value, str) and (mark := _UNFILLED.fullmatch(value)):
            help = f"edit the stack file, or run: {config_set_command(location)} VALUE"
            if mark[1] == A_SECRET or location[-2:] in (("fault_tolerance", "password"), ("auth", "token")):
                help = f"run: {config_set_command(location, '--secret ')}"
            yield Finding("unfilled", location, f"is not filled in yet: {mark[1]}", help)


def _finding(model: type[Model], settings: Mapping[str, object], error: ErrorDetails) -> Finding:
    location, context, given = _written_location(settings, error), error.get("ctx", {}), error["input"]
    help = error["msg"][0].lower() + error["msg"][1:]
    match error["type"]:
        case "invalid_setting":
            return Finding(context["rule"], location, context["message"], context["help"])
        case "extra_forbidden":
            _, advice = suggest_setting(model, settings, location)
            help = advice or "remove it; `extra` and `patch` take unmodelled fields"
            return Finding("unknown-setting", location, "is not a known setting", help)
        case "missing":
            return Finding("missing-setting", location, "is required", f"add `{location[-1]}`")
        case "union_tag_not_found" | "union_tag_invalid":
            kinds = ", ".join(POOL_KINDS)
            return Finding("invalid-setting", location, "has no known `kind`", f"set `kind` to one of: {kinds}")
        case _ if is_deferred(given):
            message = "is a secret or comes from another resource, but must be known at preview"
            return Finding(
                "invalid-setting", location, message, "give a plain value; secrets go in `env` or `auth.token`"
            )
        case "string_type" if isinstance(given, int | float):
            return Finding("invalid-setting", location, "must be text", QUOTE_IT)
        case "literal_error" if meant := nearest(given, re.findall(r"'(.*?)'", context["expected"])):
            return Finding("invalid-setting", location, f"cannot be {given!r}", f"did you mean `{meant}`?")
        case "model_type" | "model_attributes_type" | "dict_type":
            return Finding(
                "invalid-setting", location, "must be a mapping", "write it as `key: value` lines, with no `-`"
            )
        case "is_instance_of" | "list_type" | "sequence_str" if "Path" not in error["msg"]:
            return Finding("invalid-setting", location, "must be a list", "start each item with `-`")
    # Text is not repeated, as it may be a secret.
    message = f"cannot be {given}" if isinstance(given, int | float) else "has the wrong form"
    return Finding("invalid-setting", location, message, help)


def _written_location(settings: Any, error: ErrorDetails) -> Location:
    """Leaves out the steps that pydantic adds for the members of a union."""
    location: list[str | int] = []
    steps, absent = (error["loc"][:-1], error["loc"][-1:]) if error["type"] == "missing" else (error["loc"], ())
    for step in steps:
        with suppress(LookupError, TypeError):
            if not (is_deferred(settings) or isinstance(settings, str)):
                settings = settings[step]
                location.append(step)
    return (*location, *absent)
