"""Which nodes a group's pods may run on."""

from itertools import product
from typing import Any

from rayserve_infra.spec.groups import Group, Head
from rayserve_infra.spec.pools.base import GPU_LABEL, NVIDIA_GPU, POOL_ID_LABEL, POOL_LABEL, PoolDescription, Taint
from rayserve_infra.spec.service import ServiceSpec

_SPOT_LABELS = {
    "cloud.google.com/gke-spot": "true",
    "eks.amazonaws.com/capacityType": "SPOT",
    "karpenter.sh/capacity-type": "spot",
    "kubernetes.azure.com/priority": "spot",
    "kubernetes.azure.com/scalesetpriority": "spot",
}


def placement(service: ServiceSpec, group: Group) -> dict[str, Any]:
    """The pod spec's selector, tolerations, affinity and runtime class."""
    pool = group.pool_description
    if pool is not None:
        fields = {
            "nodeSelector": dict(pool.selector),
            "tolerations": [_toleration(taint) for taint in pool.node_taints],
            "runtimeClassName": group.gpu_count and pool.runtime_class,
        }
        return {name: value for name, value in fields.items() if value}
    if group.gpu_count:
        return {"tolerations": [{"key": NVIDIA_GPU, "operator": "Exists", "effect": "NoSchedule"}]}
    pools = [found for _, other in service.groups() if (found := other.pool_description)]
    if any(found.autopilot for found in pools):
        # It admits only its own keys in an affinity, and gives a GPU or spot node only to a pod that asks for one.
        return {}
    # A pool that we create may be replaced, and only the pods that select it are moved first.
    rules: list[dict[str, Any]] = [{"key": key, "operator": "DoesNotExist"} for key in (GPU_LABEL, POOL_ID_LABEL)]
    rules += [_other_than(*label) for label in _SPOT_LABELS.items() if isinstance(group, Head)]
    # A node is outside a pool when any one label differs, and terms are alternatives.
    terms = [
        {"matchExpressions": [*rules, *(_other_than(*label) for label in labels)]}
        for labels in product(*_unguarded(pools, isinstance(group, Head)))
    ]
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    }


def _toleration(taint: Taint) -> dict[str, str]:
    value = {"value": taint.value} if taint.value else {}
    return {"key": taint.key, "operator": "Equal", **value, "effect": taint.effect}


def _other_than(key: str, value: object) -> dict[str, Any]:
    return {"key": key, "operator": "NotIn", "values": [value]}


def _unguarded(pools: list[PoolDescription], avoid_spot: bool) -> list[tuple[tuple[str, object], ...]]:
    """The selectors of others' pools to stay off that have neither a label of ours nor a taint to repel pods."""
    selectors = dict.fromkeys(
        tuple(sorted(pool.selector.items()))
        for pool in pools
        if (pool.has_gpus and POOL_LABEL not in pool.selector) or (pool.spot and avoid_spot)
        if POOL_ID_LABEL not in pool.selector
        if all(taint.effect == "PreferNoSchedule" for taint in pool.node_taints)
    )
    return sorted(selectors, key=lambda labels: [(k, v if isinstance(v, str) else "") for k, v in labels])
