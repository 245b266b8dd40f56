"""What a pool reads from its cluster: before an edit, and before it is deleted."""

import traceback

import pulumi
import pytest

from rayserve_infra.findings import Refusal
from rayserve_infra.kube import pool_users
from rayserve_infra.kube.api import connect
from rayserve_infra.resources.pools.record import Record
from rayserve_infra.resources.pools.vacancy import VacancyProvider
from tests.builders import manifest
from tests.cloud_pools import AKS, GKE, pool_spec

RECORDS = "/api/v1/namespaces/kube-system/configmaps"
SERVICES, CLUSTERS, PODS = "/apis/ray.io/v1/rayservices", "/apis/ray.io/v1/rayclusters", "/api/v1/pods"
OLD, NEW = pool_spec(AKS), pool_spec(AKS | {"spot": True, "disk_gb": 300})


@pytest.fixture
def deployed(kube):
    kube.objects[RECORDS] = {"items": [{"metadata": Record(OLD, "us").metadata}]}
    nodes = [{"metadata": {"labels": pool.node_labels}} for pool in (OLD, OLD, OLD, NEW)]
    kube.objects["/api/v1/nodes"] = {"items": nodes}
    return kube


def test_a_replacement_is_announced_with_the_settings_that_cause_it(deployed):
    warning = deployed.run(Record(NEW, "us").compare)
    assert (warning.rule, warning.message) == (
        "pool-replaced",
        "is replaced, for the edit to `disk_gb`, `spot`, `taints`",
    )
    assert OLD.pool_id in warning.notes[0]
    assert deployed.written == []


@pytest.mark.parametrize(
    ("edit", "seen", "count"),
    [
        ({}, None, 0),
        ({"labels": {"a": "b"}}, 3, 3),
        ({"max_nodes": 9}, 3, 3),
        ({"max_nodes": 2}, 3, 2),
        ({"min_nodes": 4}, 3, 4),
    ],
)
def test_an_edit_in_place_is_not_and_keeps_the_nodes_that_there_are(deployed, edit, seen, count):
    record = Record(pool_spec(AKS | edit), "us")
    assert deployed.run(record.compare) is None
    assert (record.nodes_now, record.node_count) == (seen, count)


@pytest.mark.parametrize(
    ("pool", "argument", "rule"), [(GKE, "version", "pool-replaced"), (AKS, "vnet_subnet_id", "pool-rolls")]
)
@pytest.mark.parametrize("value", ["old", "new", None])
def test_a_value_from_another_resource_is_compared_once_it_is_known(kube, engine, pool, argument, rule, value):
    def record(output):
        return Record(pool_spec(pool | {"provider_args": {argument: output}}), "us")

    async def program():
        before = await pulumi.Output.from_input(record(pulumi.Output.from_input("old")).metadata).future()
        kube.objects[RECORDS] = {"items": [{"metadata": before}]}
        async with connect(kube.credentials) as api:
            return str(await record(pulumi.Output.from_input(value or pulumi.UNKNOWN)).compare(api))

    said = engine.run(program, preview=True)
    assert (f"[{rule}]" in said, "unless a value" in said) == (value != "old", value is None)


def test_another_stacks_pool_of_the_same_name_is_refused(deployed):
    with pytest.raises(Refusal, match="the stack us has a pool `gpu`"):
        deployed.run(Record(OLD, "them").compare)
    assert deployed.run(Record(pool_spec(AKS, "other"), "them").compare) is None


def ray_objects(pool, phase="Running"):
    service = manifest(workers=[{"name": "w", "pool": pool}])
    cluster = service["spec"]["rayClusterConfig"]
    named = {"name": "text-x", "namespace": "default", "labels": {"ray.io/is-ray-node": "yes"}}
    pod = {"metadata": named, "spec": cluster["workerGroupSpecs"][0]["template"]["spec"], "status": {"phase": phase}}
    return {
        SERVICES: {"items": [service]},
        CLUSTERS: {"items": [{"metadata": named, "spec": cluster}]},
        PODS: {"items": [pod]},
    }


def delete(kube):
    props = {"kubeconfig": kube.kubeconfig(), "context": "fake", "selector": OLD.node_selector}
    VacancyProvider().delete("id", props)


def test_a_pool_that_a_service_still_declares_is_kept_with_no_traceback(kube, monkeypatch):
    kube.objects |= ray_objects(OLD)
    with pytest.raises(Refusal, match="the RayService default/text still asks for it") as raised:
        delete(kube)
    assert "File " not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("left_behind", "says"), [(CLUSTERS, "Ray cluster default/text-x"), (PODS, "pod default/text-x")]
)
def test_a_pool_is_kept_until_the_old_cluster_and_its_pods_are_gone(kube, left_behind, says, monkeypatch):
    monkeypatch.setattr(pool_users, "POLL_S", 0)
    kube.objects |= ray_objects(NEW)
    kube.failures[left_behind] = [(200, ray_objects(OLD)[left_behind])] * 4
    with pytest.raises(Refusal, match=says):
        kube.run(pool_users.until_vacated, OLD.node_selector, 0)
    delete(kube)
    assert kube.failures[left_behind] == []


def test_a_pod_that_has_ended_and_a_cluster_with_no_kuberay_hold_nothing(kube):
    kube.objects[PODS] = ray_objects(OLD, "Failed")[PODS]
    assert kube.run(pool_users.until_vacated, OLD.node_selector, 0) is None


@pytest.mark.parametrize(
    ("edit", "changes", "replaces"),
    [({}, False, []), ({"kubeconfig": "new"}, True, []), ({"selector": NEW.node_selector}, True, ["selector"])],
)
def test_only_a_new_selector_starts_a_wait(edit, changes, replaces):
    olds = {"context": "a", "selector": OLD.node_selector}
    diff = VacancyProvider().diff("id", olds, olds | edit)
    assert (diff.changes, diff.replaces) == (changes, replaces)
