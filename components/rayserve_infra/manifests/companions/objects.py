"""All of them, in one list."""

import base64
from collections.abc import Sequence

from rayserve_infra.manifests.companions.exposure import routes
from rayserve_infra.manifests.companions.monitoring import monitoring_objects
from rayserve_infra.manifests.companions.network_policy import network_policies
from rayserve_infra.manifests.companions.redis import redis_objects
from rayserve_infra.manifests.images import mirrored
from rayserve_infra.manifests.ownership import namespaced
from rayserve_infra.manifests.pods.account import service_accounts
from rayserve_infra.manifests.pods.scripts import script_maps
from rayserve_infra.manifests.pods.template import References
from rayserve_infra.manifests.serve.code import ARCHIVE_KEY, ShippedCode
from rayserve_infra.manifests.serve.config import CodeByFolder
from rayserve_infra.spec.deferred import Deferred
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.operator import OperatorSpec
from rayserve_infra.spec.service import ServiceSpec


def companion_objects(
    service: ServiceSpec,
    references: References,
    operator: OperatorSpec | None = None,
    api_server: Sequence[str] | Deferred = (),
) -> list[Json]:
    """All that comes before the RayService, but for its Secrets."""
    redis = redis_objects(service, references.redis_secret, references.registry)
    return [
        *_code_maps(service, references.code),
        *script_maps(service),
        *service_accounts(service),
        *(mirrored(part, references.registry) for part in redis),
        *network_policies(service, operator, api_server),
        *routes(service),
        *monitoring_objects(service, references.token_secret),
    ]


def _code_maps(service: ServiceSpec, code: CodeByFolder) -> list[Json]:
    distinct: dict[str, ShippedCode] = {one.config_map_name(service.name): one for one in code.values()}
    encoded = {name: {ARCHIVE_KEY: base64.b64encode(one.archive).decode()} for name, one in distinct.items()}
    return [
        namespaced(service, "v1", "ConfigMap", name, immutable=True, binaryData=data) for name, data in encoded.items()
    ]


def address_map(service: ServiceSpec, variables: object) -> Json:
    return namespaced(service, "v1", "ConfigMap", f"{service.name}-addresses", data=variables)
