"""Green, on its way, or red: judged from recorded snapshots, as they are or with one thing changed."""

import re
from copy import deepcopy
from dataclasses import replace

import pytest

from rayserve_infra.manifests.stamps import TEMPLATE_ANNOTATION
from rayserve_infra.rollout.config import parse_config
from rayserve_infra.rollout.differences import config_difference
from rayserve_infra.rollout.objects import condition, seconds
from rayserve_infra.rollout.verdict import judge
from tests.faults import FAULTS
from tests.ray_schema import rays_account
from tests.rollout.recorded import GOAL, application, declare, model, recorded, red, worker_of


@pytest.mark.parametrize(("name", "case"), FAULTS.items(), ids=FAULTS)
def test_each_fault_is_red_soon_with_its_cause_evidence_and_fix(name, case):
    assert case.is_told_by(judge(GOAL, recorded(name)))


@pytest.mark.parametrize(
    ("moment", "step"),
    [
        ("head-starting", "Ray to answer on the head pod"),
        ("loading", "`Model` of application `app` (0 of 1 replica running): its constructor, which loads the model"),
    ],
)
def test_a_healthy_rollout_says_what_it_waits_for_and_is_never_red(moment, step):
    snapshot = recorded(moment)
    assert step in judge(GOAL, snapshot).waiting_for
    assert red(snapshot) == []


def test_a_switch_counts_only_once_it_has_had_time_to_reach_the_nodes():
    snapshot = recorded("serving")
    switched_at = seconds(condition(snapshot.service, "UpgradeInProgress")["lastTransitionTime"])
    assert "traffic to move" in judge(GOAL, replace(snapshot, now=switched_at)).waiting_for


def test_gpus_that_a_stopping_pod_holds_are_waited_for():
    assert red(recorded("room-is-coming")) == []


def test_a_serving_service_is_green():
    assert judge(GOAL, recorded("serving")).waiting_for is None


@pytest.mark.parametrize("moment", ["serving", "missing-module", "replica-too-large", "constructor"])
def test_the_state_of_the_previous_config_is_neither_success_nor_failure(moment):
    snapshot = declare(recorded(moment), "config_id: .*", "config_id: next")
    snapshot.service["status"]["observedGeneration"] = snapshot.service["metadata"]["generation"]
    assert (judge(GOAL, snapshot).waiting_for, red(snapshot)) == ("Ray to take this Serve config", [])


@pytest.mark.parametrize("moment", ["private-image", "taint", "crash", "quota", "constructor", "no-wget"])
def test_the_faults_of_a_cluster_with_the_former_pods_are_not_blamed(moment):
    snapshot = recorded(moment)
    snapshot.spec["rayClusterConfig"]["headGroupSpec"]["template"]["metadata"]["annotations"][TEMPLATE_ANNOTATION] = "2"
    assert red(snapshot, replace(GOAL, since=snapshot.now)) == []
    assert judge(GOAL, snapshot).waiting_for


@pytest.mark.parametrize("moment", ["spec-rejected", "config-rejected"])
def test_a_rejection_from_before_the_edit_is_not_blamed(moment):
    snapshot = recorded(moment)
    snapshot.service["metadata"]["managedFields"].append({"time": "2100-01-01T00:00:00Z"})
    assert red(snapshot) == []


def test_pods_that_failed_before_this_attempt_are_not_counted():
    snapshot = recorded("crash-with-no-restart")
    snapshot.pods[:] = snapshot.pods_of(snapshot.active)
    assert (red(snapshot), red(snapshot, replace(GOAL, since=snapshot.now + 1))) == (["crash"], [])


def test_a_single_crash_may_be_bad_luck():
    snapshot = recorded("crash")
    snapshot.head_of(snapshot.pending)["status"]["containerStatuses"][0]["restartCount"] = 0
    assert red(snapshot) == []


def test_without_a_config_id_the_applications_configs_are_compared():
    older_ray = declare(recorded("serving"), "config_id: .*", "")
    assert judge(GOAL, older_ray).waiting_for is None
    assert "Ray to take" in judge(GOAL, declare(older_ray, "num_gpus: 1", "num_gpus: 0")).waiting_for
    assert "Ray to take" in judge(GOAL, declare(older_ray, r"(?s)  deployments:.*", "")).waiting_for


def test_a_notebooks_application_does_not_count_but_a_removed_one_must_be_gone():
    snapshot = recorded("serving")
    other = snapshot.serve["applications"]["other"] = {"status": "DEPLOY_FAILED", "deployments": {}}
    assert judge(GOAL, snapshot).waiting_for is None
    other["status"] = "DELETING"
    assert judge(GOAL, snapshot).waiting_for == "application `other` to be removed"


def test_zero_replicas_and_idle_workers_that_are_not_ready_are_healthy():
    snapshot = recorded("serving")
    worker_of(snapshot)["status"]["conditions"] = []
    assert "to be ready for traffic" in judge(GOAL, snapshot).waiting_for
    model(snapshot).update(replicas=[], target_num_replicas=0, num_running_replicas_at_target_version=0)
    assert judge(GOAL, snapshot).waiting_for is None


def test_replicas_that_serve_adds_for_load_are_not_waited_for_but_a_raised_minimum_is():
    snapshot = recorded("serving")
    model(snapshot).update(status="UPSCALING", target_num_replicas=3)
    scaling = model(snapshot)["deployment_config"]["autoscaling_config"] = {"min_replicas": 1}
    assert judge(GOAL, snapshot).waiting_for is None
    scaling["min_replicas"] = 2
    assert "1 of 3 replicas running" in judge(GOAL, snapshot).waiting_for


def test_a_missing_worker_is_waited_for_though_every_application_runs():
    snapshot = recorded("serving")
    snapshot.pods.remove(worker_of(snapshot))
    assert judge(GOAL, snapshot).waiting_for == "1 more pod in group `gpu`"


def test_an_image_that_is_being_pulled_is_named():
    snapshot = recorded("head-starting")
    head = snapshot.head_of(snapshot.attempt)
    head["status"]["containerStatuses"][0]["state"] = {"waiting": {"reason": "ContainerCreating"}}
    snapshot.evidence.events[:] = [event | {"reason": "Pulling"} for event in snapshot.events_of(head, "Pulled")]
    assert re.fullmatch(r"the image \S*rayproject/ray\S* on node cpu-node", judge(GOAL, snapshot).waiting_for)


def test_traffic_must_have_moved_and_a_proxy_must_know_the_routes():
    snapshot = recorded("serving")
    assert "serve Service" in judge(GOAL, replace(snapshot, routes={"/old": "app"})).waiting_for
    assert "traffic to move" in judge(GOAL, replace(snapshot, now=snapshot.now - 5)).waiting_for


def test_an_unhealthy_application_gets_time_to_recover():
    snapshot = recorded("serving")
    application(snapshot).update(status="UNHEALTHY", message="a health check failed")
    [fault] = judge(GOAL, snapshot).faults
    assert (fault.rule, fault.patience_s) == ("unhealthy", 60)


def test_an_edit_outside_pulumi_is_a_fault_but_kuberays_own_spelling_is_not():
    snapshot = recorded("serving")
    goal = replace(GOAL, spec=deepcopy(snapshot.spec) | {"excludeHeadPodFromServeSvc": False})
    container = goal.spec["rayClusterConfig"]["headGroupSpec"]["template"]["spec"]["containers"][0]
    container["resources"]["limits"]["memory"] = "3072Mi"
    assert judge(goal, snapshot).waiting_for is None
    container["image"] = "declared:1"
    verdict = judge(goal, snapshot)
    assert ("containers[0].image" in verdict.faults[0].cause, verdict.repairs) == (True, [])
    assert "deleted outside" in judge(goal, replace(snapshot, service={})).faults[0].cause


def test_a_suspended_service_is_done_once_its_pods_are_gone():
    snapshot = recorded("serving")
    running = replace(GOAL, spec=deepcopy(snapshot.spec))
    snapshot.service["spec"]["suspend"] = True
    snapshot.service["status"]["conditions"].append({"type": "Suspended", "status": "True"})
    assert "pods to stop" in judge(GOAL, snapshot).waiting_for
    assert judge(GOAL, replace(snapshot, pods=[])).waiting_for is None
    assert red(replace(snapshot, pods=[]), running) == ["drift"]


def test_without_the_right_to_ask_ray_a_settled_status_decides():
    def blind(moment, later_s=0):
        snapshot = recorded(moment)
        return replace(snapshot, serve=None, routes=None, blind=True, now=snapshot.now + later_s)

    assert judge(GOAL, blind("serving")).waiting_for == "the RayService's status to settle"
    assert judge(GOAL, blind("serving", 10)).waiting_for is None
    assert judge(GOAL, blind("loading", 10)).waiting_for
    assert red(blind("private-image")) == ["image-credentials"]


def test_an_operator_that_says_nothing_is_a_fault_only_after_a_while():
    snapshot = recorded("operator-down")
    snapshot.evidence.operators.clear()
    assert (red(snapshot), red(replace(snapshot, now=snapshot.now + 100))) == ([], ["operator-silent"])


def test_a_first_start_that_records_no_new_generation_is_not_the_operators_fault():
    snapshot = recorded("head-starting")
    snapshot.service["metadata"]["generation"] += 1
    snapshot.service["status"]["conditions"] = [{"type": "Ready", "status": "False", "reason": "Initializing"}]
    assert red(replace(snapshot, now=snapshot.now + 600)) == []


def test_a_hand_written_config_is_read_as_kuberay_reads_it():
    assert parse_config("args: {0.5: a, rate: 1e-3, day: 2024-01-01}") == {
        "args": {"0.5": "a", "rate": 0.001, "day": "2024-01-01"}
    }


def test_a_hand_written_spec_with_no_pod_gets_kuberays_verdict():
    snapshot = recorded("spec-rejected")
    snapshot.service["spec"]["rayClusterConfig"] = {"headGroupSpec": {"template": {}}}
    assert red(snapshot) == ["spec-rejected"]


def test_the_order_of_log_attributes_is_rays_own():
    def config(*names):
        return {"applications": [{"import_path": "a:b", "logging_config": {"additional_log_standard_attrs": [*names]}}]}

    account = rays_account(config("name", "lineno"))
    assert [config_difference(config(*names), account) for names in (["name", "lineno"], ["lineno", "name"])] == [
        None
    ] * 2
    assert config_difference(config("name"), account)
