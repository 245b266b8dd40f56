"""Whether the replicas fit into the pods."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rayserve_infra.checks.fit.demands import Demand, Part, surge
from rayserve_infra.checks.fit.packing import BUDGET, GPU, UNIT, UNLIMITED, Bins, Items, fits, slots
from rayserve_infra.findings import Finding, Location, count, nearest, warning
from rayserve_infra.manifests.offers import ACCELERATOR, Offer, spell

_MORE_ROOM = "give a worker group more pods or larger ones"
_MOST_COUNTED = 10**9
_GLANCE = 60
"""The steps for each of the many questions that only sharpen a message or a warning."""


@dataclass(frozen=True)
class Cluster:
    demands: Sequence[Demand]
    offers: Sequence[Offer]
    """The head and the worker groups, each at its ceiling."""

    @property
    def least(self) -> list[int]:
        return [demand.least or 0 for demand in self.demands]

    def holds(self, replicas: Sequence[int], budget: int = _GLANCE) -> bool | None:
        items: list[Items] = []
        caps: dict[str, int] = {}
        for index, (demand, number) in enumerate(zip(self.demands, replicas, strict=True)):
            # Bundles can be spread over pods just when no pod gets more of them than there are replicas.
            cap = number if demand.strategy == "STRICT_SPREAD" else demand.per_pod
            own = {f"#{index}": 1} if cap else {}
            caps |= dict.fromkeys(own, cap or 0)
            items += [replace(i, count=i.count * number, sizes={**i.sizes, **own}) for i in self.items(demand)]
        names = {name for item in items for name in item.sizes}
        bins = [self.bins(offer, names - caps.keys()) for offer in self.offers]
        return fits(items, [replace(one, sizes={**one.sizes, **caps}) for one in bins], budget)

    def items(self, demand: Demand) -> list[Items]:
        """Of one replica."""
        items = [self._item(part) for part in demand.parts or [Part({})]]
        if demand.strategy != "STRICT_PACK":
            return items
        total = Counter[str]()
        for item in items:
            total.update({name: size * item.count for name, size in item.sizes.items()})
        shares = tuple(share for item in items for share in item.gpu_shares * min(item.count, 1000))
        return [Items(1, total, frozenset.intersection(*(item.allowed for item in items)), shares)]

    def _item(self, part: Part) -> Items:
        sizes = {name: int(min(size, 1e20) * UNIT) for name, size in part.resources.items()}
        allowed = (n for n, offer in enumerate(self.offers) if any(map(offer.may_match, part.selectors)))
        return Items(part.copies, sizes, frozenset(allowed), (sizes[GPU],) if 0 < sizes.get(GPU, 0) < UNIT else ())

    @staticmethod
    def bins(offer: Offer, names: set[str]) -> Bins:
        amounts = {name: offer.amount(name) for name in names}
        return Bins(offer.most_pods, {n: UNLIMITED if math.isinf(a) else int(a) * UNIT for n, a in amounts.items()})

    def homes(self, item: Items) -> list[Offer]:
        allowed = (self.offers[index] for index in sorted(item.allowed))
        return [o for o in allowed if o.most_pods and slots(item, self.bins(o, set(item.sizes)))]

    def room_for(self, index: int, others: Sequence[int], wanted: int) -> int:
        """The most replicas of one demand beside the others, or a little more."""

        def overflows(number: int) -> bool:
            return self.holds([*others[:index], number, *others[index + 1 :]]) is False

        return bisect_left(range(1, min(wanted, _MOST_COUNTED) + 1), True, key=overflows)

    def pods_needed(self, index: int) -> int:
        """The fewest pods of one group that the minimum replicas need, or a little fewer."""

        def suffices(pods: int) -> bool:
            offers = [replace(o, most_pods=pods) if n == index else o for n, o in enumerate(self.offers)]
            return Cluster(self.demands, offers).holds(self.least) is not False

        bundles = sum(
            (demand.least or 0) * sum(p.copies for p in demand.parts or [Part({})]) for demand in self.demands
        )
        return bisect_left(range(min(self.offers[index].most_pods, bundles, _MOST_COUNTED)), True, key=suffices)

    @property
    def table(self) -> str:
        useful = [o for o in self.offers if any(size for name, size in o.resources.items() if name != "memory")]
        pods = (
            f"`{o.group}` has up to {count(o.most_pods, 'pod')} of {spell(o.resources)}" for o in useful or self.offers
        )
        return "; ".join(pods)


def check_replicas(cluster: Cluster) -> Iterator[Finding]:
    misfits = [next(_misfit(cluster, index), None) for index in range(len(cluster.demands))]
    yield from filter(None, misfits)
    cluster = Cluster([d for d, misfit in zip(cluster.demands, misfits, strict=True) if not misfit], cluster.offers)
    answer = cluster.holds(cluster.least, BUDGET)
    if answer is None:
        message = f"the minimum replicas fit so tightly, if at all, that the search was given up: {cluster.table}"
        yield warning("fit-undecided", ("applications",), message, f"to be safe, {_MORE_ROOM}")
    elif not answer:
        yield _overfull(cluster, cluster.least, "the minimum replicas do not fit together")
    elif cluster.holds(likely := [1 if d.least is None else d.least for d in cluster.demands]) is False:
        start = "unless the code scales some to zero, one replica each does not fit"
        yield replace(_overfull(cluster, likely, start), severity="warning")
    else:
        yield from _check_growth(cluster)


def _misfit(cluster: Cluster, index: int) -> Iterator[Finding]:
    demand = cluster.demands[index]
    for part in demand.parts:
        yield from _not_offered(cluster, demand, part)
    for item in cluster.items(demand):
        if not cluster.homes(item):
            wants = spell({name: size / UNIT for name, size in item.sizes.items()})
            message = f"{demand.who} needs {wants} in one pod, but {cluster.table}"
            help = "ask for less, or use larger pods; a replica takes 1 CPU unless told otherwise"
            yield Finding("replica-too-large", demand.size_at, message, help)
    alone, wanted = [0] * len(cluster.demands), demand.least or 1
    if cluster.holds([*alone[:index], wanted, *alone[index + 1 :]]) is False:
        limit = f", at most {demand.per_pod} to a pod" * bool(demand.per_pod) + ", each bundle in its own pod" * (
            demand.strategy == "STRICT_SPREAD"
        )
        message = (
            f"{demand.who} needs {count(wanted, 'replica')} of {_size(demand)}{limit}, and there is room for "
            f"{cluster.room_for(index, alone, wanted)}: {cluster.table}"
        )
        yield Finding(
            "replicas-do-not-fit",
            demand.at,
            message,
            f"lower its {'parallelism or ' * ('llm_configs' in demand.at)}replicas, or {_MORE_ROOM}",
        )


def _not_offered(cluster: Cluster, demand: Demand, part: Part) -> Iterator[Finding]:
    pods = [offer for offer in cluster.offers if offer.most_pods]
    for name, size in sorted(part.resources.items(), key=lambda entry: entry[0] != GPU):
        if size and name != "CPU" and not any(offer.amount(name) for offer in pods):
            offered = {key for offer in pods for key, amount in offer.resources.items() if amount}
            if name == GPU:
                help = "add a worker group whose pods have GPUs"
            elif name.startswith(ACCELERATOR):
                help = "ask for the type that the pool's machine has, or use a pool that has this one"
            else:
                meant = nearest(name, offered)
                help = f"did you mean `{meant}`?" if meant else "add it to the `resources` of a worker group"
            message = f"{demand.who} needs `{name}`, which no group offers: {cluster.table}"
            yield Finding("not-offered", demand.size_at, message, help)
    if pods and not any(offer.may_match(selector) for offer in pods for selector in part.selectors):
        labels = ", ".join(f"{key}={value}" for key, value in part.selectors[0].items())
        message = f"{demand.who} selects the labels {labels}, which no group has"
        yield Finding("not-offered", demand.size_at, message, "add them to the `labels` of a worker group")


def _size(demand: Demand) -> str:
    total = Counter[str]()
    for part in demand.parts:
        total.update({name: size * part.copies for name, size in part.resources.items()})
    return spell({name: size for name, size in total.items() if ACCELERATOR not in name}) if total else "any size"


def _overfull(cluster: Cluster, replicas: Sequence[int], start: str) -> Finding:
    needs = [f"{d.who} needs {n:,} of {_size(d)}" for d, n in zip(cluster.demands, replicas, strict=True) if n]
    listed = "; ".join(needs[:6]) + (f"; and {len(needs) - 6} more" if needs[6:] else "")
    message = f"{start}, pod by pod. {listed}. But {cluster.table}"
    return Finding("replicas-do-not-fit", ("applications",), message, f"lower the replicas, or {_MORE_ROOM}")


def _check_growth(cluster: Cluster) -> Iterator[Finding]:
    least = cluster.least
    if cluster.holds([max(d.most or 0, (d.least or 0) + surge(d)) for d in cluster.demands]):
        return
    for index, demand in enumerate(cluster.demands):
        if demand.most and (room := cluster.room_for(index, least, demand.most)) < demand.most:
            message = f"{demand.who} may scale to {demand.most:,} replicas, but at most {room:,} fit: {cluster.table}"
            help = f"set max_replicas to {room}, with no more initial_replicas than that, or {_MORE_ROOM}"
            yield warning("maximum-unreachable", demand.at, message, help)
        if surge(demand) and cluster.room_for(index, least, least[index] + 1) <= least[index]:
            message = (
                f"an update of {demand.who} starts a new replica before it stops one, and there is no room for that"
            )
            yield warning("no-room-to-surge", (*demand.at, "max_surge_percent"), message, f"remove it, or {_MORE_ROOM}")


def check_gpus_are_claimed(cluster: Cluster, locations: Sequence[Location]) -> Iterator[Finding]:
    """For a config that gives the size of every deployment that it is known to have."""
    items = [item for demand in cluster.demands for item in cluster.items(demand) if item.sizes.get(GPU)]
    for index, (offer, at) in enumerate(zip(cluster.offers, locations, strict=True)):
        claimed = any(
            index in item.allowed and all(map(offer.amount, filter(item.sizes.get, item.sizes))) for item in items
        )
        if offer.most_pods and 0 < offer.resources[GPU] < math.inf and not claimed:
            message = (
                f"each pod holds {count(offer.resources[GPU], 'GPU')}, but no listed deployment asks for one there"
            )
            help = "set `num_gpus` in its `ray_actor_options`, which replace the code's as a whole; or drop the GPUs"
            yield warning("gpu-unclaimed", at, message, help)


def check_scaling_from_zero(cluster: Cluster, idle: set[str]) -> Iterator[Finding]:
    """`idle` has the groups that may have no pod."""
    for demand in cluster.demands:
        for item in cluster.items(demand)[:1]:
            homes = cluster.homes(item)
            for name in (name for name in item.sizes if name.startswith(ACCELERATOR)):
                if homes and all(offer.group in idle and name not in offer.resources for offer in homes):
                    message = (
                        f"Ray's autoscaler does not know that `{homes[0].group}` has `{name}`, and starts no pod for it"
                    )
                    help = (
                        f"set `accelerator_type` on the pool's machine, or add `{name}: 1` to the group's `resources`"
                    )
                    yield warning("no-scale-from-zero", demand.size_at, message, help)
