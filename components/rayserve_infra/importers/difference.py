"""The patch that leads from one manifest to another."""

from typing import Any

from rayserve_infra.manifests.patch import ADDED_TO, ITEM_KEYS, REPLACE, merged
from rayserve_infra.spec.model import Json


def difference(base: Json, wanted: Json) -> Json:
    """`merged(base, difference(base, wanted)) == wanted`."""
    patch = dict.fromkeys(key for key in base if key not in wanted)
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            if inner := difference(base[key], value):
                patch[key] = inner
        elif base.get(key) != value:
            patch[key] = (
                _list_patch(base[key], value, key)
                if isinstance(value, list) and isinstance(base.get(key), list)
                else value
            )
    return patch


def _list_patch(base: list[Any], wanted: list[Any], field: str) -> list[Any]:
    key = next(
        (k for k in ITEM_KEYS if all(isinstance(i, dict) and isinstance(i.get(k), str) for i in base + wanted)), None
    )
    if key and field not in ADDED_TO:
        known = {item[key]: item for item in base}
        changed = (item for item in wanted if item != known.get(item[key]))
        shortest = [{key: item[key], **difference(known.get(item[key], {}), item)} for item in changed]
    else:
        shortest = wanted[len(base) :] if field in ADDED_TO else wanted
    return shortest if merged(base, shortest, field) == wanted else [REPLACE, *wanted]
