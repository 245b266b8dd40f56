"""Marking what is to be filled in: placeholders, and secrets, which are never copied."""

from rayserve_infra.checks.secrets import looks_secret
from rayserve_infra.findings import Location
from rayserve_infra.importers.placeholders import placeholders
from rayserve_infra.spec.deferred import item_at, map_leaves
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.parsing import A_SECRET

SECRET_MARK = f"<fill: {A_SECRET}>"
"""Where a stack file can hold a Pulumi secret."""
STRAY_SECRET_MARK = (
    "<fill: a secret stood here; use a reference to a Secret, a variable, or an address that needs none>"
)


def marked(data: Json, manifest: Json | None = None) -> Json:
    unfilled = set(placeholders(data, manifest))

    def mark(at: Location, value: object) -> object:
        text = "to be filled in" if at in unfilled else str(value) if type(value) is int else value
        if looks_secret(_name_of(data, at), text) or looks_secret("", value):
            return STRAY_SECRET_MARK
        return f"<fill: {value}>" if at in unfilled else value

    return dict(map_leaves(data, mark))


def _name_of(data: Json, at: Location) -> object:
    parent, key = item_at(data, at[:-1]), at[-1]
    if isinstance(key, int):
        is_flag = key and isinstance(parent[key - 1], str) and parent[key - 1].startswith("--")
        return parent[key - 1] if is_flag and "=" not in parent[key - 1] else ""
    # In a manifest, a field of this name holds the name of a Secret.
    return parent.get("name", at[-2:][0]) if key == "value" else "" if key == "secret" and at[0] == "spec" else key
