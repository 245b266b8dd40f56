"""The packing, held against a search that tries every place for every bundle."""

from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayserve_infra.checks.fit.demands import Demand, Part
from rayserve_infra.checks.fit.packing import BUDGET, Bins, Items, fits
from rayserve_infra.checks.fit.replicas import Cluster
from rayserve_infra.manifests.offers import Offer

PARTS = st.builds(
    Part,
    st.fixed_dictionaries(
        {"CPU": st.sampled_from([0, 0.5, 1, 2, 3]), "GPU": st.sampled_from([0, 0, 0.25, 0.4, 0.6, 1, 2])}
    ),
    st.sampled_from([[{}], [{}], [{}], [{"disk": "ssd"}]]),
)
DEMANDS = st.one_of(
    st.tuples(st.lists(PARTS, min_size=1, max_size=1), st.integers(1, 3), st.none(), st.sampled_from([None, 1, 2])),
    st.tuples(
        st.lists(PARTS, min_size=2, max_size=2),
        st.integers(1, 2),
        st.sampled_from(["PACK", "STRICT_PACK", "STRICT_SPREAD"]),
        st.none(),
    ),
).map(lambda drawn: Demand("a", (), (), drawn[0], drawn[1], None, *drawn[2:]))
OFFERS = st.builds(
    Offer,
    st.just("group"),
    st.integers(1, 2),
    st.fixed_dictionaries({"CPU": st.integers(2, 6), "GPU": st.integers(1, 3)}),
    st.sampled_from([{}, {"disk": "ssd"}]),
)


def card_choices(cards, share):
    """Each way to take a part of one card, or whole ones."""
    if share >= 1:
        return [cards[: -int(share)]] if cards[-int(share) :] == (1,) * int(share) else []
    return {tuple(sorted((*cards[:n], free - share, *cards[n + 1 :]))) for n, free in enumerate(cards) if free >= share}


def by_brute_force(demands, offers):
    groups = [offer for offer in offers for _ in range(offer.most_pods)]
    bundles = [(d, replica, part) for d in demands for replica in range(d.least) for part in d.parts]

    def place(pods, homes):
        if len(homes) == len(bundles):
            return True
        demand, replica, part = bundles[len(homes)]
        kin = [(other, home) for (owner, other, _), home in zip(bundles, homes, strict=False) if owner is demand]
        siblings = {home for other, home in kin if other == replica}
        cpus, share = (Fraction(str(part.resources[name])) for name in ("CPU", "GPU"))
        for n, (free, cards) in enumerate(pods):
            is_barred = (
                free < cpus
                or not part.selectors[0].items() <= groups[n].labels.items()
                or (demand.strategy == "STRICT_PACK" and siblings - {n})
                or (demand.strategy == "STRICT_SPREAD" and n in siblings)
                or sum(home == n for _, home in kin) == demand.per_pod
            )
            for left in () if is_barred else card_choices(cards, share) if share else [cards]:
                if place([*pods[:n], (free - cpus, left), *pods[n + 1 :]], [*homes, n]):
                    return True
        return False

    return place([(group.resources["CPU"], (1,) * group.resources["GPU"]) for group in groups], [])


@settings(max_examples=600)
@given(
    st.lists(DEMANDS, min_size=1, max_size=3).filter(lambda ds: sum(d.least * len(d.parts) for d in ds) <= 7),
    st.lists(OFFERS, min_size=1, max_size=2),
)
def test_replicas_fit_just_when_brute_force_places_them(demands, offers):
    cluster = Cluster(demands, offers)
    assert cluster.holds(cluster.least, BUDGET) is by_brute_force(demands, offers)


@pytest.mark.parametrize(
    ("sizes", "bins", "answer"),
    [
        # Taking the largest first would need a third bin.
        ({4: 2, 3: 4}, 2, True),
        ({4: 20_000, 3: 40_000}, 20_000, True),
        # The sum, and the count of each size, would fit.
        ({7: 2, 4: 1}, 2, False),
        ({6: 3, 5: 1, 3: 2}, 3, False),
        ({1: 10**9}, 10**8, True),
    ],
)
def test_hard_cases_are_decided_in_few_steps(sizes, bins, answer):
    items = [Items(number, {"CPU": size}, frozenset({0})) for size, number in sizes.items()]
    assert fits(items, [Bins(bins, {"CPU": 10})], budget=500) is answer


def test_a_search_that_is_given_up_proves_nothing():
    items = [Items(2, {"CPU": 4}, frozenset({0})), Items(4, {"CPU": 3}, frozenset({0}))]
    assert fits(items, [Bins(2, {"CPU": 10})], budget=3) is None
