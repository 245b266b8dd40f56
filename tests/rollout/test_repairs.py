from dataclasses import replace

import pytest

from rayserve_infra.rollout.repairs import repairs
from rayserve_infra.rollout.verdict import judge
from tests.kube.fake_api import merge_patch
from tests.rollout.recorded import GOAL, model, recorded, worker_of
from tests.rollout.running import after_edit


def deleted(goal, snapshot, **options):
    requests = [request for repair in repairs(goal, snapshot, **options) for request in repair.requests]
    return [request.path.rpartition("/")[2] for request in requests if request.method == "DELETE"]


def name(cluster):
    return cluster["metadata"]["name"]


def test_recreate_stops_the_old_cluster_only_once_kuberay_has_taken_the_edit():
    upgrading, recreate = recorded("too-few-gpus"), replace(GOAL, recreate=True)
    assert (deleted(GOAL, upgrading), deleted(recreate, upgrading)) == ([], [name(upgrading.active)])
    rejected = recorded("spec-rejected")
    assert (deleted(recreate, rejected), deleted(recreate, rejected, at_once=True)) == ([], [])
    assert deleted(recreate, recorded("missing-module")) == []


def test_going_back_calls_the_upgrade_off_and_then_stops_its_cluster():
    snapshot = recorded("too-few-gpus")
    failed = name(snapshot.pending)
    snapshot.service["spec"]["rayClusterConfig"] = snapshot.active["spec"]
    [[request]] = (repair.requests for repair in repairs(GOAL, snapshot))
    assert request.path.endswith("/rayservices/trial/status")
    called_off = replace(snapshot, now=snapshot.now + 5, service=merge_patch(snapshot.service, request.body))
    assert deleted(GOAL, called_off) == [failed]


def test_the_cluster_that_has_just_lost_the_traffic_keeps_its_minute():
    snapshot = recorded("serving")
    assert (len(snapshot.clusters), deleted(GOAL, snapshot)) == (2, [])


def test_a_pending_cluster_that_blocks_kuberay_is_stopped():
    snapshot = recorded("quota")
    snapshot.service["metadata"]["generation"] += 1
    snapshot.pending["spec"]["headGroupSpec"]["template"]["metadata"]["annotations"] = {}
    assert deleted(GOAL, snapshot) == [name(snapshot.pending)]


@pytest.mark.parametrize("moment", ["operator-down", "unwatched-namespace", "spec-rejected"])
def test_nothing_is_applied_behind_the_operators_back(moment):
    assert judge(replace(GOAL, recreate=True), recorded(moment)).repairs == []


def resized(before, after, chosen):
    snapshot = after_edit({"workers": [{"name": "gpu", **before}]}, {"workers": [{"name": "gpu", **after}]})
    snapshot.active["spec"]["workerGroupSpecs"][0]["replicas"] = chosen
    [repair] = repairs(GOAL, snapshot)
    [group] = repair.requests[0].body["spec"]["workerGroupSpecs"]
    return [group[key] for key in ("minReplicas", "replicas", "maxReplicas")]


def test_new_bounds_keep_what_the_autoscaler_chose():
    assert resized({"max_replicas": 4}, {"max_replicas": 8}, chosen=3) == [0, 3, 8]
    assert resized({"max_replicas": 4}, {"max_replicas": 2}, chosen=3) == [0, 2, 2]
    assert resized({"max_replicas": 4}, {"min_replicas": 4, "max_replicas": 4}, chosen=3) == [4, 4, 4]
    assert resized({"replicas": 1}, {"replicas": 2}, chosen=1) == [2, 2, 2]


def test_a_group_shrinks_by_its_idle_pod_once_serve_has_let_its_replicas_go():
    snapshot = recorded("serving")
    busy = worker_of(snapshot)
    snapshot.pods.append(merge_patch(busy, {"metadata": {"name": "idle"}, "status": {"podIP": "10.0.0.9"}}))
    snapshot.active["spec"]["workerGroupSpecs"][0] |= {"minReplicas": 2, "maxReplicas": 2}
    [repair] = repairs(GOAL, snapshot)
    assert repair.requests[0].body["spec"]["workerGroupSpecs"][0]["scaleStrategy"] == {"workersToDelete": ["idle"]}
    model(snapshot)["replicas"].append({"state": "STOPPING", "node_ip": "10.0.0.9"})
    assert list(repairs(GOAL, snapshot)) == []
    assert judge(GOAL, snapshot).waiting_for


def test_a_removed_setting_leaves_the_serve_service_and_other_peoples_stay():
    port = {"name": "serve", "port": 80, "targetPort": 8000}
    given = {"metadata": {"annotations": {"a": "1"}}, "spec": {"type": "NodePort", "ports": [port]}}
    snapshot = after_edit({"patch": {"spec": {"serveService": given}}}, {})
    snapshot.services["serve"]["metadata"]["annotations"]["theirs"] = "2"
    [repair] = repairs(GOAL, snapshot, at_once=True)
    service = snapshot.services["serve"] = merge_patch(snapshot.services["serve"], repair.requests[0].body)
    assert service["metadata"]["annotations"] == {"theirs": "2"}
    assert (service["spec"].get("type"), service["spec"]["ports"]) == (None, [{"name": "serve", "port": 8000}])
    assert list(repairs(GOAL, snapshot, at_once=True)) == []


def test_an_older_ray_is_made_to_import_an_application_that_loses_an_override():
    snapshot = recorded("serving")
    [repair] = repairs(replace(GOAL, reimport=("app",)), snapshot)
    first, last = (request.body for request in repair.requests)
    assert (first["applications"][0]["import_path"] != "trial:app", last) == (True, snapshot.config)


def test_the_serve_service_keeps_its_spec_while_it_leads_to_the_old_pods():
    given = {"metadata": {"labels": {"a": "1"}}, "spec": {"ports": [{"name": "serve", "port": 80, "targetPort": 8001}]}}
    snapshot = after_edit({}, {"http_options": {"port": 8001}, "patch": {"spec": {"serveService": given}}})
    assert list(repairs(GOAL, snapshot)) == []
    [repair] = repairs(GOAL, snapshot, at_once=True)
    assert list(repair.requests[0].body) == ["metadata"]


def test_a_cluster_is_stopped_for_its_refused_pods_only_if_ray_runs_nowhere_in_it():
    snapshot = recorded("spec-rejected")
    snapshot.active["status"]["conditions"].append({"type": "ReplicaFailure", "status": "True"})
    for pod in snapshot.pods:
        pod["status"]["containerStatuses"].append({"name": "sidecar", "state": {"waiting": {}}})
    assert (deleted(GOAL, snapshot), deleted(GOAL, replace(snapshot, pods=[]))) == ([], [name(snapshot.active)])


def test_an_edit_that_a_new_operator_swallowed_gets_its_cluster():
    snapshot = recorded("serving")
    worker_of(snapshot)["metadata"]["annotations"]["rayserve-infra/template-digest"] = "former"
    verdict = judge(GOAL, snapshot)
    assert (verdict.waiting_for, "swallowed" in verdict.repairs[0].action) == (
        "KubeRay to start the declared pods",
        True,
    )


def test_a_load_balancer_has_its_annotations_before_a_switch_publishes_it():
    internal = {"expose": {"load_balancer": {"annotations": {"example.com/lb": "internal"}}}}
    [repair] = repairs(GOAL, after_edit({}, internal | {"env": {"A": "b"}}))
    [request] = repair.requests
    assert (request.body["metadata"]["annotations"]["example.com/lb"], "spec" in request.body) == ("internal", False)
