import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.kube.api import ApiError
from rayserve_infra.rollout import wait
from rayserve_infra.rollout.masking import masked
from rayserve_infra.rollout.objects import condition
from tests.builders import refusal
from tests.rollout.recorded import GOAL, application, declare, recorded

SERVING, LOADING = recorded("serving"), recorded("loading")
SECRETS = ["hunter2\n", "{\n  first-line\n  zwölf\n}"]


def failed(message):
    snapshot = recorded("serving")
    application(snapshot).update(status="DEPLOY_FAILED", message=message)
    return snapshot


class Stage:
    """Plays moments one poll apart, on a clock of its own. The last one lasts."""

    def __init__(self):
        self.polls, self.shown, self.told, self.sent, self.replies = 0, [], [], [], []
        self.pauses, self.evidence_read_at = [], []
        self.goal = replace(GOAL, token="the-token")

    def __call__(self, *moments, waits=True, writes=True):
        self.moments = moments
        announce = self.told.append if writes else None
        watch = wait.Watch(self, self.goal, self.shown.append, announce, SECRETS)
        asyncio.run(watch.until_serving(60) if waits else watch.apply_without_waiting())

    async def observe(self, *_):
        moment = self.moments[min(self.polls, len(self.moments) - 1)]
        self.polls += 1
        if isinstance(moment, Exception):
            raise moment
        return moment

    async def pause(self, seconds):
        self.pauses.append(seconds)

    async def send(self, request, headers):
        self.sent.append(request.method)
        assert bool(headers) == ("/proxy/" in request.path), "Ray's token goes to Ray alone"
        if self.replies:
            raise self.replies.pop(0)


@pytest.fixture
def stage(monkeypatch):
    async def nothing(*_):
        return []

    async def unchanged(api, goal, snapshot, earlier, anew):
        stage.evidence_read_at += [stage.polls] * anew
        return snapshot

    stage = Stage()
    stand_ins = {"observe": stage.observe, "investigate": unchanged, "aftermath": nothing, "pod_secrets": nothing}
    for name, value in {**stand_ins, "POLL_S": 0, "time": SimpleNamespace(monotonic=lambda: stage.polls)}.items():
        monkeypatch.setattr(wait, name, value)
    return stage


def replaced():
    return declare(recorded("serving"), "num_gpus: 1", "num_gpus: 0")


def too_small():
    snapshot = recorded("serving")
    snapshot.spec["rayClusterConfig"]["workerGroupSpecs"][0]["maxReplicas"] = 5
    return snapshot


def test_a_well_service_takes_one_look_and_no_write(stage):
    stage(SERVING)
    assert (stage.polls, stage.sent, stage.shown) == (1, [], [])


def test_a_switch_is_green_two_seconds_after_it_was_first_seen_and_no_sooner(stage):
    stage(LOADING, LOADING, replace(SERVING, now=SERVING.switched_at))
    assert stage.polls == 3 + 2
    assert stage.pauses == [wait.POLL_S] * 2 + [0.25] * 2


def test_a_switch_that_does_not_come_is_polled_at_the_usual_pace(stage):
    stuck = recorded("serving")
    condition(stuck.service, "Ready")["status"] = "False"
    assert "traffic to move" in refusal(stage, stuck)[""].message
    assert set(stage.pauses[6:]) == {wait.POLL_S}


def test_evidence_is_read_less_often_while_nothing_changes_and_no_fault_shows(stage):
    stage(*[LOADING] * 5, *[recorded("room-is-coming")] * 3, SERVING)
    assert stage.evidence_read_at == [1, 4, 6, 7, 8]


def test_outages_expired_credentials_and_a_passing_fault_do_not_end_the_wait(stage):
    signed_out = Refusal(Finding("cluster-access", (), "the plugin failed", "sign in"))
    stage(LOADING, *[ApiError("down")] * 20, ApiError("expired", 401), *[signed_out] * 20, *[failed("x")] * 5, SERVING)
    assert stage.shown[1:3] == ["waiting for the API server: down", "waiting for the API server: expired"]


def test_a_lasting_fault_ends_it_early_and_repeats_no_secret(stage):
    said = r"{} b'hunter2\n' the-token first-line b'zw\xc3\xb6lf' https://me:pw@host/a?sig=abc&b" + "\x1b[31m"
    finding = refusal(stage, LOADING, failed(said))[""]
    assert finding.notes == (
        r"| {} b'[secret]\n' [secret] [secret] b'[secret]' https://[secret]@host/a?sig=[secret]&b",
    )
    assert stage.polls < 10


def test_the_time_that_a_fault_could_heal_does_not_count(stage):
    stage(*[recorded("room-is-coming")] * 30, *[recorded("too-few-gpus")] * 3, SERVING)
    assert any("that may pass" in step for step in stage.shown)


def test_a_timeout_says_what_it_waited_for(stage):
    assert "60 s of waiting for `Model` of application `app`" in refusal(stage, LOADING)[""].message


def test_a_missing_right_is_a_fault(stage):
    assert refusal(stage, ApiError("pods is forbidden", 403))[""].rule == "cluster-access"


@pytest.mark.parametrize(("moment", "retry"), [("crash", ["DELETE"]), ("constructor", ["PUT", "PUT"])])
def test_a_fault_that_was_there_from_the_start_is_tried_again_once(stage, moment, retry):
    refusal(stage, recorded(moment))
    assert stage.sent == retry


def test_a_fault_of_this_attempt_is_not_tried_again(stage):
    refusal(stage, LOADING, recorded("crash"))
    assert (stage.sent, stage.polls) == ([], 2)


def test_a_pod_that_runs_ray_is_never_deleted(stage):
    refusal(stage, recorded("autoscaler-crash"))
    assert stage.sent == []


def test_kuberay_gets_its_turn_before_the_config_is_sent(stage):
    stage(*[replaced()] * 4, SERVING)
    assert stage.sent == []


@pytest.mark.parametrize(
    ("replies", "rule"),
    [
        ([], "config-differs"),
        ([ApiError("bad field", 400)], "config-rejected"),
        ([ApiError("no", 403)], "config-differs"),
    ],
)
def test_a_config_that_ray_does_not_take_from_us_either_is_a_fault(stage, replies, rule):
    stage.replies = replies
    assert (refusal(stage, replaced())[""].rule, stage.sent, stage.polls < 15) == (rule, ["PUT"], True)


@pytest.mark.parametrize("waits", [True, False])
def test_a_write_that_meets_a_conflict_is_sent_again(stage, waits):
    stage.replies = [ApiError("modified", 409)]
    stage(too_small(), too_small(), SERVING, waits=waits)
    assert (stage.sent, stage.told) == (["PATCH", "PATCH"], ["resizing `gpu` to between 1 and 5 pods"])


@pytest.mark.parametrize("waits", [True, False])
def test_an_edit_that_may_not_be_applied_is_red(stage, waits):
    stage.replies = [ApiError("rayclusters is forbidden", 403)]
    assert "rayclusters is forbidden" in str(refusal(lambda: stage(too_small(), waits=waits))[""])


@pytest.mark.parametrize("moment", [too_small(), replaced(), recorded("crash"), recorded("quota")], ids=range(4))
def test_a_watch_that_may_not_write_reports_instead(stage, moment):
    assert refusal(lambda: stage(moment, writes=False))[""].rule != "timeout"
    assert stage.sent == []


def test_the_status_decides_only_when_ray_has_long_been_out_of_reach_and_never_answered(stage):
    shut_out = replace(SERVING, now=SERVING.now + 10, serve=None, routes=None, no_way_in=True)
    stage(shut_out)
    assert 15 <= stage.polls < 20
    stage.polls = 0
    assert refusal(stage, LOADING, shut_out)[""].rule == "timeout"


def test_rays_own_account_counts_when_only_its_proxy_is_out_of_reach(stage):
    unhealthy = replace(recorded("serving"), now=SERVING.now + 10, routes=None, no_way_in=True)
    application(unhealthy)["status"] = "DEPLOYING"
    assert refusal(stage, unhealthy)[""].rule == "timeout"


def test_without_waiting_recreate_leaves_the_old_cluster_if_the_edit_is_not_accepted(stage):
    stage.goal = replace(stage.goal, recreate=True)
    assert "has not accepted" in refusal(lambda: stage(recorded("spec-rejected"), waits=False))[""].message
    assert stage.sent == []


def test_a_field_of_a_json_secret_is_masked():
    assert masked("key 0123456789 of type", ['{"key": "0123456789", "kind": "type"}']) == "key [secret] of type"


def test_a_watch_that_may_not_write_names_a_refused_config_and_not_the_difference_that_it_leaves(stage):
    assert refusal(lambda: stage(recorded("config-rejected"), writes=False))[""].rule == "config-rejected"
