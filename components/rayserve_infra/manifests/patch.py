"""Merging a user's patch into a manifest."""

from collections.abc import Hashable, Mapping
from typing import Any

REPLACE = {"$patch": "replace"}
"""As an item, it makes a list replace the one that was there, as it does for kubectl."""
# In order of preference: two mounts may share a name, but never a path.
ITEM_KEYS = ("groupName", "mountPath", "name")
ADDED_TO = ("tolerations", "envFrom")


def merged(base: Any, patch: Any, field: str = "") -> Any:
    """Mappings merge, and `None` removes a key. Lists of named items merge by name; other lists replace."""
    if isinstance(patch, Mapping):
        result = dict(base) if isinstance(base, Mapping) else {}
        for key, value in patch.items():
            if value is None:
                result.pop(key, None)
            else:
                result[key] = merged(result.get(key), value, key)
        return result
    if isinstance(patch, list) and REPLACE in patch:
        return [item for item in patch if item != REPLACE]
    if not (isinstance(base, list) and isinstance(patch, list) and patch):
        return patch
    if field in ADDED_TO:
        # These have no names, and replacing them would drop what a pool or a setting put there.
        return base + [item for item in patch if item not in base]
    for key in ITEM_KEYS:
        if all(
            isinstance(item, Mapping) and isinstance(item.get(key), Hashable) and key in item for item in base + patch
        ):
            items = {item[key]: item for item in base}
            for item in patch:
                items[item[key]] = merged(items.get(item[key]), item)
            return list(items.values())
    return patch
