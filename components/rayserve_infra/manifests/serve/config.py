"""The Serve config that KubeRay sends to Ray."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from packaging.version import Version

from rayserve_infra.manifests.serve.code import ShippedCode
from rayserve_infra.manifests.serve.placeholder import PLACEHOLDER
from rayserve_infra.spec.digest import digest
from rayserve_infra.spec.runtime import ServeModel
from rayserve_infra.spec.serve import ServeConfig

CONFIG_ID_SINCE = Version("2.61.0")
CodeByFolder = Mapping[Path | str, ShippedCode]


def serve_config(config: ServeConfig, code: CodeByFolder) -> dict[str, Any]:
    own = {name: value for name, value in config.given().items() if name in ServeConfig.model_fields}
    rendered = _fields(own | {"applications": config.applications or [PLACEHOLDER]})
    for application in rendered["applications"]:
        if (folder := application.pop("code", None)) is not None:
            application.setdefault("runtime_env", {})["working_dir"] = code[folder].working_dir
    return rendered


def serve_config_text(config: dict[str, Any], ray: Version) -> str:
    """Ray echoes `config_id`, which proves to the wait that this very config was taken."""
    identity = {"config_id": digest(config)} if ray >= CONFIG_ID_SINCE else {}
    return yaml.dump(config | identity, Dumper=GoSafeDumper, sort_keys=False, allow_unicode=True, width=1000)


def _fields(given: Mapping[str, Any]) -> dict[str, Any]:
    fields = {name: value for name, value in given.items() if name != "extra"}
    return dict(_plain({**fields, **given.get("extra", {})}))


def _plain(value: Any) -> Any:
    if isinstance(value, ServeModel):
        return _fields(value.given())
    if isinstance(value, Mapping):
        return {key: _plain(value[key]) for key in value}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [_plain(item) for item in value]
    return value


class GoSafeDumper(yaml.SafeDumper):
    """Quotes more than PyYAML would: the operator's Go parser reads `y` as true and `1e3` as a number."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        bare = re.fullmatch(r"[A-Za-z/][\w./:=-]+", text, re.ASCII)
        return self.represent_scalar("tag:yaml.org,2002:str", str.__str__(text), style=None if bare else '"')


GoSafeDumper.add_representer(str, GoSafeDumper.represent_text)
GoSafeDumper.add_multi_representer(str, GoSafeDumper.represent_text)
