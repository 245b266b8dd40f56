import pytest

from rayserve_infra import Application, Machine, OperatorSpec, PoolDescription, StackSpec
from rayserve_infra.checks.review import check_stack, review_service
from rayserve_infra.findings import dotted
from tests.builders import IMAGE, service, write

L4 = PoolDescription(name="l4", selector={"a": "b"}, machine=Machine(gpus=1, cpu=4, memory="16Gi"))


def apps(*routes, name=None):
    return [Application(name=name or f"a{n}", import_path="a:b", route_prefix=r) for n, r in enumerate(routes)]


def worker(**settings):
    return {"workers": [{"name": "w", **settings}]}


def container_patch(name):
    return worker(pod_patch={"spec": {"containers": [{"name": name, "tty": True}]}})


def spec_patch(**spec):
    return {"patch": {"spec": spec}}


def group_patch(name):
    return worker() | spec_patch(rayClusterConfig={"workerGroupSpecs": [{"groupName": name}]})


@pytest.mark.parametrize(
    ("rule", "caught", "near_miss"),
    [
        ("duplicate-name", {"applications": apps("/a", "/b", name="x")}, {"applications": apps("/a", "/b")}),
        ("duplicate-name", {"workers": [{"name": "w"}] * 2}, {"workers": [{"name": "w"}, {"name": "x"}]}),
        ("duplicate-route", {"applications": apps("/", "/")}, {"applications": apps(None, None)}),
        ("no-proxy", {"proxy_location": "Disabled"}, {"proxy_location": "HeadOnly"}),
        ("no-proxy", {"http_options": {"host": "127.0.0.1"}}, {"http_options": {"host": "0.0.0.0"}}),
        ("proxy-tls", {"http_options": {"ssl_certfile": "/c"}}, {"http_options": {"root_path": "/c"}}),
        ("bad-patch", spec_patch(upgradeStrategy={"type": "None"}), spec_patch(upgradeStrategy={"type": "NewCluster"})),
        ("bad-patch", spec_patch(serveService={"metadata": {"name": "x"}}), spec_patch(serveService={"spec": {}})),
        ("port-clash", {"http_options": {"port": 8080}}, {"http_options": {"port": 9000}}),
        ("nowhere-to-run", {"head": {"run_replicas": False}}, {"head": {"run_replicas": False}, **worker()}),
        ("ray-version", {"ray_version": "2.60.0"}, {"ray_version": "2.60.0", "image": "acme/ray:2.61.0"}),
        ("ray-version", worker(image="rayproject/ray:2.60.0"), worker(image=f"{IMAGE}-gpu")),
        (
            "token-unsupported",
            {"image": "rayproject/ray:2.51.0", "auth": {"enabled": True}},
            {"image": "rayproject/ray:2.51.0"},
        ),
        (
            "labels-unsupported",
            {"image": "rayproject/ray:2.44.1", **worker(labels={"a": "b"})},
            {"image": "rayproject/ray:2.45.0", **worker(labels={"a": "b"})},
        ),
        ("unknown-pool", worker(pool="l4"), worker(pool=L4)),
        ("pod-too-large", worker(pool=L4, gpus=2), worker(pool=L4, gpus=1)),
        ("pod-too-large", worker(pool=L4, memory="17G", cpu=5), worker(pool=L4, memory="17G")),
        ("bad-patch", container_patch("ray-worker"), container_patch("ray")),
        ("bad-patch", group_patch("x"), group_patch("w")),
        ("bad-patch", worker(pod_patch={"priority": 1}), worker(pod_patch={"spec": {"priority": 1}})),
        ("bad-patch", {"patch": {"metadata": {"name": "x"}}}, {"patch": {"metadata": {"labels": {"a": "b"}}}}),
    ],
)
def test_a_rule_catches_its_case_and_lets_a_near_miss_pass(rule, caught, near_miss):
    assert [finding.rule for finding in review_service(service(**caught)).findings] == [rule]
    assert review_service(service(**near_miss)).findings == []


@pytest.mark.parametrize(
    ("operator", "rules"),
    [
        ({"watch_namespaces": ["other"]}, ["namespace-unwatched"]),
        ({"watch_namespaces": ["other", "default"]}, []),
        ({"version": "1.5.1"}, ["token-unsupported"]),
        ({"version": "1.6.0"}, []),
    ],
)
def test_a_service_is_held_against_its_operator(operator, rules):
    assert [finding.rule for finding in review_service(service(), OperatorSpec(**operator)).findings] == rules


def test_a_withheld_file_is_a_warning_that_names_it(tmp_path):
    folder = write(tmp_path, {"a.py": "", ".env": "KEY=1"})
    [finding] = review_service(service(applications=[Application(import_path="a:b", code=folder)])).findings
    assert (finding.severity, dotted(finding.location)) == ("warning", "applications[0].code")
    assert ".env" in finding.message


def test_a_stack_reports_all_its_parts_at_once(tmp_path):
    nodes = {"kind": "existing_nodes", "nodes": ["n"]}
    entry = {"image": IMAGE, "applications": [{"import_path": "a:b", "code": tmp_path / "none"}], **worker(pool="c")}
    stack = StackSpec(context="c", operator={"chart": tmp_path}, pools={"a": nodes, "b": nodes}, services={"s": entry})
    assert {dotted(finding.location): finding.rule for finding in check_stack(stack)} == {
        "operator.chart": "chart-path",
        "pools.b.nodes": "node-taken",
        "services.s.workers[0].pool": "unknown-pool",
        "services.s.applications[0].code": "code-folder",
    }
