"""Each field of the models is changed in turn, and must reach the cluster by the route that the manual names."""

from copy import deepcopy

import pytest
from pydantic import ValidationError

from rayserve_infra import Machine, PoolDescription, SecretKey, ServiceSpec, Taint
from rayserve_infra.findings import dotted
from rayserve_infra.manifests.patch import merged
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
    return OURS if rendered(before) == rendered(after) else OBJECT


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


def test_the_table_has_every_setting_of_ours():
    def edited(*path):
        found = [edit for edit, _ in EDITS]
        for step in path:
            found = [item for entry in found if step in entry for item in listed(entry[step])]
        return {key for entry in found for key in entry}

    def listed(value):
        return value if isinstance(value, list) else [value]

    assert ServiceSpec.model_fields.keys() - ServeConfig.model_fields.keys() <= edited()
    for name, field in ServiceSpec.model_fields.items():
        for model in models_under(field.annotation, set()) - models_under(ServeConfig, {SecretKey}):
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
