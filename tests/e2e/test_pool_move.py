"""An edit to a cloud pool moves a live service. Karpenter's kind needs no cloud plugin, so it runs here for real."""

import json
from pathlib import Path

import pytest

from sandbox.cluster.layout import CPU_NODE, GPU_NODE
from sandbox.parts.images import STOCK_IMAGE
from sandbox.project import local_sources
from sandbox.system import wait_for
from tests.cloud_pools import KARPENTER
from tests.e2e.karpenter import Karpenter, karpenter_crds
from tests.e2e.traffic import steady_requests

NAMESPACE = "--namespace=ray-dev"
NODES = {"r7i.xlarge": CPU_NODE.name, "g6.12xlarge": GPU_NODE.name}
SERVICE = {
    "image": STOCK_IMAGE,
    # Both nodes are a pool's at some time, so the head must be told where to go.
    "head": {"pool": "system", "cpu": "100m", "memory": "3Gi"},
    "workers": [{"name": "model", "pool": "model", "cpu": "100m", "memory": "2Gi"}],
    "applications": [{"import_path": "trial:app", "code": str(Path(__file__).parent / "trial_app")}],
    "patch": {"spec": {"rayClusterDeletionDelaySeconds": 20}},
    "availability": {"drain_s": 10},
    "wait": {"timeout_s": 300},
}
SYSTEM = {"kind": "reference", "selector": {"kubernetes.io/hostname": CPU_NODE.name}, "machine": {"gpus": 0}}


def declare(live, **settings):
    pools = {"system": SYSTEM, "model": KARPENTER | {"autoscaler_installed": True} | settings}
    own = {"rayserve:pools": pools, "rayserve:services": {"embedder": None, "mover": SERVICE}}
    live.project.configure("dev", local_sources(), own)


@pytest.fixture(scope="module")
def karpenter(live):
    with karpenter_crds(live), Karpenter(live, NODES).running() as controller:
        try:
            declare(live, machine_type="r7i.xlarge")
            live.up("dev")
            yield controller
        finally:
            live.destroy("dev")


def workers(live):
    pods = live.get("pods", NAMESPACE, "--selector=ray.io/node-type=worker")["items"]
    return {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in pods}


def test_new_bounds_change_the_pool_in_place(live, karpenter):
    declare(live, machine_type="r7i.xlarge", max_nodes=2)
    preview = live.pulumi("dev", "preview")
    assert "nothing restarts" in preview
    assert "replace" not in preview


def test_a_new_machine_type_moves_the_service_and_loses_no_request(live, karpenter, tmp_path):
    [(old_worker, old_node)], [old_pool] = workers(live).items(), karpenter.given
    declare(live, machine_type="g6.12xlarge")
    preview = live.pulumi("dev", "preview")
    assert "model: is replaced, for the edit to `device_plugin`, `gpus`, `machine_type`, `taints`" in preview

    with steady_requests(live, live.service("dev", "mover")["url"], tmp_path / "replies"):
        live.up("dev")
        wait_for("the old pool's node to be taken back", lambda: old_pool not in karpenter.given, 30)
    [(new_worker, new_node)] = workers(live).items()
    replies = [line for line in (tmp_path / "replies").read_text().splitlines() if line]
    print(f"{len(replies)} requests during the move")
    assert [reply for reply in replies if not reply.startswith("{") or "LOST" in reply] == []
    assert [json.loads(reply)["pod"] for reply in (replies[0], replies[-1])] == [old_worker, new_worker]
    assert (old_node, new_node, karpenter.evicted) == (CPU_NODE.name, GPU_NODE.name, [])

    [plugin] = live.get("pods", "--namespace=kube-system", "--selector=rayserve-infra/device-plugin")["items"]
    assert plugin["spec"]["nodeName"] == GPU_NODE.name
    assert "is replaced" not in live.up("dev", "--refresh", "--expect-no-changes")
