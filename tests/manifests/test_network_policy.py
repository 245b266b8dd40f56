"""Who may reach what. No cluster here enforces a policy, so it is read as Kubernetes documents it."""

from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network

import pytest

from rayserve_infra import OperatorSpec
from rayserve_infra.manifests.companions.network_policy import network_policies
from rayserve_infra.manifests.companions.redis import redis_objects
from rayserve_infra.spec.registry import Registry
from tests.builders import cluster, service

SERVE, GRPC, DASHBOARD, CLIENT, GCS, RAYLET = 8000, 9000, 8265, 10001, 6379, 34567
METRICS = {8080, 44217, 44227}
PORTS = {SERVE, GRPC, DASHBOARD, CLIENT, GCS, RAYLET, *METRICS}
SETTINGS = {
    "namespace": "ml",
    "workers": [{"name": "w"}],
    "grpc_options": {"grpc_servicer_functions": ["a.add"]},
    "monitoring": True,
    "fault_tolerance": True,
}
NAMED = {
    "clients": [{"namespace": "web", "labels": {"app": "shop"}}, {"namespace": "batch"}, {"cidr": "192.0.2.0/24"}],
    "ray_clients": [{"labels": {"app": "notebook"}}],
}
HEAD = cluster(**SETTINGS)["headGroupSpec"]["template"]["metadata"]["labels"]
WORKER = cluster(**SETTINGS)["workerGroupSpecs"][0]["template"]["metadata"]["labels"]
REDIS = redis_objects(service(**SETTINGS), "secret", Registry())[1]["spec"]["template"]["metadata"]["labels"]
NAMES = {
    port["name"]: port["containerPort"]
    for port in cluster(**SETTINGS)["workerGroupSpecs"][0]["template"]["spec"]["containers"][0]["ports"]
}
KUBERAY = {"app.kubernetes.io/component": "kuberay-operator"}
PROMETHEUS = {"app.kubernetes.io/name": "prometheus"}


@dataclass
class Caller:
    namespace: str | None = None
    labels: dict = field(default_factory=dict)
    address: str = "10.244.0.7"


def selects(selector, labels):
    return selector.get("matchLabels", {}).items() <= labels.items()


def is_peer(peer, caller):
    if "ipBlock" in peer:
        return ip_address(caller.address) in ip_network(peer["ipBlock"]["cidr"])
    namespace = peer.get("namespaceSelector", {"matchLabels": {"kubernetes.io/metadata.name": "ml"}})
    in_namespace = selects(namespace, {"kubernetes.io/metadata.name": caller.namespace})
    return caller.namespace is not None and in_namespace and selects(peer.get("podSelector", {}), caller.labels)


def open_ports(policy, caller, target):
    policies = network_policies(service(**SETTINGS, network_policy=policy), OperatorSpec(), ["172.16.0.2/32"])
    guards = [found["spec"] for found in policies if selects(found["spec"]["podSelector"], target)]
    rules = [rule for guard in guards for rule in guard["ingress"]] if guards else [{}]
    admitting = (rule for rule in rules if not rule.get("from") or any(is_peer(peer, caller) for peer in rule["from"]))
    return {
        port for rule in admitting for port in [NAMES.get(p["port"], p["port"]) for p in rule.get("ports", [])] or PORTS
    }


# The caller; the ports of a Ray pod that it may reach with no client named, and with those above.
TABLE = {
    "its own pod": (Caller("ml", WORKER), PORTS, PORTS),
    "the operator": (Caller("kuberay-system", KUBERAY), {SERVE, DASHBOARD}, {SERVE, DASHBOARD}),
    "the wait": (Caller(address="172.16.0.2"), {SERVE, DASHBOARD}, {SERVE, DASHBOARD}),
    "the wait on GKE": (Caller("kube-system", {"k8s-app": "konnectivity-agent"}), *[{SERVE, DASHBOARD}] * 2),
    "the wait on AKS": (Caller("kube-system", {"app": "konnectivity-agent"}), *[{SERVE, DASHBOARD}] * 2),
    "the scraper": (Caller("monitoring", PROMETHEUS), METRICS, METRICS),
    "a named pod": (Caller("web", {"app": "shop"}), set(), {SERVE, GRPC}),
    "a pod of a named namespace": (Caller("batch"), set(), {SERVE, GRPC}),
    "a named address": (Caller(address="192.0.2.9"), set(), {SERVE, GRPC}),
    "a notebook": (Caller("ml", {"app": "notebook"}), set(), {CLIENT, DASHBOARD}),
    "another service": (Caller("ml", {"rayserve-infra/service": "other"}), set(), set()),
    "its namesake elsewhere": (Caller("other", WORKER), set(), set()),
    "a pod with the operator's label": (Caller("ml", KUBERAY), set(), set()),
    "a named pod's neighbour": (Caller("web", {"app": "blog"}), set(), set()),
    "a named label elsewhere": (Caller("other", {"app": "shop"}), set(), set()),
    "a notebook elsewhere": (Caller("web", {"app": "notebook"}), set(), set()),
    "the scraper's neighbour": (Caller("monitoring"), set(), set()),
    "another address": (Caller(address="172.16.0.3"), set(), set()),
}


@pytest.mark.parametrize("who", TABLE)
def test_who_may_reach_what(who):
    caller, by_default, when_named = TABLE[who]
    for target in (HEAD, WORKER):
        assert (open_ports(True, caller, target), open_ports(NAMED, caller, target)) == (by_default, when_named)
    assert open_ports(NAMED, caller, REDIS) == ({GCS} if who == "its own pod" else set())
    assert open_ports(False, caller, HEAD) == PORTS
