"""Mistakes in a stack's pools."""

from collections.abc import Iterator

from rayserve_infra.findings import Finding
from rayserve_infra.spec.pools import ExistingNodesSpec
from rayserve_infra.spec.stack import StackSpec


def check_pools(stack: StackSpec) -> Iterator[Finding]:
    pool_of_node: dict[object, str] = {}
    for name, pool in stack.pools.items():
        for node in pool.nodes if isinstance(pool, ExistingNodesSpec) else ():
            if isinstance(node, str) and (first := pool_of_node.setdefault(node, name)) != name:
                message = f"{node} is also in the pool `{first}`"
                yield Finding("node-taken", ("pools", name, "nodes"), message, "list each node in one pool")
