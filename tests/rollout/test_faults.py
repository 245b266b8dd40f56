"""Faults that the local cluster cannot show as they are. The messages are those of the programs named."""

from dataclasses import replace

import pytest

from rayserve_infra.rollout.verdict import judge
from tests.rollout.recorded import GOAL, declare, model, recorded, red, worker_of

# Cluster Autoscaler, and then Karpenter.
TRIGGERED = ("TriggeredScaleUp", "pod triggered scale-up: [{gpu-pool 0->1 (max: 3)}]")
STOCK_OUT = ("FailedScaleUp", "Node scale up in zones a associated with this pod failed: GCE out of resources.")
BACKED_OFF = ("NotTriggerScaleUp", "pod didn't trigger scale-up: 1 in backoff after failed scale-up")
AT_LIMIT = ("NotTriggerScaleUp", "pod didn't trigger scale-up: 1 max node group size reached")
NOMINATED = ("Nominated", "Pod should schedule on: nodeclaim/gpu-1")
NO_TYPE = ("FailedScheduling", "Failed to schedule pod, all available instance types exceed limits for nodepool")


def with_autoscaler(moment, *answers):
    snapshot = recorded(moment)
    snapshot = replace(snapshot, evidence=replace(snapshot.evidence, may_add_nodes=True))
    pod = next(pod for pod in snapshot.pods_of(snapshot.attempt) if "nodeName" not in pod["spec"])
    for index, (reason, message) in enumerate(answers):
        when = {"creationTimestamp": f"2100-01-01T00:00:0{index}Z"}
        snapshot.evidence.events.append(
            {"metadata": when, "involvedObject": pod["metadata"], "reason": reason, "message": message}
        )
    return snapshot


@pytest.mark.parametrize(
    ("answers", "rules"),
    [
        ([], []),
        ([TRIGGERED], []),
        ([NOMINATED], []),
        ([TRIGGERED, STOCK_OUT], ["no-capacity"]),
        ([TRIGGERED, BACKED_OFF], ["no-capacity"]),
        ([STOCK_OUT, TRIGGERED], []),
        ([AT_LIMIT], ["no-room"]),
        ([NOMINATED, NO_TYPE], ["no-room"]),
    ],
)
def test_a_node_that_may_come_is_progress_until_the_autoscaler_says_no(answers, rules):
    assert red(with_autoscaler("too-few-gpus", *answers)) == rules


def test_a_node_on_its_way_is_waited_for_but_a_silent_autoscaler_is_not():
    silent, busy = with_autoscaler("selector"), with_autoscaler("selector", TRIGGERED)
    assert [red(replace(snapshot, now=snapshot.now + 900)) for snapshot in (silent, busy)] == [["no-node"], []]


def test_a_clouds_new_node_gets_time_to_offer_its_gpus():
    snapshot = recorded("too-few-gpus")
    for node in snapshot.evidence.nodes:
        node["spec"]["providerID"] = "gce://project/zone/node"
        node["status"]["allocatable"].pop("nvidia.com/gpu", None)
        born = max(pod["metadata"]["creationTimestamp"] for pod in snapshot.pods)
        node["metadata"]["creationTimestamp"] = born
    assert (red(snapshot), red(replace(snapshot, now=snapshot.now + 700))) == ([], ["no-room"])


def test_another_services_upgrade_will_give_its_gpus_back():
    snapshot = recorded("too-few-gpus")
    for cluster in ("other-old", "other-new"):
        labels = {"rayserve-infra/service": "other", "ray.io/cluster": cluster}
        snapshot.evidence.neighbours.append({"metadata": {"labels": labels}, "spec": {"nodeName": "gpu-node"}})
    assert red(snapshot) == []
    snapshot.evidence.neighbours[-1]["spec"] = {}
    assert red(snapshot) == ["no-room"]


@pytest.mark.parametrize(
    ("said", "rules"),
    [
        ("pull access denied, repository does not exist or may require authorization", ["image-credentials"]),
        ("failed to fetch anonymous token: unexpected status: 403 Forbidden", ["image-credentials"]),
        ("manifest for IMAGE not found: manifest unknown", ["image-name"]),
        ("no match for platform in manifest: not found", ["image-platform"]),
        ("dial tcp: lookup registry.example.com: no such host", ["registry-unreachable"]),
        ('Head "https://example.com/v2/denied/manifests/1": dial tcp: i/o timeout', ["registry-unreachable"]),
        ("tls: failed to verify certificate: x509: certificate signed by unknown authority", ["registry-unreachable"]),
        ("429 Too Many Requests", []),
        ("pull QPS exceeded", []),
    ],
)
def test_the_reasons_for_a_failed_pull_are_told_apart(said, rules):
    snapshot = recorded("wrong-image-name")
    snapshot.evidence.events.clear()
    snapshot.head_of(snapshot.attempt)["status"]["containerStatuses"][0]["state"]["waiting"]["message"] = said
    assert red(snapshot) == rules


@pytest.mark.parametrize(
    ("settings", "never_fits"),
    [
        ({"ray_actor_options": {"num_cpus": 1, "num_gpus": 1}}, False),
        ({"ray_actor_options": {"num_cpus": 1.5}}, True),
        ({"ray_actor_options": {"memory": 2**32}}, True),
        ({"ray_actor_options": {"resources": {"index": 1}}}, True),
        ({"ray_actor_options": {"resources": {"node:__internal_head__": 0.1, "TPU": 1}}}, False),
        ({"ray_actor_options": {"accelerator_type": "L4"}}, False),
        ({"ray_actor_options": {"num_cpus": 1, "label_selector": {"tier": "gold"}}}, True),
        ({"ray_actor_options": {"num_cpus": 1, "label_selector": {"tier": "!gold"}}}, False),
        ({"ray_actor_options": {"num_cpus": 1, "label_selector": {"a": "b"}, "fallback_strategy": [{}]}}, False),
        ({"placement_group_bundles": [{"GPU": 0.5}, {"GPU": 0.5}]}, False),
        ({"placement_group_bundles": [{"GPU": 1}, {"GPU": 1}]}, True),
    ],
)
def test_only_a_replica_that_is_proved_not_to_fit_is_a_fault(settings, never_fits):
    snapshot = recorded("replica-too-large")
    model(snapshot)["deployment_config"] |= {"ray_actor_options": {}} | settings
    assert red(snapshot) == ["replica-never-fits"] * never_fits


@pytest.mark.parametrize(("autoscaled", "rules"), [(True, []), (False, ["replica-never-fits"])])
def test_the_ceiling_counts_only_where_an_autoscaler_can_reach_it(autoscaled, rules):
    snapshot = recorded("too-many-replicas")
    cluster = snapshot.spec["rayClusterConfig"]
    cluster["enableInTreeAutoscaling"], cluster["workerGroupSpecs"][0]["maxReplicas"] = autoscaled, 3
    assert red(snapshot) == rules


def test_bundles_that_the_code_sets_are_read_from_rays_message():
    snapshot = recorded("replica-too-large")
    model(snapshot)["deployment_config"]["ray_actor_options"] = {}
    model(snapshot)["message"] = 'Resources required for each replica: [{"CPU": 1}, {"GPU": 8.0}], total resources'
    assert "needs 8 GPU in one pod" in judge(GOAL, snapshot).faults[0].cause


def test_a_pod_that_was_added_for_load_may_find_no_room():
    snapshot, crowded = recorded("serving"), recorded("too-few-gpus")
    extra = next(pod for pod in crowded.pods_of(crowded.attempt) if "nodeName" not in pod["spec"])
    extra["metadata"] |= {key: worker_of(snapshot)["metadata"][key] for key in ("labels", "annotations")}
    snapshot.pods[:] = [*snapshot.pods_of(snapshot.active), extra]
    assert judge(GOAL, snapshot).waiting_for is None
    assert red(replace(snapshot, routes=None)) == []


def test_a_pull_that_is_under_way_again_is_no_fault():
    snapshot = recorded("unreachable-registry")
    for event in snapshot.events_of(worker_of(snapshot), "Pulling"):
        event["lastTimestamp"] = "2100-01-01T00:00:00Z"
    assert red(snapshot) == []


def test_pods_that_a_spot_node_took_along_have_not_crashed():
    snapshot = recorded("crash-with-no-restart")
    snapshot.pods[:] = snapshot.pods_of(snapshot.active)
    for event in snapshot.evidence.events:
        event["message"] = event["message"].replace("ExitCode:2,", "ExitCode:137,")
    assert red(snapshot) == []


def test_a_gpu_drivers_version_mismatch_is_not_rays():
    snapshot = recorded("crash")
    snapshot.evidence.logs["headgroup/ray"] = "Failed to initialize NVML: Driver/library version mismatch"
    assert red(snapshot) == ["crash"]


def test_an_upgrade_whose_placed_pods_hold_its_replicas_gets_the_rest_after_the_switch():
    assert red(declare(recorded("too-few-gpus"), "num_replicas: 3", "num_replicas: 2")) == []
