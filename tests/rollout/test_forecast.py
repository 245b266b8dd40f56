from dataclasses import replace

import pytest

from rayserve_infra import ExistingNodesSpec, Machine
from rayserve_infra.manifests.patch import merged
from rayserve_infra.manifests.stamps import TEMPLATE_ANNOTATION
from rayserve_infra.rollout.forecast import UNKNOWN, forecast, losing_overrides
from rayserve_infra.rollout.snapshot import Snapshot
from tests.builders import service
from tests.e2e.trial import application, model, worker
from tests.rollout.running import after_edit, rendered

POOL = ExistingNodesSpec(name="l4", nodes=["n"], machine=Machine(gpus=4, memory="64Gi"))
BASE = {
    "workers": [{"name": "gpu", "pool": POOL}],
    "applications": [{"name": "app", "import_path": "a:b", "deployments": [{"name": "Model"}]}],
}
NEW_PODS = {"env": {"A": "b"}}


def running(replicas=1):
    snapshot = after_edit(BASE, BASE)
    snapshot.serve["applications"]["app"]["deployments"] = {
        "Model": {"replicas": [{"state": "RUNNING"}] * replicas},
        "Router": {"replicas": [{"state": "RUNNING"}] * 10},
    }
    return snapshot


def told(*edits, snapshot=None, spec=None):
    settings = BASE
    for edit in edits:
        settings = merged(settings, edit)
    effects = forecast(service(**settings), spec or rendered(settings)["spec"], snapshot or running())
    return "\n".join(f"{'warning: ' * effect.interrupts}{effect.text}" for effect in effects)


@pytest.mark.parametrize(
    "edit", [{}, model(num_replicas=3), model(user_config=1), application(route_prefix="/b"), {"target_capacity": 50}]
)
def test_nothing_restarts(edit):
    assert told(edit) == "nothing restarts"


@pytest.mark.parametrize(
    "edit", [application(args={"a": 1}), application(import_path="a:c"), model(autoscaling_config={"max_replicas": 2})]
)
def test_an_edit_to_the_code_restarts_the_deployments_that_the_config_does_not_list_too(edit):
    first, second = told(edit).splitlines()
    assert first.startswith("warning: `Model` of application `app` restarts in place, with a gap")
    assert second == "`Router` of application `app` restarts in place, with no gap: 2 of 10 replicas at a time"


@pytest.mark.parametrize(
    ("replicas", "settings", "words"),
    [
        (1, {}, "with a gap"),
        (2, {}, "no gap: 1 of 2"),
        (2, {"num_replicas": 1}, "with a gap"),
        (1, {"num_replicas": 2}, "with a gap"),
        (2, {"rolling_update_percentage": 1}, "with a gap"),
        (1, {"max_surge_percent": 100}, "no gap: new replicas start first"),
        (0, {}, "no replica running"),
    ],
)
def test_whether_a_restart_leaves_a_gap(replicas, settings, words):
    [line] = told(model(ray_actor_options={"num_cpus": 2}, **settings), snapshot=running(replicas)).splitlines()
    assert words in line


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (worker(replicas=3, gpus=2), "6 more GPUs, and room on 2 nodes of pool `l4`"),
        (worker(replicas=3, memory="40Gi"), "3 more GPUs, and room on 3 nodes of pool `l4`"),
        (worker(max_replicas=9), "0 to 1 more GPU, and room on 1 node of pool `l4`"),
        (worker(pool=None), "no more GPUs"),
    ],
)
def test_what_a_second_cluster_needs(edit, words):
    assert told(edit) == f"a second cluster starts beside the running one, and needs {words}"


def test_downtime_is_announced_only_when_there_is_some():
    recreate = {"upgrade_strategy": "recreate"}
    assert told(recreate, NEW_PODS).startswith("warning: downtime")
    assert told({"suspended": True}).startswith("warning: downtime")
    assert told(recreate, worker(replicas=2)) == "nothing restarts\nthe group `gpu` goes to 2 pods in place"
    assert told(recreate, snapshot=Snapshot(0, {})).startswith("a Ray cluster starts, and needs 1 GPU")


def test_a_value_that_is_not_known_yet_is_not_taken_for_no_change():
    spec = rendered(BASE)["spec"]
    assert "replicas may restart" in told(spec=spec | {"serveConfigV2": UNKNOWN})
    head = spec["rayClusterConfig"]["headGroupSpec"]["template"]
    head["metadata"]["annotations"][TEMPLATE_ANNOTATION] = spec["rayClusterConfig"]["authOptions"]["secretName"] = (
        UNKNOWN
    )
    assert told(spec=spec).endswith("pool `l4`")
    head["spec"]["containers"][0]["image"] = UNKNOWN
    assert told(spec=spec).endswith("comes out unchanged")


def test_without_rays_account_the_stored_config_is_compared():
    blind = replace(running(), serve=None)
    assert told(application(args={"a": 1}), snapshot=blind).endswith("with a gap if it has a single replica")


@pytest.mark.parametrize(
    ("edit", "loses"),
    [
        ({"deployments": []}, True),
        ({"deployments": [{"name": "D", "num_replicas": 3}]}, False),
        ({"deployments": [], "args": {"a": 1}}, False),
    ],
)
def test_which_applications_an_older_ray_must_import_again(edit, loses):
    before = {"import_path": "a:b", "deployments": [{"name": "D", "num_replicas": 2}]}
    assert losing_overrides({"app": before}, {"app": before | edit}) == ("app",) * loses
