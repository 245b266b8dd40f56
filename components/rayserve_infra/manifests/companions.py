"""The ConfigMaps that stand beside a RayService."""

import base64
from typing import Any

from rayserve_infra.manifests.code import ARCHIVE_KEY, ShippedCode
from rayserve_infra.manifests.serve_config import CodeByFolder
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.service import ServiceSpec


def _config_map(service: ServiceSpec, name: str, **content: object) -> Json:
    metadata = {"name": name, "namespace": service.namespace}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, **content}


def code_maps(service: ServiceSpec, code: CodeByFolder) -> list[Json]:
    distinct: dict[str, ShippedCode] = {one.config_map_name(service.name): one for one in code.values()}
    return [
        _config_map(service, name, immutable=True, binaryData={ARCHIVE_KEY: base64.b64encode(one.archive).decode()})
        for name, one in distinct.items()
    ]


def address_map(service: ServiceSpec, url: Any, client_address: Any, dashboard_url: Any) -> Json:
    data = {"RAY_SERVE_URL": url, "RAY_ADDRESS": client_address, "RAY_DASHBOARD_URL": dashboard_url}
    return _config_map(service, f"{service.name}-addresses", data=data)
