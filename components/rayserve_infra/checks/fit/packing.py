"""Whether items fit into bins: yes, no, or not known within a budget.

Like items and like bins are counted, never listed, so ten thousand cost no more than ten.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

UNIT = 10_000
"""Ray counts in ten-thousandths."""
UNLIMITED = 10**30
GPU = "GPU"
BUDGET = 5_000
_MOST_KINDS = 200


@dataclass(frozen=True)
class Bins:
    count: int
    sizes: Mapping[str, int]


@dataclass(frozen=True)
class Items:
    count: int
    sizes: Mapping[str, int]
    allowed: frozenset[int]
    """The indices of the bins that may hold them."""
    gpu_shares: tuple[int, ...] = ()
    """The parts of its `GPU` size that are less than one GPU. Each must sit on one card."""


class _TooLong(Exception):
    pass


def fits(items: Sequence[Items], bins: Sequence[Bins], budget: int = BUDGET) -> bool | None:
    """False is a proof, and None says that the search was given up."""
    kinds: dict[object, Items] = {}
    for item in (item for item in items if item.count):
        sizes = {name: size for name, size in item.sizes.items() if size}
        allowed = frozenset(index for index in item.allowed if bins[index].count and slots(item, bins[index]))
        key = (frozenset(sizes.items()), allowed, item.gpu_shares)
        kinds[key] = Items(item.count + (kinds[key].count if key in kinds else 0), sizes, allowed, item.gpu_shares)
    if _is_ruled_out(list(kinds.values()), bins):
        return False
    try:
        return _Search(list(kinds.values()), bins, budget).run()
    except (_TooLong, RecursionError):
        return None


def slots(item: Items, one: Bins) -> int:
    """How many of these an empty bin holds, at most."""
    most = min((one.sizes.get(name, 0) // size for name, size in item.sizes.items() if size), default=UNLIMITED)
    for share in item.gpu_shares:
        larger = sum(other >= share for other in item.gpu_shares)
        most = min(most, one.sizes.get(GPU, 0) // UNIT * (UNIT // share) // larger)
    return most


def _is_ruled_out(items: Sequence[Items], bins: Sequence[Bins]) -> bool:
    """By counting: what only some bins may hold must fit those, in sum and in slots of each size."""
    if any(item.count > sum(slots(item, bins[index]) * bins[index].count for index in item.allowed) for item in items):
        return True
    for allowed in {item.allowed for item in items} | {frozenset(range(len(bins)))}:
        confined, theirs = [item for item in items if item.allowed <= allowed], [bins[index] for index in allowed]
        for name in {name for item in confined for name in item.sizes}:
            counts = Counter[int]()
            for item in confined:
                counts[item.sizes.get(name, 0)] += item.count
            del counts[0]
            if sum(size * n for size, n in counts.items()) > sum(b.sizes.get(name, 0) * b.count for b in theirs):
                return True
            at_least = 0
            for size in sorted(counts, reverse=True):
                at_least += counts[size]
                if at_least > sum(b.sizes.get(name, 0) // size * b.count for b in theirs):
                    return True
    return False


@lru_cache(maxsize=4096)
def _shares_fit(shares: tuple[tuple[int, int], ...], cards: int) -> bool | None:
    on_cards = [Items(count, {"card": share}, frozenset({0})) for share, count in shares]
    return fits(on_cards, [Bins(cards, {"card": UNIT})], budget=200)


class _Search:
    """Fills one bin as far as it goes, repeats that filling, and backs up when the rest cannot work out."""

    def __init__(self, items: Sequence[Items], bins: Sequence[Bins], budget: int) -> None:
        def hardest_first(item: Items) -> tuple[int, bool, int]:
            return len(item.allowed), GPU not in item.sizes, min(slots(item, bins[index]) for index in item.allowed)

        self._items, self._bins, self._steps_left = sorted(items, key=hardest_first), bins, budget
        self._failed: set[tuple[int, int, tuple[int, ...]]] = set()
        self._is_exact = True

    def run(self) -> bool | None:
        if len(self._items) > _MOST_KINDS:
            return None
        if self._place(0, self._bins[0].count if self._bins else 0, tuple(item.count for item in self._items)):
            return True
        return False if self._is_exact else None

    def _step(self, cost: int = 1) -> None:
        self._steps_left -= cost
        if self._steps_left < 0:
            raise _TooLong

    def _place(self, index: int, free: int, left: tuple[int, ...]) -> bool:
        if not any(left):
            return True
        if not free or not any(n and index in item.allowed for n, item in zip(left, self._items, strict=True)):
            return index + 1 < len(self._bins) and self._place(index + 1, self._bins[index + 1].count, left)
        if (index, free, left) in self._failed or self._is_hopeless(index, free, left):
            return False
        for filling in self._fillings(index, left, dict(self._bins[index].sizes), ()):
            most = min(free, *(n // taken for n, taken in zip(left, filling, strict=True) if taken))
            # Once is always among them, which keeps the search complete.
            for times in (most >> shift for shift in range(most.bit_length())):
                rest = tuple(n - taken * times for n, taken in zip(left, filling, strict=True))
                if self._place(index, free - times, rest):
                    return True
        self._failed.add((index, free, left))
        return False

    def _is_hopeless(self, index: int, free: int, left: tuple[int, ...]) -> bool:
        self._step(len(left))
        counts = [0] * index + [free] + [later.count for later in self._bins[index + 1 :]]
        bins = [Bins(n, one.sizes) for n, one in zip(counts, self._bins, strict=True)]
        items = [Items(n, i.sizes, i.allowed, i.gpu_shares) for n, i in zip(left, self._items, strict=True) if n]
        return _is_ruled_out(items, bins)

    def _fillings(
        self, index: int, left: tuple[int, ...], room: dict[str, int], taken: tuple[int, ...]
    ) -> Iterator[tuple[int, ...]]:
        """Only those that leave room for nothing more: moving an item into an earlier bin never hurts."""
        self._step()
        kinds = range(len(left))
        if len(taken) == len(left):
            if any(taken) and not any(self._most(index, kind, left[kind] - taken[kind], room, taken) for kind in kinds):
                yield taken
            return
        sizes = self._items[len(taken)].sizes
        most = self._most(index, len(taken), left[len(taken)], room, taken + (0,) * (len(left) - len(taken)))
        for number in range(most, most - 1 if len(taken) == len(left) - 1 else -1, -1):
            rest = room | {name: room[name] - size * number for name, size in sizes.items()} if number else room
            yield from self._fillings(index, left, rest, (*taken, number))

    def _most(self, index: int, kind: int, wanted: int, room: dict[str, int], taken: tuple[int, ...]) -> int:
        item = self._items[kind]
        if index not in item.allowed:
            return 0
        most = min([wanted, *(room[name] // size for name, size in item.sizes.items())])
        if GPU not in item.sizes:
            return most

        def overflows(more: int) -> bool:
            return not self._cards_hold(index, tuple(n + more * (k == kind) for k, n in enumerate(taken)))

        return bisect_left(range(1, most + 1), True, key=overflows) if most and overflows(most) else most

    def _cards_hold(self, index: int, taken: tuple[int, ...]) -> bool:
        shares, whole = Counter[int](), 0
        for number, item in zip(taken, self._items, strict=True):
            whole += number * (item.sizes.get(GPU, 0) - sum(item.gpu_shares))
            for share in item.gpu_shares if number else ():
                shares[share] += number
        cards = (self._bins[index].sizes.get(GPU, 0) - whole) // UNIT
        answer = shares.total() <= cards or _shares_fit(tuple(sorted(shares.items())), cards)
        self._is_exact &= answer is not None
        return bool(answer)
