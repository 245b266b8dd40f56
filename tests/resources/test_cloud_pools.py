import json
import re
import subprocess
import sys
import tomllib

import pulumi
import pulumi_gcp
import pulumi_kubernetes as k8s
import pytest
import yaml
from pulumi.runtime.settings import SETTINGS

import rayserve_infra
from infra.program import main
from rayserve_infra import Cluster, EksPool, GkePool, KarpenterPool, RayService, ReferencedPool, WorkerGroup
from rayserve_infra.resources.pools import aks, autopilot, eks, gke, karpenter, node_pool
from rayserve_infra.resources.pools.record import Record
from rayserve_infra.resources.pools.sdk import REQUIREMENTS
from rayserve_infra.spec.pools import POOL_KINDS
from tests.builders import APP, CHECKOUT, IMAGE
from tests.cloud_pools import (
    AKS,
    AUTO_MODE,
    AUTOPILOT,
    EKS,
    GKE,
    KARPENTER,
    NODE_POOLS,
    ROLE,
    VARIANTS,
    deploy,
    groups,
    run,
)

EXAMPLES = sorted((CHECKOUT / "examples" / "pools").glob("Pulumi.*.yaml"))
KEYWORDS = {
    "GkePoolSpec": gke.GkeSettings,
    "AutopilotPoolSpec": autopilot.AutopilotSettings,
    "EksPoolSpec": eks.EksSettings,
    "KarpenterPoolSpec": karpenter.KarpenterSettings,
    "AksPoolSpec": aks.AksSettings,
}
POOL_ID = "rayserve-infra/pool-id"


def pod(engine, group="gpu"):
    return groups(engine)[group]["template"]["spec"]


def service_on(pool, cluster):
    RayService("text", cluster=cluster, image=IMAGE, applications=[APP], workers=[WorkerGroup(name="gpu", pool=pool)])


@pytest.mark.parametrize("model", KEYWORDS)
def test_typed_keywords_and_the_manual_have_every_setting(model):
    fields = getattr(rayserve_infra, model).model_fields
    assert KEYWORDS[model].__annotations__.keys() == fields.keys() - {"name", "kind"}
    assert KEYWORDS[model].__required_keys__ == {n for n, field in fields.items() if field.is_required()} - {"name"}
    assert fields.keys() - set(re.findall(r"`(\w+)`", (CHECKOUT / "docs" / "cloud-pools.md").read_text())) <= {"name"}


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.stem)
def test_an_example_deploys_with_no_warning(stack_file, file, monkeypatch):
    monkeypatch.setattr(pulumi.log, "warn", lambda text, *_: pytest.fail(text))
    stack_file(file.read_text())
    resources = groups(run(main))["gpu"]["resources"]
    assert resources["GPU"] == "1"
    assert {"accelerator_type:L4", "accelerator_type:T4"} & resources.keys()


def test_the_examples_cover_every_kind_and_differ_only_in_the_pool():
    configs = [yaml.safe_load(file.read_text())["config"] for file in EXAMPLES]
    assert {config.pop("rayserve:pools")["gpu"]["kind"] for config in configs} == set(POOL_KINDS) - {"gke"}
    assert all(config == configs[0] for config in configs)


def test_gke_gets_totals_its_cards_and_no_count_to_fight_over():
    zoned = {"zones": ["us-east4-a", "us-east4-b"], "min_nodes": 3}
    pool = deploy({"gpu": VARIANTS["gke-shared"] | zoned}).one("NodePool")
    assert pool.inputs["autoscaling"] == {"totalMinNodeCount": 3, "totalMaxNodeCount": 4, "locationPolicy": "BALANCED"}
    assert (pool.inputs["initialNodeCount"], list(pool.request.ignoreChanges)) == (2, ["initialNodeCount"])
    assert not {"name", "nodeCount"} & pool.inputs.keys()
    config = pool.inputs["nodeConfig"]
    assert (config["diskSizeGb"], config["diskType"]) == (200, "hyperdisk-balanced")
    assert config["guestAccelerators"] == [
        {
            "type": "nvidia-h200-141gb",
            "count": 8,
            "gpuPartitionSize": "1g.18gb",
            "gpuDriverInstallationConfig": {"gpuDriverVersion": "DEFAULT"},
            "gpuSharingConfig": {"gpuSharingStrategy": "TIME_SHARING", "maxSharedClientsPerGpu": 48},
        }
    ]


def test_an_eks_group_is_tagged_to_grow_from_zero():
    engine = deploy({"gpu": EKS | {"time_slices": 4, "spot": True}})
    prefix = "k8s.io/cluster-autoscaler/node-template/"
    tags = {tag["key"].removeprefix(prefix): tag["value"] for tag in (r.inputs["tag"] for r in engine.all("Tag"))}
    assert (
        tags.items()
        >= {
            f"label/{POOL_ID}": pod(engine)["nodeSelector"][POOL_ID],
            "label/eks.amazonaws.com/capacityType": "SPOT",
            "label/k8s.amazonaws.com/accelerator": "L4",
            "taint/nvidia.com/gpu": "present:NoSchedule",
            "resources/nvidia.com/gpu": "4",
            "resources/ephemeral-storage": "180G",
        }.items()
    )


@pytest.mark.parametrize(
    ("variant", "image"),
    [
        ("eks", "AL2023_x86_64_NVIDIA"),
        ("eks-al2023-r7g-xlarge", "AL2023_ARM_64_STANDARD"),
        ("eks-bottlerocket-g5g-xlarge", "BOTTLEROCKET_ARM_64_NVIDIA"),
        ("eks-bottlerocket-r7i-xlarge", "BOTTLEROCKET_x86_64"),
    ],
)
def test_an_eks_group_gets_the_image_for_its_machine(variant, image):
    assert deploy({"gpu": VARIANTS[variant]}).one("NodeGroup").inputs["amiType"] == image


def test_aks_is_told_of_shared_gpus_and_a_replacement_has_another_name():
    before, after = (deploy({"gpu": pool}).one("AgentPool").inputs for pool in (AKS, VARIANTS["aks-shared"]))
    assert before["agentPoolName"] != after["agentPoolName"]
    assert (after["gpuInstanceProfile"], after["availabilityZones"]) == ("MIG1g", ["1", "2"])
    assert after["tags"] == {"k8s.io_cluster-autoscaler_node-template_resources_nvidia.com_gpu": "14"}


def test_karpenter_is_capped_and_takes_more_requirements():
    either = {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["spot", "on-demand"]}
    engine = deploy({"gpu": KARPENTER | {"provider_args": {"template": {"spec": {"requirements": [either]}}}}})
    pool, node_class = engine.one("NodePool").inputs["spec"], engine.one("EC2NodeClass").inputs
    assert pool["limits"] == {"nodes": "4", "cpu": "32"}
    assert pool["template"]["spec"]["requirements"] == [
        {"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["g6.2xlarge"]},
        either,
    ]
    assert pool["template"]["spec"]["nodeClassRef"]["name"] == node_class["metadata"]["name"]
    assert node_class["spec"]["role"] == "nodes"


def test_auto_mode_uses_the_default_class_unless_it_is_given_a_role():
    plain, own = (deploy({"gpu": VARIANTS[name]}) for name in ("auto-mode", "auto-mode-class"))
    reference = plain.one("NodePool").inputs["spec"]["template"]["spec"]["nodeClassRef"]
    assert (reference, plain.all("NodeClass")) == (
        {"group": "eks.amazonaws.com", "kind": "NodeClass", "name": "default"},
        [],
    )
    assert own.one("NodeClass").inputs["spec"]["ephemeralStorage"] == {"size": "300Gi"}


def test_autopilot_creates_nothing_and_its_head_asks_for_nothing():
    engine = deploy({"gpu": AUTOPILOT | {"spot": True, "time_slices": 2, "zones": ["us-east4-a"]}})
    assert not [r for r in engine.registered if "AutopilotPool" in r.request.parent]
    assert pod(engine)["nodeSelector"] == {
        "cloud.google.com/gke-accelerator": "nvidia-l4",
        "cloud.google.com/gke-accelerator-count": "1",
        "cloud.google.com/gke-gpu-sharing-strategy": "time-sharing",
        "cloud.google.com/gke-max-shared-clients-per-gpu": "2",
        "cloud.google.com/gke-spot": "true",
        "topology.kubernetes.io/zone": "us-east4-a",
    }
    assert not {"affinity", "tolerations", "nodeSelector"} & pod(engine, "head").keys()


@pytest.mark.parametrize(
    ("pool", "installed"),
    [
        *((pool, True) for pool in (EKS, KARPENTER, AKS)),
        *((pool, False) for pool in (GKE, AUTOPILOT, AUTO_MODE, EKS | {"os": "bottlerocket"}, VARIANTS["aks-cpu"])),
        (AKS | {"device_plugin": False}, False),
        (EKS | {"machine_type": "g4ad.xlarge", "machine": {"gpus": 1, "gpu_resource": "amd.com/gpu"}}, False),
        ({"kind": "existing_nodes", "nodes": ["a"]}, False),
        ({"kind": "existing_nodes", "nodes": ["a"], "device_plugin": True}, True),
    ],
)
def test_the_device_plugin_is_installed_only_where_there_is_none(pool, installed):
    assert len(deploy({"gpu": pool}).all("DaemonSet")) == installed


def test_pools_share_one_device_plugin_unless_they_share_their_cards_differently():
    engine = deploy(
        {"a": EKS, "b": KARPENTER | {"spot": True}, "c": VARIANTS["aks-shared"] | {"runtime_class": "nvidia"}}
    )
    cut, whole = sorted(engine.all("DaemonSet"), key=lambda plugin: plugin.name)
    template = cut.inputs["spec"]["template"]
    assert json.loads(*template["metadata"]["annotations"].values()) == {
        "version": "v1",
        "flags": {"migStrategy": "single"},
        "sharing": {"timeSlicing": {"resources": [{"name": "nvidia.com/gpu", "replicas": 2}]}},
    }
    assert template["spec"]["runtimeClassName"] == pod(engine, "c")["runtimeClassName"] == "nvidia"
    assert "Pool" not in whole.request.parent


@pytest.mark.parametrize("kind", NODE_POOLS)
def test_a_pool_outlasts_its_wait_which_outlasts_the_service(kind):
    engine = deploy({"gpu": NODE_POOLS[kind]})
    vacancy = engine.one("Vacancy")
    assert vacancy.inputs["selector"] == pod(engine)["nodeSelector"]
    needed = [r for kind in ("NodePool", "NodeGroup", "AgentPool", "Tag", "DaemonSet") for r in engine.all(kind)]
    assert needed
    for resource in [*needed, engine.one("ConfigMap", vacancy.name)]:
        assert any(urn.endswith(f"{resource.type}::{resource.name}") for urn in vacancy.request.dependencies)
    assert any("Vacancy" in urn for urn in engine.one("ray.io/v1:RayService").request.dependencies)


@pytest.mark.parametrize(
    ("pool", "kind", "path", "count"),
    [
        (EKS, "NodeGroup", "scalingConfig.desiredSize", lambda inputs: inputs["scalingConfig"]["desiredSize"]),
        (AKS, "AgentPool", "count", lambda inputs: inputs["count"]),
    ],
)
@pytest.mark.parametrize("nodes_now", [None, 3])
def test_the_autoscalers_count_is_ignored_until_new_bounds_must_carry_it(
    pool, kind, path, count, nodes_now, monkeypatch
):
    monkeypatch.setattr(node_pool, "Record", lambda *a: Record(*a, nodes_now))
    engine = deploy({"gpu": pool | {"min_nodes": 1}})
    made = engine.one(kind)
    assert (count(made.inputs), list(made.request.ignoreChanges)) == (nodes_now or 1, [path])
    [transform] = engine.mocks.transforms[kind]
    options = pulumi.ResourceOptions(ignore_changes=[path, "tags"])
    result = transform(pulumi.ResourceTransformArgs(True, made.type, made.name, made.inputs, options))
    assert (result and result.opts.ignore_changes) == (nodes_now and ["tags"])

    assert not deploy({"gpu": pool | {"min_nodes": 4}}).one(kind).request.ignoreChanges


def test_the_transforms_server_is_up_before_any_answer_of_the_cluster_could_end_the_run():
    servers = []

    def program():
        servers.append(SETTINGS.callbacks)
        EksPool("gpu", cluster=Cluster("c", context="kind"), **EKS)
        servers.append(SETTINGS.callbacks)

    run(program)
    assert servers[0] is None
    assert servers[1]._transforms, "the node group's transform went to a server that was started later"


def test_a_new_value_from_another_resource_moves_the_workers_too():
    def with_role(arn):
        def program():
            cluster = Cluster("c", context="kind")
            given = {"node_identity": pulumi.Output.from_input(arn), "cluster_name": pulumi.Output.from_input("ml")}
            pool = EksPool("gpu", cluster=cluster, **EKS | given)
            service_on(ReferencedPool("shared", **pool.reference), cluster)

        return run(program)

    before, after = with_role(ROLE), with_role(f"{ROLE}2")
    group = after.one("NodeGroup")
    assert (group.name, group.inputs["clusterName"]) == (before.one("NodeGroup").name, "ml")
    assert pod(before)["nodeSelector"] != pod(after)["nodeSelector"] == {POOL_ID: group.inputs["labels"][POOL_ID]}
    assert list(group.request.replaceOnChanges) == [f'labels["{POOL_ID}"]']


def test_a_cluster_that_is_yet_to_be_made_hides_nothing_from_a_preview():
    def program():
        later = k8s.core.v1.ConfigMap("cloud").data
        cluster = Cluster("c", kubeconfig=later["kubeconfig"])
        service_on(GkePool("gpu", cluster=cluster, **GKE | {"cluster_name": later["name"]}), cluster)
        KarpenterPool("other", cluster=cluster, **KARPENTER | {"node_identity": later["role"]})

    engine = run(program, preview=True)
    labels = engine.one("container/nodePool:NodePool").inputs["nodeConfig"]["labels"]
    assert pod(engine)["nodeSelector"] == {POOL_ID: labels[POOL_ID]}
    assert engine.one("karpenter.sh/v1:NodePool").inputs["spec"]["limits"]["nodes"] == "4"


@pytest.mark.parametrize("way", ["provider", "providers"])
def test_the_clouds_provider_comes_from_the_options(way):
    def program():
        provider = pulumi_gcp.Provider("theirs", project="acme")
        opts = pulumi.ResourceOptions(**{way: provider if way == "provider" else [provider]})
        GkePool("gpu", cluster=Cluster("c", context="kind"), **GKE, opts=opts)

    engine = run(program)
    assert (engine.one("NodePool").provider, engine.one("ConfigMap").provider) == ("theirs", "c")


def test_provider_args_are_merged_in_and_a_misspelt_one_is_refused():
    extra = {"management": {"auto_repair": False}, "node_config": {"gcfs_config": {"enabled": True}}}
    inputs = deploy({"gpu": GKE | {"provider_args": extra}}).one("NodePool").inputs
    assert (inputs["management"], inputs["nodeConfig"]["gcfsConfig"]) == ({"autoRepair": False}, {"enabled": True})
    assert inputs["nodeConfig"]["machineType"] == "g2-standard-8"

    for pool, says in [
        (GKE | {"provider_args": {"node_config": {"gcfsConfig": {}}}}, "node_config.gcfsConfig: .*\n.*`gcfs_config`"),
        (EKS | {"launch_template_args": {"tag_specifications": [{"tag": {}}]}}, r"tag_specifications\[0\].tag: "),
        (AKS | {"provider_args": {"max_pod": 30}}, "did you mean `max_pods`"),
    ]:
        with pytest.raises(pulumi.RunError, match=says):
            deploy({"gpu": pool})


@pytest.mark.parametrize(("pool", "package"), [(GKE, "pulumi_gcp"), (EKS, "pulumi_aws"), (AKS, "pulumi_azure_native")])
def test_a_missing_sdk_gives_the_line_that_installs_it(pool, package, monkeypatch):
    for module in [name for name in sys.modules if name.startswith(f"{package}.")]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, package, None)
    extras = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert extras[pool["kind"]] == [REQUIREMENTS[package]]
    with pytest.raises(pulumi.RunError, match=f"-m pip install '{REQUIREMENTS[package]}'"):
        deploy({"gpu": pool})


def test_no_sdk_is_imported_until_its_pool_is_made():
    program = "from rayserve_infra import *; import sys; print(*sys.modules)"
    assert not REQUIREMENTS.keys() & set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
