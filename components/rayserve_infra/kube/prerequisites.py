"""What a service's own objects need of the cluster. It only reads, so a preview does it too."""

import ipaddress
from contextlib import suppress

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.kube.api import Api, ApiError
from rayserve_infra.manifests.companions.redis import as_stored, redis_name
from rayserve_infra.spec.deferred import is_deferred
from rayserve_infra.spec.service import ServiceSpec

_IF_MADE_HERE = ". If this program makes it, list this rule in `checks.ignore`"
_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


async def missing_apis(api: Api, service: ServiceSpec) -> list[Finding]:
    """With a CRD missing, the provider skips its dry run and says nothing."""
    found = []
    if service.expose.http_route and await api.get("/apis/gateway.networking.k8s.io/v1") is None:
        help = f"install it with a controller, or use `ingress`{_IF_MADE_HERE}"
        found.append(Finding("missing-api", ("expose", "http_route"), "the cluster has no Gateway API", help))
    uses_operator = service.monitoring and service.monitoring.prometheus == "operator"
    if uses_operator and await api.get("/apis/monitoring.coreos.com/v1") is None:
        help = f"install it, or set `prometheus: plain`{_IF_MADE_HERE}"
        found.append(Finding("missing-api", ("monitoring",), "the cluster has no Prometheus operator", help))
    return found


async def missing_storage(api: Api, service: ServiceSpec, namespace: str) -> list[Finding]:
    settings = service.fault_tolerance
    if not (settings and settings.deploys_redis and isinstance(wanted := settings.storage_class or "", str)):
        return []
    with suppress(ApiError):  # A team may have no right to look.
        classes = [found["metadata"] for found in await api.items("/apis/storage.k8s.io/v1/storageclasses")]
        defaults = [found for found in classes if found.get("annotations", {}).get(_DEFAULT_CLASS) == "true"]
        names = [found["name"] for found in classes]
        if wanted in names if wanted else defaults:
            return []
        for volume in await api.items("/api/v1/persistentvolumes"):
            holder = volume["spec"].get("claimRef", {}).get("namespace", namespace)
            if volume["spec"].get("storageClassName", "") == wanted and holder == namespace:
                return []
        message = f"the cluster has no {f'StorageClass `{wanted}`' if wanted else 'default StorageClass'} for Redis"
        choice = f"set `storage_class` to one of: {', '.join(names)}" if names else "add a StorageClass"
        return [
            Finding(
                "no-storage",
                ("fault_tolerance",),
                message,
                f"{choice}; or give your own `redis_address`{_IF_MADE_HERE}",
            )
        ]
    return []


async def emptied_redis(api: Api, service: ServiceSpec, namespace: str) -> list[Finding]:
    settings = service.fault_tolerance
    if not (settings and settings.deploys_redis) or service.suspended or is_deferred(settings.storage_class):
        return []
    with suppress(ApiError):
        running = await api.get(f"/apis/apps/v1/namespaces/{namespace}/statefulsets/{redis_name(service)}")
        for claim in (found["spec"] for found in running["spec"]["volumeClaimTemplates"]) if running else ():
            has = claim["resources"]["requests"]["storage"], claim.get("storageClassName")
            if has != (as_stored(settings.storage), settings.storage_class):
                message = "a new `storage` or `storage_class` gives Redis an empty volume, under a running head"
                help = "make this edit together with `suspended: true`, and then resume"
                return [Finding("redis-emptied", ("fault_tolerance",), message, help)]
    return []


async def api_server_ranges(api: Api) -> list[str]:
    try:
        found = await api.get("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes") or {}
    except ApiError as error:
        if error.status != 403:
            raise
        message = "is left out, and this user may not read the API server's addresses"
        help = "list its ranges here, or grant `get` on the EndpointSlice default/kubernetes"
        raise Refusal(Finding("cluster-access", ("network_policy", "api_server"), message, help)) from None
    addresses = (address for endpoint in found.get("endpoints") or [] for address in endpoint["addresses"])
    return sorted(str(ipaddress.ip_network(address)) for address in addresses)
