"""Who may connect to a service's pods. What they connect to is left open."""

from collections.abc import Iterable, Sequence

from rayserve_infra.manifests.addresses import HEAD_PORTS, METRICS_PORTS
from rayserve_infra.manifests.companions.redis import REDIS_PORT, redis_labels, redis_name
from rayserve_infra.manifests.ownership import SERVICE_LABEL, namespaced
from rayserve_infra.spec.deferred import Deferred, when_known
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.network import Peer
from rayserve_infra.spec.operator import OperatorSpec
from rayserve_infra.spec.service import ServiceSpec


def _pods(namespace: object, labels: Json) -> Json:
    where = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}
    return ({} if namespace is None else where) | ({"podSelector": {"matchLabels": labels}} if labels else {})


def _range(cidr: object) -> Json:
    return {"ipBlock": {"cidr": cidr}}


def _peer(peer: Peer) -> Json:
    return _pods(peer.namespace, dict(peer.labels)) if peer.cidr is None else _range(peer.cidr)


# On GKE and AKS, the API server's requests come out of these.
_TUNNELS = [_pods("kube-system", {key: "konnectivity-agent"}) for key in ("k8s-app", "app")]


def _prometheus(service: ServiceSpec) -> list[Json]:
    """A plain one mounts the token's Secret, and so runs in the service's namespace."""
    if service.monitoring is None:
        return []
    namespace = "monitoring" if service.monitoring.prometheus == "operator" else None
    return [_pods(namespace, {"app.kubernetes.io/name": "prometheus"})]


def _admit(peers: object, ports: Iterable[int | str]) -> list[Json]:
    """A rule with no peers would admit everyone."""
    return [] if peers == [] else [{"from": peers, "ports": [{"protocol": "TCP", "port": port} for port in ports]}]


def network_policies(
    service: ServiceSpec, operator: OperatorSpec | None, api_server: Sequence[str] | Deferred
) -> list[Json]:
    """`api_server` has the ranges that the cluster gave, for a policy that names none."""
    if (policy := service.network_policy) is None:
        return []
    own = {SERVICE_LABEL: service.name}
    installed = [_pods(operator.namespace, {"app.kubernetes.io/component": "kuberay-operator"})] if operator else []
    kuberay = [_peer(policy.operator)] if policy.operator else installed
    ranges = api_server if policy.api_server is None else list(policy.api_server)
    wait = when_known(ranges, lambda known: [*_TUNNELS, *map(_range, known)])
    scraper = [_peer(policy.scraper)] if policy.scraper else _prometheus(service)
    # Serve's ports go by name, as the two clusters of an upgrade may differ in their numbers.
    rules = [
        {"from": [_pods(None, own)]},
        *_admit(kuberay, [HEAD_PORTS["dashboard"], "serve"]),
        *_admit(wait, [HEAD_PORTS["dashboard"], "serve"]),
        *_admit(scraper, METRICS_PORTS),
        *_admit([*map(_peer, policy.clients)], ["serve", "serve-grpc"]),
        *_admit([*map(_peer, policy.ray_clients)], [HEAD_PORTS["client"], HEAD_PORTS["dashboard"]]),
    ]
    guarded = [(service.name, own, rules)]
    if service.fault_tolerance and service.fault_tolerance.deploys_redis:
        guarded.append((redis_name(service), redis_labels(service), _admit([_pods(None, own)], [REDIS_PORT])))
    return [
        namespaced(
            service,
            "networking.k8s.io/v1",
            "NetworkPolicy",
            name,
            spec={"podSelector": {"matchLabels": labels}, "policyTypes": ["Ingress"], "ingress": admitted},
        )
        for name, labels, admitted in guarded
    ]
