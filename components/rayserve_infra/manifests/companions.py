"""The objects that stand beside a RayService."""

import base64
from collections.abc import Sequence

from rayserve_infra.manifests.account import service_accounts
from rayserve_infra.manifests.code import ARCHIVE_KEY, ShippedCode
from rayserve_infra.manifests.exposure import routes
from rayserve_infra.manifests.images import mirrored
from rayserve_infra.manifests.monitoring import monitoring_objects
from rayserve_infra.manifests.network_policy import network_policies
from rayserve_infra.manifests.ownership import namespaced
from rayserve_infra.manifests.pod_template import Companions
from rayserve_infra.manifests.redis import redis_objects
from rayserve_infra.manifests.scripts import script_maps
from rayserve_infra.manifests.serve_config import CodeByFolder
from rayserve_infra.spec.deferred import Deferred
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.operator import OperatorSpec
from rayserve_infra.spec.service import ServiceSpec


def companion_objects(
    service: ServiceSpec,
    companions: Companions,
    operator: OperatorSpec | None = None,
    api_server: Sequence[str] | Deferred = (),
) -> list[Json]:
    """All that comes before the RayService, but for its Secrets."""
    redis = redis_objects(service, companions.redis_secret, companions.registry)
    return [
        *_code_maps(service, companions.code),
        *script_maps(service),
        *service_accounts(service),
        *(mirrored(part, companions.registry) for part in redis),
        *network_policies(service, operator, api_server),
        *routes(service),
        *monitoring_objects(service, companions.token_secret),
    ]


def _code_maps(service: ServiceSpec, code: CodeByFolder) -> list[Json]:
    distinct: dict[str, ShippedCode] = {one.config_map_name(service.name): one for one in code.values()}
    encoded = {name: {ARCHIVE_KEY: base64.b64encode(one.archive).decode()} for name, one in distinct.items()}
    return [
        namespaced(service, "v1", "ConfigMap", name, immutable=True, binaryData=data) for name, data in encoded.items()
    ]


def address_map(service: ServiceSpec, variables: object) -> Json:
    return namespaced(service, "v1", "ConfigMap", f"{service.name}-addresses", data=variables)
