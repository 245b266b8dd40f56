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
        if not (old and old.least and new.least) or old.parts == new.parts or new.surge_percent:
            continue
        added = new.least - old.least - max(1, int(new.least * new.step_share)) + 1
        replicas = [*cluster.least[:index], added, *cluster.least[index + 1 :], old.least]
        if added > 0 and Cluster([*cluster.demands, old], cluster.offers).holds(replicas) is False:
            message = (
                f"Ray would add replicas of {new.who} before it stops any of the old size, "
                "and wait for ever, as there is no room for both"
            )
            yield Finding("update-stuck", new.at, message, "change the size in one `up`, and the count in the next")
