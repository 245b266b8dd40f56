"""Text that its owner fills in before applying, such as ${IMAGE}."""

import re
from typing import Any

from rayserve_infra.findings import Location
from rayserve_infra.spec.deferred import item_at, leaves

_VARIABLE = r"(?<!\$)\$(?:\{(\w+)[^}]*\}|([A-Z][A-Z0-9_]+)\b)"
_MARK = (
    r"<[A-Z][A-Z0-9]*([_-][A-Z0-9]+)+>|<(your|my)[\w -]*>|__[A-Z][A-Z0-9_]+__"
    r"|^\{\{ ?[\w.]+ ?\}\}$"
)
# Elsewhere this may be a model's token, such as <mask>.
_MARK_IN_A_MANIFEST = r"<[A-Za-z][\w -]{2,}>"
_OF_THE_PROCESS = {"PATH", "HOME", "PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "PWD", "USER", "HOSTNAME"}
# A shell in the pod reads these.
_SHELL_TEXT = {"command", "args", "rayStartParams"}


def placeholders(data: Any) -> list[Location]:
    found = []
    for at, value in leaves(data):
        if isinstance(value, str) and at and len(value) < 2000 and "\n" not in value:
            is_shell = at[0] == "spec" and _SHELL_TEXT.intersection(at)
            is_argument = {"args", "user_config", "value", "env_vars", "annotations"}.intersection(at)
            own = item_at(data, at[:-1]).get("name") if at[-1] == "value" else at[-1]
            names = {braced or bare for braced, bare in re.findall(_VARIABLE, value)} - _OF_THE_PROCESS
            # `A: $A` is filled in, and `A: x:$A` adds to what the process has.
            names -= set() if re.fullmatch(_VARIABLE, value) else {str(own)}
            if (
                (names and not is_shell)
                or re.search(_MARK, value)
                or (not is_shell and not is_argument and re.search(_MARK_IN_A_MANIFEST, value))
            ):
                found.append(at)
    return found
