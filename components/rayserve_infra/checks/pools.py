"""Mistakes in a stack's pools, and in how its services use them."""

from collections.abc import Iterator

from rayserve_infra.findings import Finding
from rayserve_infra.spec.groups import Head
from rayserve_infra.spec.pools import EksPoolSpec, ExistingNodesSpec, GkePoolSpec, KarpenterPoolSpec, PoolBase
from rayserve_infra.spec.pools.node_pool import NodePoolSpec
from rayserve_infra.spec.service import ServiceSpec
from rayserve_infra.spec.stack import StackSpec


def check_pools(stack: StackSpec) -> Iterator[Finding]:
    pool_of_node: dict[object, str] = {}
    for name, pool in stack.pools.items():
        yield from (finding.under("pools", name) for finding in check_pool(pool))
        for node in pool.nodes if isinstance(pool, ExistingNodesSpec) else ():
            if isinstance(node, str) and (first := pool_of_node.setdefault(node, name)) != name:
                message = f"{node} is also in the pool `{first}`"
                yield Finding("node-taken", ("pools", name, "nodes"), message, "list each node in one pool")


def check_pool(pool: PoolBase) -> Iterator[Finding]:
    """Only warnings: a pool's spec refuses what its cloud would."""
    if isinstance(pool, NodePoolSpec) and not pool.listed_type and pool.machine is None:
        taken_for = "NVIDIA GPUs" if pool.has_gpus else "no GPUs"
        message = (
            f"{pool.machine_type} is not in the table, so no pod is checked against it; it is taken to have {taken_for}"
        )
        help = "check its spelling, and give `machine` with its `gpus`, `cpu`, `memory` and `accelerator_type`"
        yield Finding("unknown-machine", ("machine_type",), message, help, "warning")
    if isinstance(pool, GkePoolSpec) and not pool.zones and (pool.has_gpus or pool.min_nodes):
        risks = ["each must have this GPU"] * pool.has_gpus + ["it starts with no node"] * bool(pool.min_nodes)
        message = f"is left out, so the pool takes all of the cluster's zones: {', and '.join(risks)}"
        yield Finding("zones-unset", ("zones",), message, "list the zones that have this machine", "warning")
    if autoscaler := _autoscaler_needed(pool):
        message = f"only {autoscaler} adds nodes to this pool, and it is not installed from here"
        yield Finding("needs-autoscaler", (), message, "install it, and set `autoscaler_installed: true`", "warning")


def _autoscaler_needed(pool: PoolBase) -> str | None:
    if isinstance(pool, EksPoolSpec) and pool.min_nodes < pool.max_nodes and not pool.autoscaler_installed:
        return "Cluster Autoscaler"
    if isinstance(pool, KarpenterPoolSpec) and not (pool.auto_mode or pool.autoscaler_installed):
        return "Karpenter"
    return None


def check_placement(service: ServiceSpec) -> Iterator[Finding]:
    for location, group in service.groups():
        if (pool := group.pool_description) is None:
            continue
        if isinstance(group, Head) and pool.spot:
            message = f"`{pool.name}` is a spot pool, and the whole service stops when the head's node is taken back"
            yield Finding(
                "head-on-spot", (*location, "pool"), message, "give the head another pool, or none", "warning"
            )
        if pool.time_sliced and group.gpu_count > 1:
            message = f"asks for {group.gpu_count}, but the GPUs of pool `{pool.name}` are turns on a shared card"
            yield Finding("shared-gpu", (*location, "gpus"), message, "ask for 1, or use a pool with no `time_slices`")
        if pool.autopilot and pool.has_gpus and not group.gpu_count:
            message = f"is 0, and Autopilot rejects a pod on the GPU nodes of `{pool.name}` that uses none"
            yield Finding("gpu-required", (*location, "gpus"), message, "ask for a GPU, or use another pool")
