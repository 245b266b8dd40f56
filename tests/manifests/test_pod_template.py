import os
import subprocess

import pytest

from rayserve_infra import Registry
from rayserve_infra.manifests.companions.redis import redis_name
from rayserve_infra.manifests.images import in_mirror
from rayserve_infra.manifests.stamps import pod_groups
from tests.builders import cluster, manifest, service

OWN = {"image": "acme/model:1", "ray_version": "2.61.0"}
WEIGHTS = {"model_files": [{"source": "s3://acme/model"}]}


def pods(**settings):
    return [group["template"]["spec"] for group in pod_groups(cluster(**settings))]


def ray(**settings):
    return pods(**settings)[0]["containers"][0]


def patched(**container):
    return {"head": {"pod_patch": {"spec": {"containers": [{"name": "ray", **container}]}}}}


@pytest.mark.parametrize(
    ("settings", "user"),
    [
        ({}, 1000),
        (OWN, None),
        (OWN | {"security": {"restricted": True}}, 1000),
        (OWN | {"security": {"user": 5}}, 5),
        ({"security": {"restricted": False}}, None),
        ({"head": {"pod_patch": {"spec": {"securityContext": {"fsGroup": 5}}}}}, 1000),
        (patched(securityContext={"privileged": True}), None),
        ({"head": {"pod_patch": {"spec": {"securityContext": {"runAsUser": 0}}}}}, None),
        (
            {"head": {"pod_patch": {"spec": {"containers": [{"name": "side", "securityContext": {"runAsUser": 0}}]}}}},
            1000,
        ),
    ],
)
def test_a_pod_is_restricted_where_its_image_and_patches_allow(settings, user):
    assert ray(**settings).get("securityContext", {}).get("runAsUser") == user


def test_every_container_of_ours_is_restricted():
    settings = WEIGHTS | {"workers": [{"name": "w", "max_replicas": 2}], "ca_bundle": {"secret": "ca"}}
    containers = [found for pod in pods(**settings) for found in (*pod["containers"], *pod["initContainers"])]
    contexts = [found["securityContext"] for found in (*containers, cluster(**settings)["autoscalerOptions"])]
    assert [context["runAsNonRoot"] for context in contexts] == [True] * 6


def test_a_default_gives_way_to_a_patch_that_it_would_spoil():
    probe = {"tcpSocket": {"port": 8000}}
    assert ray(**patched(startupProbe=probe))["startupProbe"] == probe
    assert "args" not in ray(**patched(command=["true"]))
    assert "args" in ray(**patched(livenessProbe={"exec": {"command": ["true"]}}))
    of_head = {"headGroupSpec": {"template": patched(command=["true"])["head"]["pod_patch"]}}
    head, worker = pods(workers=[{"name": "w"}], patch={"spec": {"rayClusterConfig": of_head}})
    assert ["args" in pod["containers"][0] for pod in (head, worker)] == [False, True]


def test_the_start_adds_to_the_images_own_variables():
    script = (
        ray()["args"][0] + ' && echo "$PYTHONPATH|$RAYSERVE_THEIR_CALLBACK|$RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH"'
    )

    def seen(**env):
        return subprocess.check_output(["bash", "-c", script], env={"PATH": os.environ["PATH"], **env}, text=True)

    ours = "rayserve_infra_connections.middlewares\n"
    assert seen() == f"/rayserve/scripts/site||{ours}"
    theirs = seen(PYTHONPATH="/my app", RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH="my.hook")
    assert theirs == f"/my app:/rayserve/scripts/site|my.hook|{ours}"


def test_pods_and_the_old_cluster_get_the_time_that_requests_need():
    slow = {"availability": {"drain_s": 300}}
    assert pods(**slow)[0]["terminationGracePeriodSeconds"] > 300
    assert {"name": "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S", "value": "300"} in ray(**slow)["env"]
    assert manifest(**slow)["spec"]["rayClusterDeletionDelaySeconds"] == 10 + 90 + 300
    assert "sleep 300" in ray(**slow, image="rayproject/ray:2.56.0")["lifecycle"]["preStop"]["exec"]["command"][2]


def test_turned_off_it_leaves_a_pod_as_kuberay_makes_it():
    off = {"availability": {"enabled": False}, "security": {"restricted": False}}
    assert (pods(**off)[0].keys(), ray(**off).keys()) == (
        {"containers", "affinity"},
        {"name", "image", "ports", "resources"},
    )
    assert "rayClusterDeletionDelaySeconds" not in manifest(**off)["spec"]


def test_only_pods_that_run_replicas_fetch_the_weights_and_all_know_their_path():
    head, worker = pods(**WEIGHTS, workers=[{"name": "w"}])
    assert ("initContainers" in head, "initContainers" in worker, "initContainers" in pods(**WEIGHTS)[0]) == (
        False,
        True,
        True,
    )
    assert all({"name": "MODEL_PATH", "value": "/models"} in pod["containers"][0]["env"] for pod in (head, worker))


def test_only_the_head_has_grpcs_fork_handlers_off_and_a_user_can_turn_them_on():
    def values(**settings):
        variables = (pod["containers"][0].get("env", []) for pod in pods(workers=[{"name": "w"}], **settings))
        return [[found["value"] for found in env if found["name"] == "GRPC_ENABLE_FORK_SUPPORT"] for env in variables]

    assert values() == [["0"], []]
    assert values(env={"GRPC_ENABLE_FORK_SUPPORT": "1"}) == [["1"], ["1"]]


def test_a_claim_that_is_mounted_twice_is_one_volume():
    volumes = [{"path": "/a", "claim": "data"}, {"path": "/b", "claim": "data"}]
    [pod] = pods(volumes=volumes, model_files=[{"source": "pvc://data/model"}])
    assert [v["persistentVolumeClaim"] for v in pod["volumes"] if "persistentVolumeClaim" in v] == [
        {"claimName": "data"}
    ]
    assert {"/a", "/b"} < {mount["mountPath"] for mount in pod["containers"][0]["volumeMounts"]}


@pytest.mark.parametrize(
    ("image", "path"),
    [
        ("redis:8", "library/redis:8"),
        ("docker.io/redis:8", "library/redis:8"),
        ("rayproject/ray:2.61.0", "rayproject/ray:2.61.0"),
        ("localhost/a", "a"),
        (f"example.com:5000/a/b@sha256:{'0' * 64}", f"a/b@sha256:{'0' * 64}"),
        ("mirror.example.com/all/a:1", "a:1"),
    ],
)
def test_a_mirror_takes_the_place_of_the_registry(image, path):
    assert in_mirror(image, Registry(mirror="mirror.example.com/all/")) == f"mirror.example.com/all/{path}"


def test_the_longest_names_give_distinct_redis_names_that_a_stateful_set_can_have():
    names = {redis_name(service(name="a" * 46 + end)) for end in ("", "b", "c")}
    assert (len(names), max(map(len, names))) == (3, 52)
