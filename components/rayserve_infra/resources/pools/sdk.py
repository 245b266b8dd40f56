"""Using a cloud's Pulumi SDK: it may not be installed, and the user may add to its arguments."""

import difflib
import inspect
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar, cast

import pulumi

from rayserve_infra.findings import Finding, Location, Refusal, refuse_errors
from rayserve_infra.manifests.patch import merged
from rayserve_infra.spec.model import Text

P = ParamSpec("P")
R = TypeVar("R")

# As in the package's extras.
REQUIREMENTS = {
    "pulumi_gcp": "pulumi-gcp>=10.2,<11",
    "pulumi_aws": "pulumi-aws>=7.51,<8",
    "pulumi_azure_native": "pulumi-azure-native>=3.29,<4",
}


@contextmanager
def missing_sdk_is_refused() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        if package not in REQUIREMENTS:
            raise
        command = shlex.join([sys.executable, "-m", "pip", "install", REQUIREMENTS[package]])
        message = f"needs the package {package.replace('_', '-')}, which is not installed"
        raise Refusal(Finding("missing-sdk", (), message, f"run: {command}")) from None


def text_input(text: Text | None) -> "pulumi.Input[str]":
    """The core knows an Output only as something deferred."""
    return cast("pulumi.Input[str]", text)


def with_args(resource: Callable[P, R], setting: str, extra: Mapping[str, Any]) -> Callable[P, R]:
    """The resource's constructor, with `extra` merged into its keywords."""
    classes = vars(sys.modules[resource.__module__])
    refuse_errors(_unknown_args(classes, f"{resource.__name__}Args", extra, (setting,)))

    def construct(*args: P.args, **kwargs: P.kwargs) -> R:
        return resource(*args, **merged(kwargs, extra))

    return construct


def _unknown_args(classes: Mapping[str, Any], name: str, given: object, location: Location) -> Iterator[Finding]:
    """An SDK passes a nested key that it does not know on to its provider, which may drop it."""
    if isinstance(given, list):
        for index, item in enumerate(given):
            yield from _unknown_args(classes, name, item, (*location, index))
    elif isinstance(given, Mapping) and name in classes:
        known = inspect.signature(classes[name]).parameters
        for key, value in given.items():
            if key not in known:
                nearest = difflib.get_close_matches(key, known, n=1)
                help = f"did you mean `{nearest[0]}`?" if nearest else "use the Python SDK's names"
                yield Finding("unknown-setting", (*location, key), f"is not an argument of {name}", help)
            elif inner := re.search(r"\w+Args\b", str(known[key].annotation)):
                yield from _unknown_args(classes, inner[0], value, (*location, key))
