"""The ways in from outside the cluster."""

from rayserve_infra.manifests.addresses import HEAD_PORTS, Addresses
from rayserve_infra.manifests.ownership import SKIP_AWAIT, namespaced
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.network import HttpRoute, Ingress
from rayserve_infra.spec.service import ServiceSpec


def serve_service(service: ServiceSpec) -> Json:
    """KubeRay's `serviceType` would publish the head's Service too."""
    if (balancer := service.expose.load_balancer) is None:
        return {}
    ranges = {"loadBalancerSourceRanges": list(balancer.source_ranges)} if balancer.source_ranges else {}
    metadata = {"metadata": {"annotations": dict(balancer.annotations)}} if balancer.annotations else {}
    return {"serveService": {**metadata, "spec": {"type": "LoadBalancer", **ranges}}}


def routes(service: ServiceSpec) -> list[Json]:
    at, found = Addresses(service, ""), []
    for route in service.expose.routes.values():
        targets = [(service.name, route.host, at.serve_service, "serve")]
        if route.dashboard_host is not None:
            targets.append((f"{service.name}.dashboard", route.dashboard_host, at.head_service, "dashboard"))
        for name, host, backend, port in targets:
            if isinstance(route, Ingress):
                kind, spec = ("networking.k8s.io/v1", "Ingress"), _ingress(route, host, backend, port)
            else:
                kind, spec = (
                    ("gateway.networking.k8s.io/v1", "HTTPRoute"),
                    _http_route(route, host, backend, (HEAD_PORTS | at.published)[port]),
                )
            found.append(namespaced(service, *kind, name, annotations={**route.annotations, **SKIP_AWAIT}, spec=spec))
    return found


def _ingress(route: Ingress, host: object, backend: str, port: str) -> Json:
    path = {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": backend, "port": {"name": port}}}}
    spec: Json = {"rules": [{"host": host, "http": {"paths": [path]}}]}
    if route.class_name is not None:
        spec["ingressClassName"] = route.class_name
    if route.tls_secret is not None:
        hosts = [name for name in (route.host, route.dashboard_host) if name is not None]
        spec["tls"] = [{"hosts": hosts, "secretName": route.tls_secret}]
    return spec


def _http_route(route: HttpRoute, host: object, backend: str, port: int) -> Json:
    parent = {"name": route.gateway, "namespace": route.gateway_namespace, "sectionName": route.listener}
    return {
        "parentRefs": [{key: value for key, value in parent.items() if value is not None}],
        "hostnames": [host],
        "rules": [{"backendRefs": [{"name": backend, "port": port}]}],
    }
