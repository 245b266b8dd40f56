import re
from dataclasses import replace

import pytest

from rayserve_infra.manifests.ray_service import TEMPLATE_ANNOTATION
from rayserve_infra.rollout.verdict import judge
from tests.rollout.recorded import recorded


def edited(goal, snapshot, pattern, replacement):
    """The moment after an edit: KubeRay has seen it, and Ray still runs the old config."""
    text = re.sub(pattern, replacement, goal.serve_config)
    snapshot.service["spec"]["serveConfigV2"] = text
    return replace(goal, serve_config=text), snapshot


def test_a_serving_service_has_no_obstacle():
    assert judge(*recorded("serving")) is None


@pytest.mark.parametrize(
    ("moment", "reason"),
    [
        ("unseen", "KubeRay to act"),
        ("head-starting", "the Ray head to answer"),
        ("config-not-sent", "Ray to take this Serve config"),
        ("deploying", "application `ranker`, which is DEPLOYING"),
        ("no-traffic-yet", "traffic to move"),
        ("upgrading", "application `ranker`, which is DEPLOYING"),
    ],
)
def test_each_step_of_a_rollout_says_what_it_waits_for(moment, reason):
    assert judge(*recorded(moment)).reason.startswith(reason)


def test_a_failed_application_is_a_fault_though_kuberay_says_ready():
    goal, snapshot = recorded("missing-module")
    assert {"type": "Ready", "status": "True", "reason": "NonZeroServeEndpoints"} in snapshot.service["status"][
        "conditions"
    ]
    assert judge(goal, snapshot).message.endswith("ModuleNotFoundError: No module named 'missing'")


@pytest.mark.parametrize("moment", ["serving", "missing-module"])
def test_the_previous_configs_state_is_neither_success_nor_failure(moment):
    assert "Ray to take" in judge(*edited(*recorded(moment), "config_id: .*", "config_id: next")).reason


def test_without_a_config_id_the_applications_configs_are_compared():
    older_ray = edited(*recorded("serving"), "config_id: .*", "")
    older_ray[1].serve["applications"]["from-a-notebook"] = {"status": "DEPLOYING", "deployed_app_config": None}
    assert judge(*older_ray) is None
    assert "ranker.deployments[0].user_config.top_k" in judge(*edited(*older_ray, "top_k: 5", "top_k: 1")).reason
    assert "ranker.deployments[0]" in judge(*edited(*older_ray, r"(?s)  deployments:.*", "")).reason


def test_running_applications_on_a_cluster_without_traffic_are_not_enough():
    goal, snapshot = recorded("serving")
    assert "serve Service" in judge(goal, replace(snapshot, routes={"/old": "ranker"})).reason
    snapshot.service["status"]["pendingServiceStatus"] = {"rayClusterName": "next"}
    assert "traffic to move" in judge(goal, snapshot).reason


def test_pods_that_kuberay_left_on_the_former_template_are_a_fault():
    goal, snapshot = recorded("serving")
    head = snapshot.service["spec"]["rayClusterConfig"]["headGroupSpec"]
    head["template"]["metadata"]["annotations"][TEMPLATE_ANNOTATION] = "next"
    assert judge(goal, snapshot).rule == "edit-ignored"


def test_a_change_made_outside_pulumi_is_a_fault():
    goal, snapshot = recorded("serving")
    assert "edited outside" in judge(replace(goal, serve_config="other"), snapshot).message
    assert "deleted outside" in judge(goal, replace(snapshot, service=None)).message


def test_without_the_right_to_ask_ray_the_status_decides():
    def blind(moment):
        goal, snapshot = recorded(moment)
        return judge(goal, replace(snapshot, serve=None, routes=None, ray_forbidden=True))

    assert blind("serving") is None
    assert blind("upgrading") is not None


def test_a_pod_that_cannot_start_is_named():
    goal, snapshot = recorded("head-starting")
    status = snapshot.pods[0]["status"]
    status["conditions"] = [{"type": "PodScheduled", "status": "False", "message": "Insufficient nvidia.com/gpu"}]
    assert "has no node: Insufficient nvidia.com/gpu" in judge(goal, snapshot).reason
    status["containerStatuses"][0]["state"] = {"waiting": {"reason": "ImagePullBackOff", "message": "not found"}}
    assert judge(goal, snapshot).rule == "image-pull"
