import base64
import subprocess
import sys

import pulumi
import pulumi_kubernetes as k8s
import pytest
import yaml

import rayserve_infra
from rayserve_infra import (
    Application,
    Auth,
    Cluster,
    ExistingNodePool,
    ExistingNodesSpec,
    Head,
    KubeRay,
    Machine,
    OperatorSpec,
    PoolDescription,
    RayService,
    ReferencedPool,
    ServiceSpec,
    WorkerGroup,
)
from rayserve_infra.resources.operator import OperatorSettings
from rayserve_infra.resources.pools.existing_nodes import ExistingNodesSettings
from rayserve_infra.resources.pools.referenced import ReferenceSettings
from rayserve_infra.resources.service import ServiceSettings
from tests.builders import APP, IMAGE

RAY_SERVICE = "ray.io/v1:RayService"


def text_service(name="text", **settings):
    if not {"operator", "opts"} & settings.keys():
        settings["cluster"] = Cluster(f"{name}-cluster", context="kind")
    return RayService(name, **{"image": IMAGE, "applications": [APP], **settings})


def head_container(engine):
    cluster = engine.one(RAY_SERVICE).inputs["spec"]["rayClusterConfig"]
    return cluster["headGroupSpec"]["template"]["spec"]["containers"][0]


@pytest.mark.parametrize(
    ("keywords", "model"),
    [
        (ServiceSettings, ServiceSpec),
        (OperatorSettings, OperatorSpec),
        (ExistingNodesSettings, ExistingNodesSpec),
        (ReferenceSettings, PoolDescription),
    ],
)
def test_a_components_typed_keywords_are_its_models_fields(keywords, model):
    assert keywords.__annotations__.keys() - {"kind"} == model.model_fields.keys() - {"name", "kind"}
    assert keywords.__required_keys__ == {n for n, f in model.model_fields.items() if f.is_required()} - {"name"}


def test_every_public_name_exists_and_models_load_no_pulumi():
    assert all(getattr(rayserve_infra, name) for name in rayserve_infra.__all__)
    loaded = subprocess.check_output(
        [sys.executable, "-c", "import rayserve_infra, sys; print(*sys.modules)"], text=True
    )
    assert not {"pulumi", "ray", "kr8s"} & set(loaded.split())


def test_a_service_returns_its_addresses_and_commands(engine):
    quiet = APP.model_copy(update={"name": "quiet", "route_prefix": None})
    outputs = engine.run(
        lambda: text_service(namespace=pulumi.Output.from_input("ml"), applications=[APP, quiet]).summary
    )
    kubectl = "kubectl --context=kind --namespace=ml"
    assert outputs == {
        "url": "http://text-serve-svc.ml.svc:8000",
        "urls": {"app": "http://text-serve-svc.ml.svc:8000/"},
        "external_url": None,
        "grpc_address": None,
        "client_address": "ray://text-head-svc.ml.svc:10001",
        "dashboard_url": "http://text-head-svc.ml.svc:8265",
        "token_secret": "text-token-0-5f3a",
        "forward_serve_command": f"{kubectl} port-forward service/text-serve-svc 8000:8000",
        "forward_dashboard_command": f"{kubectl} port-forward service/text-head-svc 8265",
        "read_token_command": f"{kubectl} get secret text-token-0-5f3a "
        "'--output=go-template={{.data.auth_token | base64decode}}'",
    }


def test_services_share_an_operator_and_wait_for_it_and_their_pool(engine):
    def program():
        cluster = Cluster("prod", context="kind")
        kuberay = KubeRay("kuberay", cluster=cluster)
        pool = ExistingNodePool("l4", cluster=cluster, nodes=["n"])
        text_service("a", operator=kuberay, workers=[WorkerGroup(name="w", pool=pool)])
        text_service("b", operator=kuberay)

    engine.run(program)
    chart = engine.one("Chart").inputs
    assert (chart["chart"], chart["version"], chart["skipCrds"]) == ("kuberay-operator", "1.8.0", True)
    assert {"kuberay", "l4"} <= engine.one(RAY_SERVICE, "a").needs
    assert "l4" not in engine.one(RAY_SERVICE, "b").needs
    assert {r.provider for r in engine.registered if r.type.startswith("kubernetes:")} == {"prod"}


def test_the_operator_and_a_service_have_no_transform_whose_server_could_crash_a_refused_program(engine):
    engine.run(lambda: text_service("a", operator=KubeRay("kuberay", cluster=Cluster("c", context="kind"))).url)
    assert engine.all("Chart")
    assert [r.name for r in engine.registered if r.request.transforms] == []


def test_an_operator_that_is_already_there_creates_nothing(engine):
    engine.run(lambda: KubeRay("kuberay", cluster=Cluster("c", context="kind"), install=False) and None)
    assert [r.type for r in engine.registered if r.type.startswith("kubernetes:")] == []


def test_one_program_cannot_install_two_operators_on_a_cluster(engine):
    def program():
        cluster = Cluster("c", context="kind")
        return [KubeRay(name, cluster=cluster) for name in "ab"]

    with pytest.raises(pulumi.RunError, match="second-operator"):
        engine.run(program)


@pytest.mark.parametrize("way", ["provider", "providers", "parent"])
def test_options_and_a_plain_provider_reach_every_child(engine, way):
    def program():
        provider = k8s.Provider("theirs", context="other", kubeconfig="")
        before = k8s.core.v1.Namespace("before", opts=pulumi.ResourceOptions(provider=provider))
        parent = pulumi.ComponentResource("a:b:Team", "team", None, pulumi.ResourceOptions(providers=[provider]))
        given = {"provider": provider, "providers": [provider], "parent": parent}[way]
        opts = pulumi.ResourceOptions(**{way: given}, depends_on=[before], protect=True)
        return text_service(opts=opts).forward_serve_command

    assert "--context=other" in engine.run(program)
    children = [r for r in engine.registered if r.request.parent.endswith("RayService::text")]
    assert len(children) == 4
    assert {child.provider for child in children} == {"theirs"}
    assert [child.name for child in children if child.request.protect] == ["text"]
    assert all("before" in child.needs for child in children)


@pytest.mark.parametrize("context_is_known", [True, False])
def test_a_preview_knows_a_plain_providers_context_if_it_can(engine, context_is_known):
    def program():
        context = "other" if context_is_known else k8s.core.v1.ConfigMap("later").data["context"]
        provider = k8s.Provider("theirs", context=context)
        return text_service(opts=pulumi.ResourceOptions(provider=provider)).url.is_known()

    assert engine.run(program, preview=True) == context_is_known


@pytest.mark.parametrize(
    "program",
    [
        lambda: text_service(opts=None),
        lambda: Cluster("c"),
        lambda: text_service(opts=pulumi.ResourceOptions(provider=k8s.Provider("p", kubeconfig=""))).url,
    ],
)
def test_the_current_context_is_never_assumed(engine, program):
    with pytest.raises(pulumi.RunError, match="no-cluster"):
        engine.run(program)
    assert engine.all("Secret") == []


def test_a_cluster_keeps_its_kubeconfig_secret_and_this_machines_path_out_of_the_state(engine, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "/home/me/config")
    engine.run(lambda: [Cluster("a", context="x").id, Cluster("b", context="y", kubeconfig="content").id])
    assert engine.one("kubernetes", "a").inputs["kubeconfig"] == ""
    given = engine.one("kubernetes", "b").inputs
    assert pulumi.runtime.rpc.is_rpc_secret(given["kubeconfig"])
    assert [provider.inputs["clusterIdentifier"] for provider in (engine.one("kubernetes", n) for n in "ab")] == [
        "x",
        "y",
    ]


def test_a_made_token_is_secret_random_and_kept_until_rotated(engine):
    def program():
        services = [text_service("a"), text_service("b", auth=Auth(rotation=1))]
        return [[service.token, service.token.is_secret(), service.url.is_secret()] for service in services]

    (first, token_is_secret, url_is_secret), (second, *_) = engine.run(program)
    assert (token_is_secret, url_is_secret, len(first)) == (True, False, 64)
    assert first != second
    assert {r.name: list(r.request.ignoreChanges) for r in engine.all("Secret")} == {
        "a-token-0": ["data"],
        "b-token-1": ["data"],
    }


def test_a_supplied_token_is_used_and_follows_edits(engine):
    assert engine.run(lambda: text_service(auth=Auth(token=pulumi.Output.secret("mine"))).token) == "mine"
    assert not engine.one("Secret").request.ignoreChanges


def test_a_secret_variable_enters_by_reference_and_hides_nothing_else(engine):
    def program():
        image = pulumi.Output.from_input("acme/model:1")
        text_service(image=image, ray_version="2.61.0", env={"KEY": pulumi.Output.secret("hunter2")})

    engine.run(program)
    container = head_container(engine)
    assert container["image"] == "acme/model:1"
    assert container["env"][1:] == [
        {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "text-env-5f3a", "key": "all.KEY"}}}
    ]
    data = engine.one("Secret", "text-env").inputs["data"]
    assert pulumi.runtime.rpc.is_rpc_secret(data)
    assert base64.b64decode(data["value"]["all.KEY"]) == b"hunter2"


def test_an_output_may_enter_the_serve_config_but_a_secret_may_not(engine):
    def with_args(name, value):
        return lambda: text_service(name, applications=[Application(**APP.given(), args={"model": value()})]).url

    engine.run(with_args("a", lambda: pulumi.Output.from_input("gs://weights")))
    config = yaml.safe_load(engine.one(RAY_SERVICE).inputs["spec"]["serveConfigV2"])
    assert config["applications"][0]["args"] == {"model": "gs://weights"}
    with pytest.raises(pulumi.RunError, match=r"applications\[0\].args.model: is a secret"):
        engine.run(with_args("b", lambda: pulumi.Output.secret("hunter2")))
    assert [resource.name for resource in engine.all(RAY_SERVICE)] == ["a"]


def test_a_secret_in_a_patch_is_refused(engine):
    def program():
        patch = {"metadata": {"annotations": {"key": pulumi.Output.secret("hunter2")}}}
        return text_service(head=Head(pod_patch=patch)).url

    with pytest.raises(pulumi.RunError, match=r"head\.pod_patch\.metadata\.annotations\.key: is a secret"):
        engine.run(program)
    assert engine.all(RAY_SERVICE) == []


@pytest.mark.parametrize("setting", [lambda v: {"auth": Auth(token=v)}, lambda v: {"env": {"KEY": v}}])
def test_an_output_of_nothing_does_not_become_the_word_none(engine, setting):
    with pytest.raises(pulumi.RunError, match="gave nothing, not text"):
        engine.run(lambda: text_service(**setting(pulumi.Output.from_input(None))).url)


def test_an_unknown_image_hides_no_other_value_and_skips_no_check(engine):
    def program(**settings):
        unknown = k8s.core.v1.ConfigMap("build").data["image"]
        text_service(image=unknown, ray_version="2.61.0", **settings)

    engine.run(program, preview=True)
    assert head_container(engine)["resources"]["limits"] == {"memory": "4Gi"}
    with pytest.raises(pulumi.RunError, match="duplicate-route"):
        engine.run(lambda: program(applications=[APP, APP.model_copy(update={"name": "twin"})]), preview=True)


def test_a_pools_reference_places_another_teams_workers_the_same_way(engine):
    def program():
        machine = Machine(gpus=2, cpu=8, accelerator_type="L4")
        pool = ExistingNodePool("l4", cluster=Cluster("c", context="kind"), nodes=["a", "b"], machine=machine)
        for name, given in (("ours", pool), ("theirs", ReferencedPool("shared", **pool.reference))):
            text_service(name, workers=[WorkerGroup(name="w", pool=given)], patch={})
        return pool.reference

    assert engine.run(program)["max_nodes"] == 2
    ours, theirs = (
        engine.one(RAY_SERVICE, name).inputs["spec"]["rayClusterConfig"]["workerGroupSpecs"][0]
        for name in ("ours", "theirs")
    )
    for group in (ours, theirs):
        del group["template"]["spec"]["topologySpreadConstraints"], group["template"]["spec"]["volumes"]
    assert (ours["resources"], ours["template"]["spec"]) == (theirs["resources"], theirs["template"]["spec"])
    assert not [r for r in engine.registered if r.request.parent.endswith("::shared")]


@pytest.mark.parametrize(
    ("image", "says"), [("rayproject/ray:2.60.0", "holds Ray 2.60.0"), ("acme/model: 1", "not an image reference")]
)
def test_an_output_is_checked_once_it_is_known_and_holds_the_service_back(engine, image, says):
    with pytest.raises(pulumi.RunError, match=says):
        engine.run(lambda: text_service(image=pulumi.Output.from_input(image), ray_version="2.61.0").url)
    assert engine.all("ray.io/v1:RayService") == []
