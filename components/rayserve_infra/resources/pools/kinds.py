"""A stack's pools, each as the component of its kind."""

import pulumi

from rayserve_infra.resources.cluster import Cluster
from rayserve_infra.resources.pools.existing_nodes import ExistingNodePool
from rayserve_infra.resources.pools.pool import Pool
from rayserve_infra.resources.pools.referenced import ReferencedPool
from rayserve_infra.spec.pools import ExistingNodesSpec, PoolSpec
from rayserve_infra.spec.stack import StackSpec


def make_pools(stack: StackSpec, cluster: Cluster, opts: pulumi.ResourceOptions) -> dict[str, Pool]:
    return {name: _pool(pool, cluster, opts) for name, pool in stack.pools.items()}


def _pool(pool: PoolSpec, cluster: Cluster, opts: pulumi.ResourceOptions) -> Pool:
    if isinstance(pool, ExistingNodesSpec):
        return ExistingNodePool(pool.name, cluster=cluster, **pool.settings(), opts=opts)
    return ReferencedPool(pool.name, **pool.settings(), opts=opts)
