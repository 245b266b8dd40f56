"""Text that its owner fills in before applying, such as ${IMAGE}."""

import re
from typing import Any

from rayserve_infra.findings import Location
from rayserve_infra.spec.deferred import item_at, leaves

_VARIABLE = r"(?<!\$)\$(?:\{(\w+)[^}]*\}|([A-Z][A-Z0-9_]+)\b)"
_MARK = r"<[A-Z][A-Z0-9]*([_-][A-Z0-9]+)+>|<(your|my)[\w -]*>|__[A-Z][A-Z0-9_]+__|^\{\{ ?[\w.]+ ?\}\}$"
# In an argument this may be a model's token, such as <mask>.
_MARK_IN_A_FIELD = r"<[A-Za-z][\w -]{2,}>"
_OF_THE_PROCESS = {
    *("PATH", "HOME", "PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "PWD", "USER", "HOSTNAME"),
    "RAY_RUNTIME_ENV_CREATE_WORKING_DIR",
}
# A shell in the pod reads these.
_SHELL_TEXT = {"command", "args", "rayStartParams"}
_ARGUMENTS = {"args", "user_config", "value", "env_vars", "annotations"}


def pod_variables(manifest: Any) -> set[str]:
    return {
        value for at, value in leaves(manifest) if at[-3:-2] == ("env",) and at[-1] == "name" and isinstance(value, str)
    }


def placeholders(data: Any, manifest: Any = None) -> list[Location]:
    """For a Serve config, `manifest` tells which variables Ray itself will fill in."""
    defined = pod_variables(manifest)
    short = ((at, value) for at, value in leaves(data) if at and isinstance(value, str) and len(value) < 2000)
    return [at for at, value in short if "\n" not in value and _is_placeholder(data, at, value, defined)]


def _is_placeholder(data: Any, at: Location, value: str, defined: set[str]) -> bool:
    if re.search(_MARK, value):
        return True
    if at[0] == "spec" and _SHELL_TEXT.intersection(at):
        return False
    names = {braced or bare for braced, bare in re.findall(_VARIABLE, value)} - _OF_THE_PROCESS
    if not _ARGUMENTS.intersection(at):
        return bool(names or re.search(_MARK_IN_A_FIELD, value))
    if "env_vars" in at:
        names -= {name for name in defined if f"${{{name}}}" in value}
    # `A: $A` is filled in, and `A: x:$A` adds to what the process has.
    if not re.fullmatch(_VARIABLE, value):
        names.discard(str(item_at(data, at[:-1]).get("name") if at[-1] == "value" else at[-1]))
    return any(name.isupper() for name in names)
