"""The dev stack from nothing to destroyed. The tests share one deployment, and each leaves it serving."""

import json
from pathlib import Path

import pytest
import yaml

from rayserve_infra.kube.crds import VERSION_ANNOTATION
from rayserve_infra.manifests.chart import chart_source
from rayserve_infra.spec.operator import OperatorSpec
from tests.e2e import sources
from tests.e2e.live import QUESTION


@pytest.fixture(scope="module")
def untouched(live):
    return live.inventory()


@pytest.fixture(scope="module")
def dev(live, untouched):
    live.project.configure("dev", *sources.dev())
    live.pulumi("dev", "preview", "--diff")
    assert live.inventory() == untouched, "a preview wrote to the cluster"
    live.up("dev")
    yield live.service("dev", "embedder")
    live.destroy("dev")


def chart():
    return chart_source(OperatorSpec(**sources.dev()[0]["rayserve:operator"]))


def edit_ranker(live, **settings):
    change = {"rayserve:services": {"embedder": {"applications": [{"name": "ranker", **settings}]}}}
    live.project.configure("dev", *sources.dev(), change)


def test_the_model_ranks_a_paraphrase_first(live, dev):
    best, second, _ = live.ask(dev["urls"]["ranker"])["ranking"]
    assert best["sentence"] == QUESTION["sentences"][1]
    assert best["score"] > second["score"] + 0.3


def test_a_second_up_changes_nothing_even_after_a_refresh(live, dev):
    live.up("dev", "--expect-no-changes")
    live.pulumi("dev", "refresh", "--yes", "--skip-preview")
    live.up("dev", "--expect-no-changes")
    assert live.service("dev", "embedder") == dev


def test_the_state_is_small_and_the_crds_are_the_charts(live, dev):
    state = json.loads(live.pulumi("dev", "stack", "export"))
    assert len(json.dumps(state, separators=(",", ":"))) < 200_000
    shipped = yaml.load(Path(chart().chart, "crds", "ray.io_rayservices.yaml").read_bytes(), yaml.CSafeLoader)
    assert live.get("crd", "rayservices.ray.io")["spec"]["versions"] == shipped["spec"]["versions"]


def test_an_operator_that_cannot_start_is_red_with_its_own_cause_and_the_service_keeps_serving(live, dev):
    def up_with(**operator):
        live.project.configure("dev", *sources.dev(), {"rayserve:operator": operator})
        return live.up("dev", succeeds=not operator)

    assert "cannot pull registry.invalid/operator:v1" in up_with(image="registry.invalid/operator:v1")
    crash = up_with(feature_gates={"NoSuchGate": True})
    assert "unrecognized feature gate: NoSuchGate" in crash
    assert "cannot pull" not in crash
    assert live.ask(dev["urls"]["ranker"])["ranking"]
    up_with()
    [pod] = live.get("pods", "--namespace=kuberay-system", "--field-selector=status.phase=Running")["items"]
    assert pod["status"]["containerStatuses"][0]["ready"]


def test_a_second_operator_is_refused_at_preview(live, dev):
    live.project.configure("prod", *sources.prod())
    refusal = live.pulumi("prod", "preview", succeeds=False)
    assert "installed by the stack rayserve-infra.dev" in refusal
    assert "`install` to false" in refusal

    shared = {"rayserve:operator": {"install": False, "chart": None, "image": None}}
    operator = {"namespace": "kuberay-system", "labels": {"app.kubernetes.io/component": "kuberay-operator"}}
    guest = {"network_policy": {"operator": operator}, "fault_tolerance": None}  # No volume is there for Redis.
    shared["rayserve:services"] = {"embedder": guest, "search": guest}
    live.project.configure("prod", *sources.prod(), shared)
    assert "helm.sh" not in live.pulumi("prod", "preview")


def test_a_serve_edit_is_served_in_place_and_a_broken_one_is_red(live, dev):
    pod = live.ask(dev["urls"]["ranker"])["replica"]["pod"]
    edit_ranker(live, deployments=[{"name": "Ranker", "user_config": {"top_k": 1}}])
    live.up("dev")
    answer = live.ask(dev["urls"]["ranker"])
    assert (len(answer["ranking"]), answer["replica"]["pod"]) == (1, pod)

    edit_ranker(live, import_path="missing:ranker")
    assert "No module named 'missing'" in live.up("dev", succeeds=False)

    edit_ranker(live)
    live.up("dev")
    assert len(live.ask(dev["urls"]["ranker"])["ranking"]) == 3


def test_a_code_edit_is_served_and_the_token_survives_the_new_cluster(live, dev):
    token = live.shell(dev["read_token_command"])
    module = live.project.folder / "examples" / "embedder" / "embedder.py"
    module.write_text(module.read_text().replace('"all-MiniLM-L6-v2"', '"edited"'))
    live.up("dev")
    assert live.ask(dev["urls"]["ranker"])["model"] == "edited"
    assert live.shell(live.service("dev", "embedder")["read_token_command"]) == token


def test_the_dashboard_needs_the_token_which_shows_nowhere(live, dev):
    token = live.shell(dev["read_token_command"])
    url = f"{dev['dashboard_url']}/api/serve/applications/"
    assert "401" in live.fetch(url).stderr
    assert "ranker" in live.fetch(url, f"--header=Authorization: Bearer {token}").stdout
    live.assert_hidden(token)


def test_destroy_leaves_only_the_crds_and_up_works_again(live, dev, untouched):
    live.destroy("dev")
    live.assert_only_crds_added_to(untouched)

    live.kubectl("annotate", "--overwrite", "crd/rayservices.ray.io", f"{VERSION_ANNOTATION}=1.6.0")
    live.up("dev")
    assert len(live.ask(dev["urls"]["ranker"])["ranking"]) == 3
    assert live.get("crd", "rayservices.ray.io")["metadata"]["annotations"][VERSION_ANNOTATION] == chart().version
