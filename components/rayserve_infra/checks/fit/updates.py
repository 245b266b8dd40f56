"""An update in place that Ray would start and never finish."""

from collections.abc import Iterator, Sequence

from rayserve_infra.checks.fit.demands import Demand
from rayserve_infra.checks.fit.replicas import Cluster
from rayserve_infra.findings import Finding


def check_update(cluster: Cluster, running: Sequence[Demand]) -> Iterator[Finding]:
    """Ray adds the missing replicas first, and stops an old one only while fewer than one step's worth are pending."""
    before = {demand.who: demand for demand in running}
    for index, new in enumerate(cluster.demands):
        old = before.get(new.who)
        if not (old and old.least and new.least) or old.parts == new.parts:
            continue
        if new.surge_percent:
            yield from _check_surge(cluster, index, old)
            continue
        added = new.least - old.least - max(1, int(new.least * new.step_share)) + 1
        replicas = [*cluster.least[:index], added, *cluster.least[index + 1 :], old.least]
        if added > 0 and Cluster([*cluster.demands, old], cluster.offers).holds(replicas) is False:
            message = (
                f"Ray would add replicas of {new.who} before it stops any of the old size, "
                "and wait for ever, as there is no room for both"
            )
            yield Finding("update-stuck", new.at, message, "change the size in one `up`, and the count in the next")


def _check_surge(cluster: Cluster, index: int, old: Demand) -> Iterator[Finding]:
    """With a surge, Ray stops an old replica only once more run than are wanted."""
    new = cluster.demands[index]
    kept = min(old.least or 0, new.least or 0)
    replicas = [*cluster.least[:index], (new.least or 0) - kept + 1, *cluster.least[index + 1 :], kept]
    if Cluster([*cluster.demands, old], cluster.offers).holds(replicas) is False:
        message = f"Ray would surge {new.who} beside replicas of the old size, and wait for ever, as there is no room"
        help = "set its `max_surge_percent` to 0 for this one `up`, which then has a gap, and keep its count"
        yield Finding("update-stuck", new.at, message, help)
