"""Which nodes a group's pods may run on."""

from itertools import product
from typing import Any

from rayserve_infra.spec.groups import Group
from rayserve_infra.spec.pools import GPU_LABEL, POOL_LABEL, Taint
from rayserve_infra.spec.service import ServiceSpec


def placement(service: ServiceSpec, group: Group) -> dict[str, Any]:
    """The pod spec's selector, tolerations and affinity."""
    pool = group.pool_description
    if pool is not None:
        tolerations = [_toleration(taint) for taint in pool.node_taints]
        return {"nodeSelector": dict(pool.selector)} | ({"tolerations": tolerations} if tolerations else {})
    if group.gpu_count:
        return {"tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": _off_gpu_pools(service)}}
    return {"affinity": {"nodeAffinity": required}}


def _toleration(taint: Taint) -> dict[str, str]:
    value = {"value": taint.value} if taint.value else {}
    return {"key": taint.key, "operator": "Equal", **value, "effect": taint.effect}


def _off_gpu_pools(service: ServiceSpec) -> list[dict[str, Any]]:
    """Our pools carry a label. Someone else's pool with no taint to repel pods is avoided by its selector."""
    pools = (group.pool_description for _, group in service.groups())
    unguarded = {
        tuple(sorted(pool.selector.items()))
        for pool in pools
        if pool and pool.has_gpus and POOL_LABEL not in pool.selector
        if all(taint.effect == "PreferNoSchedule" for taint in pool.node_taints)
    }
    # A node is outside a pool when any one label differs, and terms are alternatives.
    return [
        {
            "matchExpressions": [
                {"key": GPU_LABEL, "operator": "DoesNotExist"},
                *({"key": key, "operator": "NotIn", "values": [value]} for key, value in labels),
            ]
        }
        for labels in product(*sorted(unguarded))
    ]
