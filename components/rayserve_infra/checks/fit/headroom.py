"""What a service's fit proves about its updates and drains."""

from dataclasses import replace

from rayserve_infra.checks.fit.demands import surge
from rayserve_infra.checks.fit.replicas import Cluster
from rayserve_infra.findings import Location
from rayserve_infra.spec.deployment import Deployment
from rayserve_infra.spec.service import ServiceSpec

_SURGES_SINCE = (2, 60)
# Ray's own step in an update, and failing that a single replica.
_PERCENTS = (20, 1)


def safe_surges(service: ServiceSpec, cluster: Cluster) -> dict[Location, int]:
    """Ray waits for ever on a surge that has no room, so all that the pods hold must be known."""
    if not (service.availability.enabled and service.availability.surge) or service.ray.release < _SURGES_SINCE:
        return {}
    listed: dict[Location, Deployment] = {
        ("applications", index, "deployments", number): deployment
        for index, app in enumerate(service.applications)
        for number, deployment in enumerate(app.deployments)
    }
    fullest = [demand.most or demand.least or 0 for demand in cluster.demands]
    if not (all(app.deployments for app in service.applications) and all(fullest)):
        return {}
    if not all(demand.parts and demand.at in listed for demand in cluster.demands):
        return {}
    unset = [n for n, d in enumerate(cluster.demands) if listed[d.at].max_surge_percent is None]
    # Ray rounds a gang's surge up to a whole gang.
    unset = [n for n in unset if not listed[cluster.demands[n].at].gang_scheduling_config]

    def has_room(indexes: list[int], percent: int) -> bool:
        more = {n: surge(replace(cluster.demands[n], least=fullest[n], surge_percent=percent)) for n in indexes}
        return bool(cluster.holds([count + more.get(n, 0) for n, count in enumerate(fullest)]))

    if not unset or has_room(unset, _PERCENTS[0]):
        return {cluster.demands[n].at: _PERCENTS[0] for n in unset}
    # They can take turns in the spare room.
    found = {cluster.demands[n].at: next((p for p in _PERCENTS if has_room([n], p)), 0) for n in unset}
    return {at: percent for at, percent in found.items() if percent}


def busy_pods(cluster: Cluster) -> dict[str, int]:
    """By worker group, the pods that are sure to hold a replica, where there can be several."""
    groups = [(n, offer) for n, offer in enumerate(cluster.offers) if n and offer.most_pods > 1]
    return {offer.group: cluster.pods_needed(n) for n, offer in groups} if sum(cluster.least) else {}
