"""How findings read: where they point, what they say, and what silences them."""

import pytest

from rayserve_infra import Application, StackSpec
from rayserve_infra.checks.fit.nodes import check_this_switch
from rayserve_infra.checks.fit.updates import check_update
from rayserve_infra.checks.review import review_service, review_stack
from rayserve_infra.findings import dotted
from rayserve_infra.spec.deferred import Pending
from rayserve_infra.spec.service import defaults_for_stack
from tests.builders import service, write
from tests.checks.cases import MOUNT, STOCK, sizes
from tests.checks.stacks import (
    SERVICE,
    app,
    cluster,
    container,
    deployments,
    env,
    findings,
    llm,
    model,
    official,
    operator,
    pod,
    pool,
    pooled,
    routes,
    rules,
    settings,
    takes,
    worker,
    worker_group,
)


def told(*edits):
    return {dotted(finding.location).removeprefix("services.text."): finding for finding in findings(*edits)}


@pytest.mark.parametrize(
    ("edits", "path", "says"),
    [
        ([model(num_gpus=1)], "applications[0].deployments[0].num_gpus", "belongs under `ray_actor_options`"),
        ([model(min_replicas=1)], "applications[0].deployments[0].min_replicas", "under `autoscaling_config`"),
        ([model(route_prefix="/")], "applications[0].deployments[0].route_prefix", "one level up, in `applications`"),
        ([model(replicas=1)], "applications[0].deployments[0].replicas", "did you mean `num_replicas`"),
        ([app(pip=["a"])], "applications[0].pip", "belongs under `runtime_env`"),
        ([app(routePrefix="/a")], "applications[0].routePrefix", "did you mean `route_prefix`"),
        ([app(import_path=None, import_pth="a:b")], "applications[0].import_pth", "did you mean `import_path`"),
        ([{"pools": {}}], "pools", "one level up, at the top"),
        ([{"proxy_location": "headonly"}], "proxy_location", "did you mean `HeadOnly`"),
        ([pool(), worker(pool="pp")], "workers[0].pool", "no pool `pp`"),
        ([pod(resources={})], "workers[0].pod_patch.spec.resources", None),
        ([container(nodeSelector={})], "workers[0].pod_patch.spec.containers[0].nodeSelector", "up, in `spec`"),
        ([pod(nodeSelectr={})], "workers[0].pod_patch.spec.nodeSelectr", "did you mean `nodeSelector`"),
        ([MOUNT], "workers[0].pod_patch.spec.containers[0].volumeMounts[0].name", "no volume `models`"),
        (
            [worker(cpu=2), sizes(limits={"cpu": 1})],
            "workers[0].pod_patch.spec.containers[0].resources.limits.cpu",
            "request of 2 cpu is over the limit of 1",
        ),
        (
            [worker_group(minReplicas=2)],
            "patch.spec.rayClusterConfig.workerGroupSpecs[0].minReplicas",
            "2 is over maxReplicas 1",
        ),
        ([cluster(tlsOptions={})], "patch.spec.rayClusterConfig.tlsOptions", "RayClusterMTLS: true"),
        ([worker(), {"env": {"A": "b", "HF_TOKEN": "abc"}}], "env.HF_TOKEN", "pulumi config set --secret"),
        ([{"head": {"memory": "1Gi"}}], "head.memory", "has 1Gi"),
        ([official("2.61.0"), worker(image="rayproject/ray:2.60.0")], "workers[0].image", "Ray 2.60.0"),
        ([pooled(gpus=2)], "workers[0].gpus", "asks for 2 GPU, and a node of pool `p` has 1 GPU"),
        (
            [routes("/a", "/a/b")],
            "applications[1].route_prefix",
            "`a1` gets /a/b and all below it, and `default` only the rest of /a",
        ),
        (
            [worker(cpu=4), model(**takes(5))],
            "applications[0].deployments[0]",
            "needs 5 replicas of 1 CPU, and there is room for 4",
        ),
        (
            [worker(cpu=4), model(ray_actor_options={}, autoscaling_config={"max_replicas": 10_000})],
            "applications[0].deployments[0]",
            "set max_replicas to 4",
        ),
    ],
)
def test_a_finding_points_at_what_was_written_and_gives_the_values(edits, path, says):
    found = told(*edits)
    assert list(found) == [path] * bool(says)
    assert not says or says in str(found[path])


def test_mistakes_of_every_kind_come_at_once():
    broken = {"rayserve:services": {"broken": {"image": 7, "workers": "many"}}}
    second = {"applications": [{"name": "second", "import_path": "b.py", "runtime_env": {"working_dir": "."}}]}
    too_many = deployments({"num_replica": 2, "ray_actor_options": {}})
    assert {
        path: finding.rule for path, finding in told(worker(), too_many, second, broken, pod(tty=True)).items()
    } == {
        "applications[0].deployments[0].num_replica": "unknown-setting",
        "applications[0].deployments[0]": "replicas-do-not-fit",
        "applications[1].import_path": "import-path",
        "applications[1].runtime_env.working_dir": "local-path",
        "workers[0].pod_patch.spec.tty": "unknown-field",
        "services.broken.image": "invalid-setting",
        "services.broken.workers": "invalid-setting",
    }


def test_a_setting_that_cannot_be_read_causes_no_false_finding():
    assert rules(worker(gpus="many"), model(**takes(num_gpus=1))) == ["invalid-setting"]
    assert rules(pooled(), pool(gpus=-1)) == ["invalid-setting"]
    assert rules(routes("/", "a")) == ["invalid-setting"]


def test_a_rule_is_silenced_for_one_service_and_warnings_can_be_errors():
    small = {"head": {"memory": "1Gi"}}
    edits = [small, {"rayserve:services": {"other": SERVICE | small}}, {"checks": {"ignore": ["small-head"]}}]
    assert {path: f.severity for path, f in told(*edits).items()} == {"services.other.head.memory": "warning"}
    strict = {"rayserve:checks": {"strict": True}}
    assert [finding.severity for finding in findings(*edits, strict)] == ["error"]
    assert [finding.severity for finding in findings(small, strict, {"checks": {"strict": False}})] == ["warning"]


@pytest.mark.parametrize(
    ("name", "production"),
    [("prod", True), ("eu-production", True), ("prod2", True), ("pre-prod", False), ("products", False)],
)
def test_a_stacks_name_says_whether_it_is_production(name, production):
    assert defaults_for_stack(name).production is production


def test_an_unknown_value_defers_only_the_checks_that_need_it():
    unknown = [{"image": Pending()}, MOUNT, sizes(limits={"cpu": "1m"}), routes("/", "/")]
    assert sorted(rules(*unknown)) == ["duplicate-route", "mount-without-volume", "request-over-limit"]
    assert sorted(rules(*unknown, pod(volumes=Pending()))) == ["duplicate-route", "request-over-limit"]


def test_no_finding_repeats_what_may_be_a_secret():
    edits = env(env_vars={"API_KEY": "hunter2"}, working_dir="https://a:hunter2@example.com/code?key=hunter2")
    assert len(findings(edits)) == 3
    assert "hunter2" not in "".join(map(str, findings(edits, {"auth": {"token": "hunter2\n"}})))


@pytest.mark.parametrize(
    ("files", "edits", "found"),
    [
        ({"src/app.py": "model = 1"}, [STOCK], [("error", "did you mean `src.app:model`?")]),
        ({"src/app.py": "model = 1"}, [], [("warning", "did you mean `src.app:model`?")]),
        ({"app/__init__.py": "from .parts import *"}, [STOCK], []),
        ({"app.cpython-311-x86_64-linux-gnu.so": ""}, [STOCK], []),
        ({"app.py": "models = 1"}, [], [("error", "did you mean `models`?")]),
        (
            {"app.py": "model = 1", ".env": "KEY=1"},
            [],
            [("warning", "pass secrets through `env`; list these files in .rayignore to end this warning")],
        ),
    ],
)
def test_a_shipped_folder_is_searched_for_the_module(tmp_path, files, edits, found):
    assert [(f.severity, f.help) for f in findings(*edits, app(code=write(tmp_path, files)))] == found


def test_a_local_charts_version_decides_what_the_operator_knows(tmp_path):
    chart = write(tmp_path, {"Chart.yaml": "version: 1.6.1"})
    assert rules(operator(chart=chart), {"suspended": True}) == ["field-too-new"]
    assert rules(operator(chart=chart, version="1.8.0")) == ["chart-version"]


def test_python_objects_get_the_same_checks():
    twice = [Application(import_path="a:b"), Application(name="b", import_path="a:b")]
    [finding] = review_service(service(image="acme/model:1", ray_version="2.61.0", applications=twice)).findings
    assert str(finding).startswith("applications[1].route_prefix: `/` is also the route_prefix of item 0")


@pytest.mark.parametrize(("running", "declared", "fits"), [(1, 3, True), (3, 1, True), (4, 1, False), (2, 3, False)])
def test_this_change_needs_room_beside_the_pods_that_run_now(running, declared, fits):
    review = review_stack(StackSpec(**settings(pooled(4, replicas=declared)))).services["text"]
    pod = {"nodeSelector": {"a": "b"}, "containers": [{"resources": {"limits": {"nvidia.com/gpu": "1"}}}]}
    found = check_this_switch(review.loads, [], [pod] * running + [pod | {"nodeSelector": {}}])
    assert [(finding.rule, finding.severity) for finding in found] == [("no-room-to-upgrade", "error")] * (not fits)


def test_an_llm_that_a_file_describes_is_of_unknown_size():
    assert rules(worker(gpus=1), llm(llm_configs=["models/qwen.yaml"])) == []


@pytest.mark.parametrize(("gpus", "replicas", "is_stuck"), [(1, 3, True), (1, 1, False), (2, 3, False), (2, 6, True)])
def test_more_replicas_of_a_new_size_need_room_beside_the_old(gpus, replicas, is_stuck):
    def cluster_of(**deployment):
        stack = settings(worker(gpus=gpus), model(**deployment, max_surge_percent=0))
        return review_stack(StackSpec(**stack)).services["text"].cluster

    running = cluster_of(**takes(num_gpus=1)).demands
    found = check_update(cluster_of(**takes(replicas, num_cpus=0, num_gpus=0.33)), running)
    assert [finding.rule for finding in found] == ["update-stuck"] * is_stuck
