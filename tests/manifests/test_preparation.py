import pytest

from rayserve_infra.manifests.pods.model_files import RCLONE_IMAGE, preparation_patch, preparation_scripts
from rayserve_infra.spec.deferred import Pending, is_deferred, map_leaves
from rayserve_infra.spec.model_files import ModelFiles
from rayserve_infra.spec.trust import CaBundle

HUB = "hf://acme/bert@main"
BUNDLE = CaBundle(secret="acme-ca")
SOURCES = [
    {"source": HUB, "endpoint": "https://mirror.example.com", "secret": "hub"},
    {"source": "https://example.com/$(HOME).bin", "sha256": "a" * 64},
    {"source": "gs://acme/bert", "endpoint": "https://gcs.example.com"},
    {"source": "s3://acme/bert"},
    {"source": "pvc://weights/bert"},
]


def pod(*models, bundle=None, **fetch_env):
    return preparation_patch([ModelFiles(**model) for model in models], bundle, "ray:1", fetch_env)["spec"]


def variables(container):
    return {variable["name"]: variable["value"] for variable in container["env"]}


def test_a_service_with_neither_is_left_alone():
    assert preparation_patch([], None, "ray:1", {}) == preparation_scripts([], None) == {}


@pytest.mark.parametrize("settings", SOURCES[:-1])
def test_one_path_feeds_the_download_the_mount_and_the_variable(settings):
    spec = pod(settings | {"path": "/srv/bert/", "variable": "BERT"})
    (fetch,), (ray,) = spec["initContainers"], spec["containers"]
    assert fetch["args"][1] == variables(ray)["BERT"] == "/srv/bert"
    assert ray["volumeMounts"] == [fetch["volumeMounts"][-1] | {"readOnly": True}]
    assert ray["volumeMounts"][0]["mountPath"] == "/srv/bert"
    assert fetch["image"] == (RCLONE_IMAGE if settings["source"].startswith(("gs", "s3")) else "ray:1")


@pytest.mark.parametrize("bundle", [None, BUNDLE])
@pytest.mark.parametrize("settings", SOURCES)
def test_just_the_scripts_that_run_are_shipped(settings, bundle):
    run = {each["command"][1].rpartition("/")[2] for each in pod(settings, bundle=bundle).get("initContainers", [])}
    assert set(preparation_scripts([ModelFiles(**settings)], bundle)) == run


@pytest.mark.parametrize("settings", SOURCES)
def test_outputs_give_the_same_pod(settings):
    later = {name: Pending(value) for name, value in settings.items()} | {"kind": ModelFiles(**settings).source_kind}
    assert map_leaves(pod(later), lambda _, leaf: leaf.shown if is_deferred(leaf) else leaf) == pod(settings)


def test_a_claim_is_one_volume_however_often_it_is_mounted():
    spec = pod({"source": "pvc://weights/a/b/"}, {"source": "pvc://weights", "path": "/all", "variable": "ALL"})
    assert "initContainers" not in spec
    assert spec["volumes"] == [{"name": "model-0", "persistentVolumeClaim": {"claimName": "weights", "readOnly": True}}]
    assert spec["containers"][0]["volumeMounts"] == [
        {"name": "model-0", "mountPath": "/models", "subPath": "a/b", "readOnly": True},
        {"name": "model-0", "mountPath": "/all", "readOnly": True},
    ]


def test_a_secret_wins_over_the_services_credentials_and_stays_out_of_ray():
    env = [{"name": "HF_TOKEN", "value": "other"}, {"name": "HTTPS_PROXY", "value": "proxy"}]
    spec = pod({"source": HUB, "secret": "hub"}, env=env, envFrom=[{"secretRef": {"name": "all"}}])
    assert variables(spec["initContainers"][0]) == {"HTTPS_PROXY": "proxy"}
    assert [source["secretRef"]["name"] for source in spec["initContainers"][0]["envFrom"]] == ["all", "hub"]
    assert "envFrom" not in spec["containers"][0]


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({"source": "gs://a"}, ["--gcs-env-auth"]),
        (
            {"source": "gs://a", "anonymous": True, "endpoint": "http://gcs/"},
            ["--gcs-anonymous", "--gcs-endpoint=http://gcs/storage/v1/"],
        ),
        (
            {"source": "s3://a", "anonymous": True, "endpoint": "http://s3", "include": ["onnx/"]},
            ["--s3-provider=Other", "--s3-endpoint=http://s3", "--include=/onnx/**"],
        ),
    ],
)
def test_a_buckets_settings_become_rclones(settings, options):
    assert pod(settings)["initContainers"][0]["args"][2:] == options


def test_the_bundle_is_joined_first_and_leaves_a_users_variable_alone():
    spec = pod({"source": "s3://a"}, bundle=BUNDLE, env=[{"name": "SSL_CERT_FILE", "value": "/own.pem"}])
    join, fetch = spec["initContainers"]
    ray = variables(spec["containers"][0])
    assert variables(fetch) == {"SSL_CERT_FILE": join["args"][1]}
    assert ray["PIP_CERT"] == join["args"][1]
    assert "SSL_CERT_FILE" not in ray
    assert {"name": "company-ca", "secret": {"secretName": "acme-ca"}} in spec["volumes"]
