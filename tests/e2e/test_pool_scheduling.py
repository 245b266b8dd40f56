"""Each cloud kind before the real API server and scheduler. The nodes have no kubelet, so no pod starts on them."""

import json

import pytest

from sandbox.cluster.layout import CONTEXT
from sandbox.parts.images import BUSYBOX_IMAGE
from sandbox.system import SandboxError, run, wait_for
from tests.cloud_pools import AUTOPILOT, NODE_POOLS, VARIANTS, deploy, groups, whole_numbers
from tests.e2e.cloud_nodes import CLOUDS, Marks
from tests.e2e.karpenter import karpenter_crds

GPU_POOLS = {
    **NODE_POOLS,
    **{name: VARIANTS[name] for name in VARIANTS if name.endswith("-spot")},
    **{name: VARIANTS[name] for name in ("eks-bottlerocket", "eks-shared", "aks-shared")},
    "autopilot": AUTOPILOT | {"spot": True},
}
# Only the head's own rules keep it off these.
UNTAINTED_POOLS = {"untainted": NODE_POOLS["eks"] | {"taints": []}, "no-gpus": VARIANTS["gke-cpu"]}
WITHOUT_OWN_PLUGIN = {"eks", "eks-spot", "eks-shared", "karpenter", "karpenter-spot", "aks", "aks-spot", "aks-shared"}
OTHERS_SPOT_NODES = {
    "others-gke": {"cloud.google.com/gke-spot": "true"},
    "others-eks": {"eks.amazonaws.com/capacityType": "SPOT"},
    "others-karpenter": {"karpenter.sh/capacity-type": "spot"},
    "others-aks": {"kubernetes.azure.com/priority": "spot"},
}
OURS = {"scheduling-test": "yes"}


def send(live, objects, *command):
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": whole_numbers(objects)})
    return run("kubectl", f"--context={CONTEXT}", *command, "--filename=-", env=live.project.env, stdin=listed)


def node(name, marks, gpus=0):
    room = {"cpu": "400", "memory": "4Ti", "pods": "110", "nvidia.com/gpu": str(gpus)}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": marks.labels | OURS | {"kubernetes.io/hostname": name}},
        "spec": {"taints": marks.taints},
        "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    }


def pod(name, spec, only_on=None):
    pinned = {"nodeSelector": {"kubernetes.io/hostname": only_on}} if only_on else {}
    metadata = {"name": name, "namespace": "default", "labels": OURS}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec | pinned}


def test_karpenters_crds_take_every_variant(live):
    engine = deploy({name: pool for name, pool in VARIANTS.items() if pool["kind"] == "karpenter"})
    objects = [resource.inputs for kind in ("NodePool", "EC2NodeClass") for resource in engine.all(kind)]
    dry_run = ("create", "--dry-run=server", "--validate=strict")
    with karpenter_crds(live):
        assert len(send(live, objects, *dry_run).splitlines()) == len(objects) > 10

        objects[0]["spec"]["disruption"]["consolidationPolicy"] = "Never"
        with pytest.raises(SandboxError, match="Unsupported value"):
            send(live, objects[:1], *dry_run)


@pytest.fixture(scope="module")
def placed(live):
    """Where each pod went, or why it could not; and the plugins' pods."""
    nodes, pods, plugins = [], [], {}
    stranger = {"containers": [{"name": "stranger", "image": BUSYBOX_IMAGE}]}
    for name, pool in (GPU_POOLS | UNTAINTED_POOLS).items():
        engine = deploy({name: pool})
        specs = {group: found["template"]["spec"] for group, found in groups(engine).items()}
        nodes.append(node(name, CLOUDS[pool["kind"]](engine), gpus=int(name != "no-gpus")))
        pods += [pod(f"worker-{name}", specs[name]), pod(f"head-{name}", specs["head"], name)]
        pods.append(pod(f"stranger-{name}", stranger, name))
        plugins |= {plugin.name: plugin.inputs for plugin in engine.all("DaemonSet")}
    for name, labels in (OTHERS_SPOT_NODES | {"plain": {}}).items():
        nodes.append(node(name, Marks(labels, [])))
        pods.append(pod(f"head-{name}", specs["head"], name))

    def marked():
        return live.get("nodes", "--selector=scheduling-test")["items"]

    def outcomes():
        found = {}
        for item in live.get("pods", "--selector=scheduling-test")["items"]:
            said = [c.get("message") for c in item["status"].get("conditions", []) if c["type"] == "PodScheduled"]
            found[item["metadata"]["name"]] = item["spec"].get("nodeName") or next(iter(said), None)
        return found

    def plugin_pods():
        return live.get("pods", "--namespace=kube-system", "--selector=rayserve-infra/device-plugin")["items"]

    def plugins_are_placed():
        states = [found["status"] for found in live.get("daemonsets", "--namespace=kube-system")["items"]]
        wanted = sum(state["desiredNumberScheduled"] for state in states)
        bound = sum("nodeName" in item["spec"] for item in plugin_pods())
        return all(state.get("observedGeneration") for state in states) and bound == wanted

    try:
        send(live, nodes, "create")
        wait_for("the nodes to be ready", lambda: "not-ready" not in json.dumps([n["spec"] for n in marked()]), 30)
        send(live, [*plugins.values(), *pods], "create")
        wait_for("the scheduler", lambda: all(outcomes().values()) and plugins_are_placed(), 30)
        yield outcomes(), [item["spec"]["nodeName"] for item in plugin_pods()]
    finally:
        send(live, [*plugins.values(), *nodes], "delete", "--ignore-not-found")
        for selector in ("scheduling-test", "rayserve-infra/device-plugin"):
            live.kubectl("delete", "pods", "--all-namespaces", f"--selector={selector}", "--force")


@pytest.mark.parametrize("name", GPU_POOLS)
def test_only_our_workers_land_on_a_gpu_pool(placed, name):
    outcomes, _ = placed
    assert outcomes[f"worker-{name}"] == name
    assert "untolerated taint" in outcomes[f"head-{name}"]
    assert "untolerated taint" in outcomes[f"stranger-{name}"]


@pytest.mark.parametrize("name", UNTAINTED_POOLS)
def test_the_head_stays_off_a_pool_with_no_taint(placed, name):
    outcomes, _ = placed
    assert outcomes[f"worker-{name}"] == outcomes[f"stranger-{name}"] == name
    assert "nodes are available" in outcomes[f"head-{name}"]


def test_the_head_takes_an_ordinary_node_and_no_ones_spot_node(placed):
    outcomes, _ = placed
    assert outcomes["head-plain"] == "plain"
    assert all("nodes are available" in outcomes[f"head-{name}"] for name in OTHERS_SPOT_NODES)


def test_one_device_plugin_lands_on_each_node_that_lacks_one(placed):
    _, nodes = placed
    assert sorted(nodes) == sorted([*WITHOUT_OWN_PLUGIN, "untainted"])
