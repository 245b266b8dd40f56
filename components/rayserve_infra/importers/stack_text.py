"""A stack file, laid out as a person would write it."""

from collections.abc import Sequence
from typing import Any

import yaml

from rayserve_infra.importers.service import Imported
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.stack_file import PREFIX
from rayserve_infra.spec.yaml_file import is_read_as_text

_ONE_LINE = 70


def stack_settings(services: Sequence[Imported], has_operator: bool) -> Json:
    namespaces = [service.settings.get("namespace") for service in services]
    shared = namespaces[0] if all(namespace == namespaces[0] for namespace in namespaces) else None
    own = {s.name: {k: v for k, v in s.settings.items() if not (k == "namespace" and shared)} for s in services}
    settings = {
        "context": "<fill: the kube context to deploy to>",
        "namespace": None if shared == "default" else shared,
        # The namespace holds more than this stack, so `destroy` must leave it.
        "create_namespaces": False if any(namespace not in (None, "default") for namespace in namespaces) else None,
        "operator": {"install": False} if has_operator else None,
        "pools": {name: pool for service in services for name, pool in service.pools.items()} or None,
        "services": own,
    }
    return {key: value for key, value in settings.items() if value is not None}


def stack_text(settings: Json) -> str:
    config = {PREFIX + key: value for key, value in settings.items()}
    return yaml.dump({"config": config}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> yaml.Node:
        node = super().represent_data(data)
        if isinstance(data, str) and isinstance(node, yaml.ScalarNode):
            is_block = "\n" in data.strip() and data.replace("\n", "").isprintable()
            is_bare = is_read_as_text(data) and data.isprintable() and not data.startswith("<")
            node.style = "|" if is_block else None if is_bare else '"'
        elif isinstance(node, yaml.CollectionNode):
            is_group = isinstance(data, list) and any(isinstance(item, dict) for item in data) and len(data) > 1
            node.flow_style = (
                len(str(data)) < _ONE_LINE and not is_group and "\\n" not in str(data) and "<fill" not in str(data)
            )
        return node
