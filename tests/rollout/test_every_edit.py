"""Each field of the models is changed in turn, and must reach the cluster by the route that the manual names."""

import re
from copy import deepcopy

import pytest
from pydantic import ValidationError

from rayserve_infra import Machine, OperatorSpec, PoolDescription, SecretKey, ServiceSpec, Taint, Volume
from rayserve_infra.findings import dotted
from rayserve_infra.manifests.addresses import Addresses
from rayserve_infra.manifests.companions.budgets import disruption_budgets
from rayserve_infra.manifests.companions.objects import companion_objects
from rayserve_infra.manifests.patch import merged
from rayserve_infra.manifests.pods.template import References
from rayserve_infra.manifests.stamps import pod_groups
from rayserve_infra.rollout.differences import config_difference
from rayserve_infra.rollout.repairs import repairs
from rayserve_infra.spec.deferred import leaves, map_leaves
from rayserve_infra.spec.serve import ServeConfig
from tests.builders import service
from tests.every_field import EVERY_FIELD, models_under
from tests.rollout.recorded import GOAL
from tests.rollout.running import after_edit, rendered

NEW_CLUSTER, SERVE_CONFIG, RESIZE, SERVICE = "new cluster", "Serve config", "resizing", "updating the Service"
ADDED_GROUP, OBJECT, OURS = "added group", "RayService", "only how `up` acts"
COMPANION = "an object beside the RayService"


def kuberays_hash(cluster):
    """All that KubeRay compares, to decide on a new cluster."""
    cluster = deepcopy(cluster)
    for group in pod_groups(cluster):
        for key in ("replicas", "minReplicas", "maxReplicas"):
            group.pop(key, None)
        for key in ("tolerations", "schedulingGates"):
            group["template"]["spec"].pop(key, None)
    return cluster


def route(before, after):
    snapshot = after_edit(before, after)
    running, declared = kuberays_hash(snapshot.active["spec"]), kuberays_hash(snapshot.spec["rayClusterConfig"])
    groups = declared.pop("workerGroupSpecs", [])
    kept = running.pop("workerGroupSpecs", [])
    is_replaced = (declared, groups[: len(kept)]) != (running, kept)
    assert is_replaced == (not snapshot.attempt), "the wait and KubeRay disagree"
    if is_replaced:
        return NEW_CLUSTER
    if len(groups) > len(kept):
        return ADDED_GROUP
    for repair in repairs(GOAL, snapshot, at_once=True):
        return next(name for name in (RESIZE, SERVICE) if repair.action.startswith(name))
    without_id = {key: value for key, value in snapshot.config.items() if key != "config_id"}
    if config_difference(without_id, snapshot.serve):
        return SERVE_CONFIG
    if rendered(before) != rendered(after):
        return OBJECT
    return OURS if beside(before) == beside(after) else COMPANION


def beside(settings):
    spec = service(**settings)
    objects = companion_objects(spec, References(), OperatorSpec(), ["10.0.0.1/32"])
    return objects, disruption_budgets(spec, {"fixed": 2}), Addresses(spec, "default").external_url


def pool(**settings):
    defaults = {"name": "l4", "selector": {"pool": "l4"}, "machine": Machine(gpus=4), "taints": [Taint(key="k")]}
    return PoolDescription(**defaults | settings)


def ranged(**settings):
    return {"workers": [{"name": "ranged", **settings}]}


def serve_service(**fields):
    return {"patch": {"spec": {"serveService": fields}}}


BASE = {
    "image": "example.com/app:1",
    "ray_version": "2.61.0",
    "applications": [{"name": "app", "import_path": "a:b", "code": "one"}],
    "workers": [{"name": "fixed"}, {"name": "ranged", "pool": pool(), "min_replicas": 1, "max_replicas": 1}],
    "env": {"KEY": {"secret": "s", "key": "k"}},
}
GROUP_EDITS = {
    "pool": pool(selector={"pool": "other"}),
    "image": "example.com/app:2",
    "cpu": 2,
    "memory": "8Gi",
    "gpus": 2,
    "ray_cpus": 3,
    "resources": {"index": 1},
    "labels": {"tier": "gold"},
    "env": {"A": "b"},
    "env_from_secrets": ["keys"],
    "volumes": [{"path": "/data", "claim": "data"}],
    "priority_class": "high",
    "runtime_class": "gvisor",
    "pod_patch": {"spec": {"tolerations": [{"operator": "Exists"}]}},
}
EDITS = [
    *(({"head": {key: value}}, NEW_CLUSTER) for key, value in GROUP_EDITS.items()),
    *((ranged(**{key: value}), NEW_CLUSTER) for key, value in GROUP_EDITS.items()),
    ({"head": {"run_replicas": True}}, NEW_CLUSTER),
    ({"workers": [{"name": "fixed", "replicas": 3}]}, RESIZE),
    ({"workers": [{"name": "fixed", "replicas": 0}]}, RESIZE),
    (ranged(min_replicas=0), RESIZE),
    (ranged(max_replicas=8), RESIZE),
    ({"workers": [{"name": "third"}]}, ADDED_GROUP),
    (ranged(pool=pool(taints=[Taint(key="other")])), NEW_CLUSTER),
    (ranged(pool=pool(taints=[Taint(key="k", value="v")])), NEW_CLUSTER),
    (ranged(pool=pool(taints=[Taint(key="k", effect="NoExecute")])), NEW_CLUSTER),
    (ranged(pool=pool(machine=Machine(gpus=4, accelerator_type="L4"))), NEW_CLUSTER),
    (ranged(pool=pool(machine=Machine(gpus=4, gpu_resource="amd.com/gpu"))), NEW_CLUSTER),
    (ranged(pod_patch={"spec": {"schedulingGates": [{"name": "queue"}]}}), NEW_CLUSTER),
    ({"name": "other"}, NEW_CLUSTER),
    ({"namespace": "other"}, OBJECT),
    ({"image": "example.com/app:2"}, NEW_CLUSTER),
    ({"ray_version": "2.61.1"}, NEW_CLUSTER),
    ({"env": {"KEY": {"secret": "other"}}}, NEW_CLUSTER),
    ({"env": {"KEY": {"key": "other"}}}, NEW_CLUSTER),
    ({"env_from_secrets": ["keys"]}, NEW_CLUSTER),
    ({"auth": {"enabled": False}}, NEW_CLUSTER),
    ({"auth": {"token": "mine"}}, NEW_CLUSTER),
    ({"auth": {"rotation": 1}}, NEW_CLUSTER),
    ({"applications": [{"name": "app", "code": "two"}]}, NEW_CLUSTER),
    ({"extra": {"of_a_later_ray": 1}}, NEW_CLUSTER),
    ({"logging_config": {"log_level": 10}}, SERVE_CONFIG),
    (serve_service(spec={"type": "NodePort"}), SERVICE),
    (serve_service(metadata={"labels": {"team": "ml"}}), SERVICE),
    (serve_service(metadata={"annotations": {"example.com/lb": "internal"}}), SERVICE),
    ({"patch": {"metadata": {"annotations": {"ray.io/overwrite-container-cmd": "true"}}}}, NEW_CLUSTER),
    ({"patch": {"spec": {"rayClusterConfig": {"suspend": True}}}}, NEW_CLUSTER),
    ({"patch": {"spec": {"rayClusterDeletionDelaySeconds": 5}}}, OBJECT),
    ({"suspended": True}, OBJECT),
    ({"upgrade_strategy": "recreate"}, OURS),
    ({"wait": {"enabled": False, "timeout_s": 5}}, OURS),
    ({"adopt": True}, OURS),
    ({"checks": {"ignore": ["small-head"], "strict": True, "production": True}}, OURS),
]


@pytest.mark.parametrize(("edit", "expected"), EDITS, ids=lambda value: str(value)[:70])
def test_a_setting_of_ours_reaches_the_cluster(edit, expected):
    assert route(BASE, merged(BASE, edit)) == expected


def varied(key, base, expected, /, **edits):
    return [({key: base}, {key: merged(base, {name: value})}, expected) for name, value in edits.items()]


def varied_item(key, base, **edits):
    return [({key: [base]}, {key: [base | {name: value}]}, NEW_CLUSTER) for name, value in edits.items()]


def exposed(kind, base, expected, **edits):
    return [({"expose": one}, {"expose": two}, how) for one, two, how in varied(kind, base, expected, **edits)]


ROUTE_EDITS = {"host": "b.example.com", "dashboard_host": "c.example.com", "annotations": {"a": "b"}}
WEB = {"namespace": "web"}
OWN_REDIS = {"redis_address": "redis:6379"}
PAIRS = [
    *varied(
        "availability", {}, NEW_CLUSTER, enabled=False, drain_s=9, max_connection_age_s=9, startup_s=9, spread=False
    ),
    *varied("availability", {}, COMPANION, disruption_budget=False),
    *varied("availability", {}, OURS, surge=False),  # The checks decide on it.
    *varied("security", {}, NEW_CLUSTER, restricted=True, user=5),
    *varied("service_account", {}, NEW_CLUSTER, name="theirs", annotations={"a": "b"}),
    *varied("ca_bundle", {"config_map": "a"}, NEW_CLUSTER, config_map="b", key="b"),
    *varied("ca_bundle", {"secret": "a"}, NEW_CLUSTER, secret="b"),
    *varied("fault_tolerance", {}, COMPANION, image="redis:9", memory="2Gi", storage="9Gi", storage_class="ssd"),
    *varied("fault_tolerance", OWN_REDIS, NEW_CLUSTER, redis_address="b:1", username="b", password="b"),
    *varied("monitoring", {}, COMPANION, prometheus="plain", labels={"a": "b"}, alerts=False, max_queued=1),
    *varied("monitoring", {}, COMPANION, max_error_share=0.5),
    *varied(
        "network_policy", {}, COMPANION, clients=[WEB | {"labels": {"a": "b"}}], ray_clients=[{"cidr": "10.0.0.1"}]
    ),
    *varied("network_policy", {}, COMPANION, scraper=WEB, operator=WEB, api_server=[]),
    *exposed("load_balancer", {}, SERVICE, annotations={"a": "b"}, source_ranges=["10.0.0.0/8"]),
    *exposed("ingress", {"host": "a"}, COMPANION, **ROUTE_EDITS, class_name="b", tls_secret="b"),
    *exposed("http_route", {"host": "a", "gateway": "a"}, COMPANION, **ROUTE_EDITS, gateway="b", gateway_namespace="b"),
    *exposed("http_route", {"host": "a", "gateway": "a"}, COMPANION, listener="b", scheme="http"),
    *varied_item(
        "model_files", {"source": "s3://a", "kind": "s3"}, source="s3://b", path="/b", variable="B", secret="b"
    ),
    *varied_item("model_files", {"source": "s3://a"}, include=["b"], anonymous=True, endpoint="https://b"),
    *varied_item("model_files", {"source": "https://a/b", "sha256": "a" * 64}, sha256="b" * 64),
    *varied_item("volumes", {"path": "/a", "claim": "a"}, path="/b", claim="b", read_only=True),
    *(
        pair
        for key in ("config_map", "secret")
        for pair in varied_item("volumes", {"path": "/a", key: "a"}, **{key: "b"})
    ),
    *varied_item("volumes", {"path": "/a", "scratch": "1Gi"}, scratch="2Gi"),
    *(({}, {key: value}, NEW_CLUSTER) for key, value in {"idle_timeout_s": 5, "pull_secrets": ["a"]}.items()),
    ({}, {"priority_class": "high"}, NEW_CLUSTER),
]


@pytest.mark.parametrize(("before", "after", "expected"), PAIRS, ids=lambda value: str(value)[:70])
def test_a_setting_for_production_reaches_the_cluster(before, after, expected):
    assert route(BASE | before, BASE | after) == expected


def test_the_table_has_every_setting_of_ours():
    edits = [*(edit for edit, _ in EDITS), *(after for _, after, _ in PAIRS)]

    def edited(name):
        return set(re.findall(r"'(\w+)':", str([edit.get(name) for edit in edits])))

    assert ServiceSpec.model_fields.keys() - ServeConfig.model_fields.keys() <= {key for edit in edits for key in edit}
    for name, field in ServiceSpec.model_fields.items():
        shared = {SecretKey} if name == "volumes" else {SecretKey, Volume}
        for model in models_under(field.annotation, set()) - models_under(ServeConfig, shared):
            assert model.model_fields.keys() <= edited(name)


def other_values(value):
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        return [value + 1, value / 2, value - 1, 1, 503]
    words = ("TEXT", "INFO", "EveryNode", "mean", "PACK", "RESTART_REPLICA", "/other", "levelno", "A100")
    # Ray imports these two as it parses them.
    importable = ["ray.serve._private.request_router.PowerOfTwoChoicesRequestRouter", "json:dumps"]
    return importable[str(value).endswith("policy") :] if str(value).startswith("ray.") else [f"{value}x", *words, None]


@pytest.mark.parametrize(
    ("at", "value"), list(leaves(EVERY_FIELD)), ids=lambda at: dotted(at) if type(at) is tuple else ""
)
def test_a_serve_setting_reaches_the_cluster(at, value):
    for other in other_values(value):
        edited = map_leaves(EVERY_FIELD, lambda where, old, new=other: new if where == at else old)
        try:
            service(**edited)
            break
        except ValidationError:
            continue
    # Ray reads the rest only when Serve starts. Each application here has logging of its own.
    in_place = {"applications": SERVE_CONFIG, "target_capacity": SERVE_CONFIG, "logging_config": OBJECT}
    assert route(EVERY_FIELD, edited) == in_place.get(at[0], NEW_CLUSTER)


def test_rays_echo_of_every_field_is_no_difference():
    snapshot = after_edit(EVERY_FIELD, EVERY_FIELD)
    assert config_difference(snapshot.config, snapshot.serve) is None
