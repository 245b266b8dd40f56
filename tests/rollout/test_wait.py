import asyncio
from types import SimpleNamespace

import pytest

from rayserve_infra.kube.api import ApiError
from rayserve_infra.rollout import wait
from rayserve_infra.rollout.observe import observe
from tests.builders import refusal
from tests.rollout.recorded import recorded

GOAL, SERVING = recorded("serving")
DEPLOYING = recorded("deploying")[1]


def failed(message):
    _, snapshot = recorded("serving")
    snapshot.serve["applications"]["ranker"] |= {"status": "DEPLOY_FAILED", "message": message}
    return snapshot


class Watch:
    """Plays moments one poll apart, on a clock of its own. The last one lasts."""

    def __init__(self):
        self.polls, self.reports = 0, []

    def __call__(self, *moments):
        async def look():
            moment = moments[min(self.polls, len(moments) - 1)]
            self.polls += 1
            if isinstance(moment, Exception):
                raise moment
            return moment

        return asyncio.run(
            wait.wait_until_serving(GOAL, look, 60, self.reports.append, ["hunter2\n", "{\n  first-line\n  zwölf\n}"])
        )


@pytest.fixture
def watch(monkeypatch):
    watch = Watch()
    monkeypatch.setattr(wait, "POLL_S", 0)
    monkeypatch.setattr(wait, "time", SimpleNamespace(monotonic=lambda: watch.polls))
    return watch


def test_an_outage_and_a_passing_fault_do_not_end_the_wait(watch):
    assert watch(DEPLOYING, DEPLOYING, ApiError("down"), *[failed("old")] * 5, SERVING) == SERVING
    assert watch.reports == ["waiting for application `ranker`, which is DEPLOYING", "waiting for the API server: down"]


def test_a_lasting_fault_ends_it_early_and_repeats_no_secret(watch):
    finding = refusal(watch, failed(r"{} b'hunter2\n' the-token first-line b'zw\xc3\xb6lf'"))[""]
    assert finding.message.endswith(r"{} b'[secret]\n' [secret] [secret] b'[secret]'")
    assert watch.polls < 15


def test_a_timeout_says_what_it_waited_for(watch):
    assert refusal(watch, DEPLOYING)[""].message.endswith(
        "60 s of waiting for application `ranker`, which is DEPLOYING"
    )


def test_a_missing_right_is_a_fault(watch):
    assert refusal(watch, ApiError("pods is forbidden", 403))[""].rule == "cluster-access"


@pytest.mark.parametrize(
    ("message", "forbidden"), [('cannot get resource "services/proxy"', True), ("bad token", False)]
)
def test_the_api_servers_refusal_is_told_from_rays(kube, message, forbidden):
    cluster = SERVING.service["status"]["activeServiceStatus"]["rayClusterName"]
    kube.objects["/apis/ray.io/v1/namespaces/ray-dev/rayservices/embedder"] = SERVING.service
    dashboard = f"/api/v1/namespaces/ray-dev/services/{cluster}-head-svc:8265/proxy/api/serve/applications/"
    kube.failures[dashboard] = [(403, {"message": message})]
    assert kube.run(observe, GOAL).ray_forbidden == forbidden
