"""Updates and losses under load. `make drills` also runs each on plain KubeRay, and prints the figures of both."""

import json
import os

import pytest

from sandbox.system import SandboxError, wait_for
from tests.e2e.neighbours import named
from tests.e2e.trial import NAMESPACE, application, model, worker

OURS, PLAIN = "rayserve-infra", "plain KubeRay"
SIDES = [OURS, PLAIN] if os.environ.get("DRILLS") else [OURS]


@pytest.fixture(scope="module")
def table():
    figures = {}
    yield figures
    print(f"\n\n| Drill | {' | '.join(SIDES)} |\n|---|{'---|' * len(SIDES)}")
    for drill, sides in figures.items():
        print(f"| {drill} | {' | '.join(sides.get(side, '') for side in SIDES)} |")


@pytest.fixture(scope="module", params=SIDES)
def side(request, on_call):
    if request.param == PLAIN:
        old = on_call.pods("worker")
        on_call.settings.append({"availability": {"enabled": False}, "fault_tolerance": None})
        on_call.up()
        on_call.until_gone(old)
    return request.param


@pytest.fixture
def report(table, side):
    def add(drill, traffic):
        figures = f"{len(traffic.lost)} of {len(traffic.requests)} lost, {traffic.outage_s:.0f} s"
        table.setdefault(drill, {})[side] = figures
        print(f"\n{drill}: {figures}", *traffic.lost[:8], sep="\n")
        assert side == PLAIN or traffic.lost == []

    return add


def until_idle_workers_stop(on_call, left):
    wait_for(f"{left} workers to be left", lambda: len(on_call.pods("worker")) == left, 300, 2)


def test_a_switch_to_a_new_cluster(on_call, side, report, tmp_path):
    until_idle_workers_stop(on_call, 2)
    old = on_call.pods("head") | on_call.pods("worker")
    [cluster] = (found["metadata"]["uid"] for found in on_call.trial.get("rayclusters")["items"])
    with (on_call.code / "trial.py").open("a") as code:
        code.write(f"# {side}\n")
    with on_call.load(tmp_path / "log") as traffic:
        on_call.up()
        assert on_call.trial.ask()["pod"] not in old
        on_call.until_gone(old)
    report("A switch to a new cluster", traffic)
    if side == OURS:
        keys = ("exec", "trial-redis-0", "--", "bash", "-c", "REDISCLI_AUTH=$PASSWORD redis-cli keys '*'")
        wait_for("the old cluster to leave Redis", lambda: cluster not in on_call.trial.kubectl(*keys), 120, 2)
        assert on_call.trial.kubectl(*keys).strip()


def test_an_evicted_worker(on_call, side, report, tmp_path):
    def evict(name):
        (tmp_path / "eviction").write_text(json.dumps(named("Eviction", name, NAMESPACE, "policy/v1")))
        path = f"/api/v1/namespaces/{NAMESPACE}/pods/{name}/eviction"
        try:
            on_call.live.kubectl("create", f"--raw={path}", f"--filename={tmp_path / 'eviction'}")
        except SandboxError as refusal:
            if "disruption budget" not in str(refusal):
                raise
            return False
        return True

    first, second = on_call.pods("worker")
    with on_call.load(tmp_path / "log") as traffic:
        # As `kubectl drain` does: all at once, and again for those that are refused.
        assert (evict(first), evict(second)) == (True, side == PLAIN)
        if side == OURS:
            wait_for("the budget to let the second go", lambda: evict(second), 180, 2)
        on_call.until_gone([first, second])
    report("A drain of both workers", traffic)
    on_call.up()


def test_a_replaced_head(on_call, side, report, tmp_path):
    [head] = on_call.pods("head")
    workers = {name for name, pod in on_call.pods("worker").items() if "deletionTimestamp" not in pod["metadata"]}
    with on_call.load(tmp_path / "log") as traffic:
        on_call.trial.kubectl("delete", "pod", head)
        wait_for("a new head", lambda: on_call.trial.diagnose().returncode == 0, 240, 3)
    report("The head pod is deleted", traffic)
    assert side == PLAIN or on_call.trial.ask()["pod"] in workers


def test_an_update_in_place_of_a_single_replica_and_a_bad_one(on_call, side, report, tmp_path):
    one = model(num_replicas=1)
    on_call.up(one)
    with on_call.load(tmp_path / "log") as traffic:
        on_call.up(one, application(args={"load_s": 8}))
        assert on_call.trial.ask()["args"] == {"load_s": 8}
    report("An update in place of one replica that loads for 8 s", traffic)
    assert side == PLAIN or traffic.outage_s < 8

    with on_call.load(tmp_path / "log") as traffic:
        said = on_call.up(one, application(args={"weights": "/absent"}), succeeds=False)
        assert ("still serving `app`" in said) == (side == OURS), said
        on_call.up(one, application(args={"load_s": 8}))
    report("A bad update of one replica, and going back", traffic)


def test_replicas_and_workers_scale_from_zero_and_back_and_up_resets_neither(on_call, side):
    if side == PLAIN:
        pytest.skip("it gives no figure")

    def scaling(delay_s):
        bounds = {"min_replicas": 0, "max_replicas": 2, "downscale_delay_s": delay_s}
        quick = {"upscale_delay_s": 0, "look_back_period_s": 2, "metrics_interval_s": 1}
        return worker(min_replicas=0), model(num_replicas=None, autoscaling_config=bounds | quick)

    on_call.up(*scaling(1))
    until_idle_workers_stop(on_call, 0)
    on_call.up(*scaling(600))
    assert on_call.pods("worker") == {}
    first = json.loads(on_call.in_caller(f"import requests; print(requests.get('{on_call.outputs['url']}').text)"))
    on_call.up(*scaling(601), worker(max_replicas=4))
    assert (on_call.trial.ask()["pid"], [*on_call.pods("worker")]) == (first["pid"], [first["pod"]])
