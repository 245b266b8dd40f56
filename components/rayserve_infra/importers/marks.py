"""Marking what is to be filled in: placeholders, and secrets, which are never copied."""

from rayserve_infra.checks.secrets import looks_secret
from rayserve_infra.findings import Location
from rayserve_infra.importers.groups import SECRET_MARK
from rayserve_infra.importers.placeholders import placeholders
from rayserve_infra.spec.deferred import item_at, map_leaves
from rayserve_infra.spec.model import Json


def marked(data: Json) -> Json:
    unfilled = set(placeholders(data))

    def mark(at: Location, value: object) -> object:
        name: object = at[-1]
        if at[-1] == "value":
            name = item_at(data, at[:-1]).get("name", at[-2:][0])
        elif isinstance(at[-1], int) and at[-1]:
            # The flag before it, in a command line.
            name = (
                before
                if isinstance(before := item_at(data, at[:-1])[at[-1] - 1], str) and before.startswith("--")
                else ""
            )
        is_secret = looks_secret(
            name, "placeholder" if at in unfilled else str(value) if type(value) is int and value > 999 else value
        )
        if is_secret or looks_secret("", value):
            return SECRET_MARK
        return f"<fill: {value}>" if at in unfilled else value

    return dict(map_leaves(data, mark))
