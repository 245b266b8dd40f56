"""Reading the Serve config of a RayService."""

import json
import re
from functools import lru_cache

import yaml

from rayserve_infra.spec.model import Json


class _AsKubeRayReads(yaml.SafeLoader):
    """Its Go parser keeps a date as text, and takes `1e-3` for a number."""


_AsKubeRayReads.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_AsKubeRayReads.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), None)


def parse_config(text: str | None) -> Json:
    """Empty if it cannot be read."""
    try:
        config = json.loads(_as_json(text or ""))
        applications_in(config)
    except (yaml.YAMLError, AttributeError, TypeError):
        return {}
    return dict(config)


@lru_cache(maxsize=1024)
def _as_json(text: str) -> str:
    """Every look at a service reads its config again, and YAML is slow to read."""
    return json.dumps(yaml.load(text, _AsKubeRayReads))


def applications_in(config: Json) -> dict[str, Json]:
    return {app.get("name", "default"): app for app in config.get("applications") or []}
