"""Production's settings under Pulumi's mocks."""

import pulumi
import pytest

from infra.program import main
from rayserve_infra import Cluster, FaultTolerance, KubeRay, ModelFiles, RayService, Registry, WorkerGroup
from rayserve_infra.manifests.images import images_in
from tests.builders import APP, IMAGE
from tests.cli.shell import STACK
from tests.resources.test_stack import filled

RAY_SERVICE = "ray.io/v1:RayService"
MIRRORED = STACK.replace(
    "  rayserve:services:",
    """\
  rayserve:registry: {mirror: mirror.example.com/all, pull_secrets: [pull]}
  rayserve:pools: {gpu: {kind: existing_nodes, nodes: [a], device_plugin: true}}
  rayserve:services:""",
).replace(
    "      workers:",
    """\
      fault_tolerance: true
      model_files: [{source: "gs://acme/model"}]
      head: {pod_patch: {spec: {containers: [{name: side, image: "busybox:1"}]}}}
      workers:""",
)


def test_in_prod_services_and_pools_are_protected_and_keep_all_that_serves(engine, stack_file):
    stack_file(filled("prod"))
    engine.run(main)
    services = engine.all(RAY_SERVICE)
    assert all(found.request.protect for found in (*services, *engine.all("NodePool"), *engine.all("Vacancy")))
    parts = [found for found in engine.registered if ":index:RayService::" in found.request.parent]
    replaceable = {found.name for found in parts if not found.request.protect}
    assert len(parts) == len([found for found in parts if not found.request.protect]) + len(services)
    assert replaceable - {name for found in services for name in found.needs} == {
        "embedder-addresses",
        "embedder.gpu",
        "search-addresses",
    }


def test_one_mirror_rewrites_every_image_and_the_command_lists_them(engine, stack_file, shell):
    stack_file(MIRRORED)
    engine.run(main)
    chart = engine.one("Chart").inputs["values"]
    deployed = {
        "{repository}:{tag}".format(**chart["image"]),
        *images_in([found.inputs for found in engine.registered]),
    }
    code, listed, _ = shell.on(MIRRORED, "images", "--sources")
    sources, copies = zip(*(line.split() for line in listed.splitlines()), strict=True)
    assert (code, set(copies), len(copies)) == (0, deployed, 6)
    assert [image.startswith("mirror.example.com/all/") for image in (*sources, *copies)] == [False] * 6 + [True] * 6
    pods = [engine.one(kind).inputs["spec"]["template"]["spec"] for kind in ("DaemonSet", "StatefulSet")]
    assert [holder["imagePullSecrets"] for holder in (chart, *pods)] == [[{"name": "pull"}]] * 3


def deploy(engine, **settings):
    def program():
        cluster = Cluster("c", context="kind", registry=Registry(mirror=pulumi.Output.from_input("mirror.example.com")))
        given = {name: make() for name, make in settings.items()}
        workers = [WorkerGroup(name="w")]
        operator = KubeRay("k", cluster=cluster)
        return RayService("text", operator=operator, image=IMAGE, applications=[APP], workers=workers, **given).summary

    return engine.run(program)


def test_a_redis_password_enters_by_reference(engine):
    deploy(
        engine, fault_tolerance=lambda: FaultTolerance(redis_address="r:1", password=pulumi.Output.secret("hunter2"))
    )
    inputs = engine.one(RAY_SERVICE).inputs
    password = inputs["spec"]["rayClusterConfig"]["gcsFaultToleranceOptions"]["redisPassword"]
    assert password["valueFrom"]["secretKeyRef"]["name"] == "text-own-redis-5f3a"
    assert "hunter2" not in str(inputs)
    assert engine.all("StatefulSet") == []


def test_hosts_and_sources_may_come_from_other_resources(engine):
    later = pulumi.Output.from_input
    outputs = deploy(
        engine,
        expose=lambda: {"ingress": {"host": later("a.example.com"), "tls_secret": later("tls")}},
        model_files=lambda: [ModelFiles(source=later("s3://acme/model"), kind="s3")],
        network_policy=lambda: {"clients": [{"namespace": later("web")}]},
        monitoring=lambda: True,
        namespace=lambda: later("ml"),
    )
    assert outputs["external_url"] == "https://a.example.com"
    assert 'namespace="ml"' in str(engine.one("PrometheusRule").inputs["spec"])


def test_a_secret_address_of_model_files_is_refused(engine):
    with pytest.raises(pulumi.RunError, match=r"model_files\[0\].source: is a secret"):
        deploy(engine, model_files=lambda: [ModelFiles(source=pulumi.Output.secret("s3://a/b"), kind="s3")])
