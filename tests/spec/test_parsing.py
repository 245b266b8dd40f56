import copy

import pytest
from pydantic import ValidationError

from rayserve_infra import Application, Deployment, WorkerGroup
from rayserve_infra.spec.deferred import map_leaves
from rayserve_infra.spec.values import official_ray_version
from tests.builders import IMAGE, parse_stack, refusal

STACK = {
    "context": "kind",
    "operator": {"version": "1.8.0", "watch_namespaces": ["default"]},
    "pools": {"gpu": {"kind": "existing_nodes", "nodes": ["a"], "machine": {"gpus": 1, "memory": "8Gi"}}},
    "services": {
        "text": {
            "image": IMAGE,
            "env": {"A": "b", "B": {"secret": "s", "key": "k"}},
            "workers": [{"name": "w", "pool": "gpu", "cpu": 1, "pod_patch": {"spec": {"priority": 1}}}],
            "patch": {"spec": {"rayClusterConfig": {"headGroupSpec": {"template": {"spec": {"priority": 1}}}}}},
            "applications": [
                {"import_path": "a:b", "runtime_env": {"pip": ["a"]}, "deployments": [{"name": "D", "num_replicas": 1}]}
            ],
        }
    },
}
TEXT = ("services", "text")
APP = (*TEXT, "applications", 0)
WORKER = (*TEXT, "workers", 0)


def changed(location, value):
    stack = node = copy.deepcopy(STACK)
    for step in location[:-1]:
        node = node[step]
    node[location[-1]] = value
    return stack


@pytest.mark.parametrize(
    ("location", "value", "path", "says"),
    [
        ((*APP, "route_prefx"), "/a", "services.text.applications[0].route_prefx", "did you mean `route_prefix`"),
        (("pools", "gpu", "machine", "gpu"), 1, "pools.gpu.machine.gpu", "did you mean `gpus`"),
        (("servces",), None, "servces", "did you mean `services`"),
        (("pools", "gpu", "kind"), "gce", "pools.gpu", "existing_nodes, reference"),
        (("pools", "gpu", "nodes"), None, "pools.gpu.nodes", "is required"),
        ((*TEXT, "ray_version"), 2.1, "services.text.ray_version", "put it in quotes"),
        ((*TEXT, "ray_version"), "latest", "services.text.ray_version", "is not a version"),
        ((*TEXT, "env", "A"), 8, "services.text.env.A", "put it in quotes"),
        ((*TEXT, "image"), "acme/model:2.61.0", "services.text", "set ray_version"),
        ((*TEXT, "image"), "ray: 2", "services.text.image", "no spaces"),
        ((*TEXT, "name"), "other", "services", "the key is the name"),
        ((*TEXT, "auth"), {"token": "t", "rotation": 1}, "services.text.auth", "change `token`"),
        ((*WORKER, "memory"), "512m", "services.text.workers[0].memory", "means 0.512 bytes"),
        ((*WORKER, "cpu"), "two", "services.text.workers[0].cpu", "not a Kubernetes quantity"),
        ((*WORKER, "min_replicas"), 1, "services.text.workers[0]", "add max_replicas"),
        ((*WORKER, "resources"), {"my_gpu": 1}, "services.text.workers[0]", "does not end in 'gpu'"),
        ((*WORKER, "resources"), {"a'; id; '": 1}, "services.text.workers[0].resources.a'; id; '", "resource's name"),
        ((*APP, "import_path"), "app.py", "services.text.applications[0].import_path", "MODULE:ATTRIBUTE"),
        ((*APP, "import_path"), "app.py:m", "services.text.applications[0].import_path", "MODULE:ATTRIBUTE"),
        ((*APP, "route_prefix"), "/a/", "services.text.applications[0].route_prefix", "no trailing"),
        ((*APP, "extra"), {"args": {}}, "services.text.applications[0]", "move it out of `extra`"),
        ((*APP, "runtime_env", "pip"), "r.txt", "services.text.applications[0].runtime_env.pip", "list the packages"),
        ((*APP, "deployments", 0, "autoscaling_config"), {}, "services.text.applications[0].deployments[0]", "both"),
        (("operator", "repository"), "oci://a/b", "operator.repository", "as `chart`"),
        (("operator",), {"install": False, "image": "a:b"}, "operator", "image would do nothing"),
    ],
)
def test_a_mistake_is_named_with_its_path_and_fix(location, value, path, says):
    found = refusal(parse_stack, changed(location, value))
    assert list(found) == [path]
    assert says in str(found[path])


def test_unfilled_values_and_other_mistakes_come_at_once():
    stack = changed((*TEXT, "image"), "<fill: your image>") | {"context": "<fill: yours>", "namespace": "Bad"}
    found = refusal(parse_stack, stack)
    assert {path: finding.rule for path, finding in found.items()} == {
        "context": "unfilled",
        "services.text.image": "unfilled",
        "namespace": "bad-name",
    }
    assert "pulumi config set --path rayserve:services.text.image VALUE" in found["services.text.image"].help


def test_a_refused_token_is_not_repeated():
    assert "hunter2" not in str(refusal(parse_stack, changed((*TEXT, "auth"), {"token": "hunter2\n"})))


def test_quoted_numbers_and_nulls_read_like_a_clean_file():
    quoted = map_leaves(STACK, lambda at, v: str(v) if isinstance(v, int) and at[-1] != "priority" else v)
    quoted["services"]["text"] |= {"head": None, "env_from_secrets": None}
    assert parse_stack(quoted) == parse_stack(STACK)


def test_models_are_frozen_and_refuse_unknown_keys():
    with pytest.raises(ValidationError, match="frozen"):
        Deployment(name="D").num_replicas = 2
    with pytest.raises(ValidationError, match="num_replica"):
        Deployment(name="D", num_replica=2)


@pytest.mark.parametrize("path", ["app:model", "pkg.app.model", "pkg.app:model", "happy:py", "ray.serve.llm:build"])
def test_import_paths_that_ray_takes_pass(path):
    assert Application(import_path=path).import_path == path


@pytest.mark.parametrize(("cpu", "spelled"), [(0.5, "500m"), ("2000m", "2"), (2.0, "2"), ("1.5", "1500m"), (10, "10")])
def test_cpu_is_spelled_as_the_api_server_would(cpu, spelled):
    assert WorkerGroup(name="w", cpu=cpu).cpu == spelled


@pytest.mark.parametrize(
    ("image", "version"),
    [
        ("rayproject/ray:2.61.0", "2.61.0"),
        ("docker.io/rayproject/ray-llm:2.50.1-py311-cu128", "2.50.1"),
        ("rayproject/ray:2.43.0.abc123-gpu@sha256:00", "2.43.0"),
        ("rayproject/ray:latest", None),
        ("acme/ray:2.61.0", None),
        ("example.com/rayproject/ray:1.4.0", None),
    ],
)
def test_only_an_official_tag_gives_the_ray_version(image, version):
    assert official_ray_version(image) == version
