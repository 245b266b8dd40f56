from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from rayserve_infra.findings import Refusal
from rayserve_infra.kube.api import Api
from rayserve_infra.manifests.ownership import OWNER_LABEL
from rayserve_infra.rollout import operator_start

NOW = 1_800_000_000
APPS, CORE = "/apis/apps/v1/namespaces/ops", "/api/v1/namespaces/ops"
READY = {"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1}
STARTING = READY | {"readyReplicas": 0}
NO_IMAGE = {"state": {"waiting": {"reason": "ErrImagePull", "message": "manifest unknown"}}}
CRASHED = {"state": {"terminated": {"exitCode": 1, "message": "bad flag hunter2"}}, "restartCount": 1}


def of_revision(number, **metadata):
    labels = {"app": "kuberay", "pod-template-hash": f"hash-{number}", OWNER_LABEL: "us"}
    return {"labels": labels, "annotations": {"deployment.kubernetes.io/revision": str(number)}, **metadata}


def pod(container=None, revision=2, age_s=0, **status):
    created = datetime.fromtimestamp(NOW - age_s, UTC).isoformat()
    if container:
        status["containerStatuses"] = [{"name": "operator", "image": "operator:v2", **container}]
    return {"metadata": of_revision(revision, name="op", uid="1", creationTimestamp=created), "status": status}


@pytest.fixture
def play(kube, monkeypatch):
    """Plays (status, *pods) moments one poll apart; the last lasts. Gives the seconds passed, and any refusal."""

    def run(*moments, replicas=1, poll_s=1):
        polls = []

        def show():
            status, *pods = moments[min(len(polls), len(moments) - 1)]
            spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "kuberay"}}}
            deployment = {"metadata": of_revision(2, generation=2), "spec": spec, "status": status}
            kube.objects[f"{APPS}/deployments"] = {"items": [deployment]}
            kube.objects[f"{CORE}/pods"] = {"items": pods}

        async def pause(*_):
            polls.append(poll_s)
            show()

        monkeypatch.setattr(Api, "pause", pause)
        monkeypatch.setattr(operator_start, "time", SimpleNamespace(monotonic=lambda: sum(polls)))
        kube.now = NOW
        kube.objects[f"{APPS}/replicasets"] = {"items": [{"metadata": of_revision(number)} for number in (1, 2)]}
        show()
        try:
            kube.run(operator_start.until_operator_runs, "ops", "us", print, ["hunter2"])
        except Refusal as refusal:
            return sum(polls), refusal.findings[0]
        return sum(polls), None

    return run


def test_a_running_operator_costs_one_request(play, kube):
    assert (play([READY]), len(kube.tokens)) == ((0, None), 1)


def test_one_that_is_scaled_to_zero_is_left_for_the_services_to_report(play):
    assert play([{"observedGeneration": 2}], replicas=0) == (0, None)


@pytest.mark.parametrize(
    "change", [{"observedGeneration": 1}, {"replicas": 2}, {"updatedReplicas": 0}, {"readyReplicas": 0}], ids=str
)
def test_it_waits_until_only_the_declared_version_runs(play, change):
    assert play([READY | change], [READY]) == (1, None)


@pytest.mark.parametrize(
    ("moment", "rule", "text"),
    [
        ([STARTING, pod(NO_IMAGE)], "image-name", "cannot pull operator:v2"),
        ([STARTING, pod(CRASHED)], "crash", "bad flag [secret]"),
        (
            [STARTING | {"conditions": [{"type": "ReplicaFailure", "status": "True", "message": "exceeded quota"}]}],
            "operator-down",
            "exceeded quota",
        ),
    ],
)
def test_what_cannot_heal_is_red_in_seconds(play, moment, rule, text):
    took, finding = play(moment)
    assert (took <= 6, finding.rule, text in str(finding)) == (True, rule, True)


def test_the_former_versions_fault_is_not_this_ones(play):
    assert play(*[[STARTING, pod(CRASHED, revision=1)]] * 10, [READY]) == (10, None)


def test_a_pod_that_an_earlier_attempt_left_is_tried_again(play, kube):
    assert play([STARTING, pod(CRASHED, age_s=300)], [STARTING, pod()], [READY]) == (2, None)
    assert kube.written == [f"{CORE}/pods/op"]


def test_a_node_may_take_ten_minutes(play):
    unplaced = pod(conditions=[{"type": "PodScheduled", "status": "False", "message": "0/1 nodes are available"}])
    took, finding = play([STARTING, unplaced], poll_s=100)
    assert (took, "0/1 nodes" in str(finding)) == (600, True)


@pytest.mark.parametrize(("status", "ends"), [(503, False), (403, True)])
def test_an_outage_does_not_end_the_wait_and_a_missing_right_does(play, kube, status, ends):
    kube.failures[f"{APPS}/deployments"] = [(status, {"message": "no"})]
    assert bool(play([READY])[1]) == ends
