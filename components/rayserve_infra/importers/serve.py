"""Someone's Serve config as our settings."""

from contextlib import suppress

from rayserve_infra.findings import Refusal
from rayserve_infra.spec.deferred import item_at, map_leaves
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.parsing import parse
from rayserve_infra.spec.serve import ServeConfig

_DEEPEST = 4


def with_extras(config: Json) -> Json:
    """Ray drops the keys that it does not know, and we keep them under `extra`."""
    settings: Json = map_leaves({key: value for key, value in config.items() if key != "config_id"}, lambda _, v: v)
    for _ in range(_DEEPEST):
        try:
            parse(ServeConfig, settings)
            break
        except Refusal as refusal:
            unknown = [finding.location for finding in refusal.findings if finding.rule == "unknown-setting"]
        for at in unknown:
            with suppress(LookupError, TypeError):
                parent = item_at(settings, at[:-1])
                parent.setdefault("extra", {})[at[-1]] = parent.pop(at[-1])
    return settings
