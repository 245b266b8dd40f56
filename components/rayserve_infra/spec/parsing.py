"""From plain settings to a model, with every mistake as a finding."""

import difflib
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from rayserve_infra.findings import Finding, Location, Refusal, dotted
from rayserve_infra.spec.deferred import is_deferred, leaves
from rayserve_infra.spec.model import QUOTE_IT, Model
from rayserve_infra.spec.pools import POOL_KINDS
from rayserve_infra.spec.stack import StackSpec

CONFIG_NAMESPACE = "rayserve"
_UNFILLED = re.compile(r"<fill: (.*)>")
_Model = TypeVar("_Model", bound=Model)


def parse(model: type[_Model], settings: Mapping[str, object], *location: str | int) -> _Model:
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        findings = [_finding(model, settings, details).under(*location) for details in error.errors()]
    raise Refusal(*dict.fromkeys(findings))


def parse_stack(settings: dict[str, Any]) -> StackSpec:
    unfilled = {finding.location: finding for finding in _unfilled(settings)}
    others: tuple[Finding, ...] = ()
    try:
        spec = parse(StackSpec, settings)
        if not unfilled:
            return spec
    except Refusal as refusal:
        others = refusal.findings
    raise Refusal(*unfilled.values(), *(finding for finding in others if finding.location not in unfilled))


def config_set_command(location: Location, flags: str = "") -> str:
    return f"pulumi config set {flags}--path {shlex.quote(f'{CONFIG_NAMESPACE}:{dotted(location)}')}"


def _unfilled(settings: dict[str, Any]) -> Iterator[Finding]:
    for location, value in leaves(settings):
        if isinstance(value, str) and (mark := _UNFILLED.fullmatch(value)):
            help = f"edit the stack file, or run: {config_set_command(location)} VALUE"
            yield Finding("unfilled", location, f"is not filled in yet: {mark[1]}", help)


def _finding(model: type[Model], settings: Mapping[str, object], error: ErrorDetails) -> Finding:
    location, context = _written_location(settings, error), error.get("ctx", {})
    match error["type"]:
        case "invalid_setting":
            return Finding("invalid-setting", location, context["message"], context["help"])
        case "extra_forbidden":
            nearest = difflib.get_close_matches(str(location[-1]), _siblings(model, location), n=1)
            help = (
                f"did you mean `{nearest[0]}`?" if nearest else "remove it; `extra` and `patch` take unmodelled fields"
            )
            return Finding("unknown-setting", location, "is not a known setting", help)
        case "missing":
            return Finding("missing-setting", location, "is required", f"add `{location[-1]}`")
        case "union_tag_not_found" | "union_tag_invalid":
            kinds = ", ".join(POOL_KINDS)
            return Finding("invalid-setting", location, "has no known `kind`", f"set `kind` to one of: {kinds}")
        case _ if is_deferred(error["input"]):
            message = "is a secret or comes from another resource, but must be known at preview"
            return Finding(
                "invalid-setting", location, message, "give a plain value; secrets go in `env` or `auth.token`"
            )
        case "string_type" if isinstance(error["input"], int | float):
            return Finding("invalid-setting", location, "must be text", QUOTE_IT)
    return Finding("invalid-setting", location, "has the wrong form", error["msg"][0].lower() + error["msg"][1:])


def _written_location(settings: Any, error: ErrorDetails) -> Location:
    """Leaves out the steps that pydantic adds for the members of a union."""
    location: list[str | int] = []
    steps, absent = (error["loc"][:-1], error["loc"][-1:]) if error["type"] == "missing" else (error["loc"], ())
    for step in steps:
        with suppress(LookupError, TypeError):
            settings = settings[step]
            location.append(step)
    return (*location, *absent)


def _siblings(model: type[Model], location: Location) -> set[str]:
    models = [model]
    for step in location[:-1]:
        fields = [found.model_fields[str(step)] for found in models if step in found.model_fields]
        models = [inner for field in fields for inner in _models_in(field.annotation)] or models
    return {name for found in models for name in found.model_fields}


def _models_in(annotation: object) -> Iterator[type[Model]]:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
