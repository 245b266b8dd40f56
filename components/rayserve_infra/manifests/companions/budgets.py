"""Disruption budgets for a service's workers."""

from collections.abc import Mapping

from rayserve_infra.manifests.ownership import namespaced, workers_of
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.service import ServiceSpec


def disruption_budgets(service: ServiceSpec, busy: Mapping[str, int]) -> list[Json]:
    """`busy` has the pods of each group that are sure to hold a replica. Only those are Ready, and only they count.

    `maxUnavailable` would block every drain, as a RayCluster has no scale for Kubernetes to read.
    """
    if not (service.availability.enabled and service.availability.disruption_budget):
        return []
    return [
        namespaced(
            service,
            "policy/v1",
            "PodDisruptionBudget",
            f"{service.name}.{group}",
            spec={
                "selector": workers_of(service, group),
                "minAvailable": pods - 1,
                "unhealthyPodEvictionPolicy": "AlwaysAllow",
            },
        )
        for group, pods in busy.items()
        if pods > 1 and service.proxy_location != "HeadOnly"
    ]
