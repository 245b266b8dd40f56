"""A stack's pools, each as the component of its kind."""

from collections.abc import Callable

import pulumi

from rayserve_infra.resources.cluster import Cluster
from rayserve_infra.resources.pools.aks import AksPool
from rayserve_infra.resources.pools.autopilot import AutopilotPool
from rayserve_infra.resources.pools.eks import EksPool
from rayserve_infra.resources.pools.existing_nodes import ExistingNodePool
from rayserve_infra.resources.pools.gke import GkePool
from rayserve_infra.resources.pools.karpenter import KarpenterPool
from rayserve_infra.resources.pools.pool import Pool
from rayserve_infra.resources.pools.referenced import ReferencedPool
from rayserve_infra.spec.pools import PoolSpec
from rayserve_infra.spec.stack import StackSpec

_DESCRIBED: dict[str, Callable[..., Pool]] = {"reference": ReferencedPool, "gke_autopilot": AutopilotPool}
_MADE: dict[str, Callable[..., Pool]] = {
    "existing_nodes": ExistingNodePool,
    "gke": GkePool,
    "eks": EksPool,
    "karpenter": KarpenterPool,
    "aks": AksPool,
}


def make_pools(stack: StackSpec, cluster: Cluster, opts: pulumi.ResourceOptions) -> dict[str, Pool]:
    return {name: _pool(pool, cluster, opts) for name, pool in stack.pools.items()}


def _pool(pool: PoolSpec, cluster: Cluster, opts: pulumi.ResourceOptions) -> Pool:
    if pool.kind in _DESCRIBED:
        return _DESCRIBED[pool.kind](pool.name, **pool.settings(), opts=opts)
    return _MADE[pool.kind](pool.name, cluster=cluster, **pool.settings(), opts=opts)
