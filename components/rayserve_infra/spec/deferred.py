"""Values that are known only later. They are Pulumi `Output`s, which the core handles without importing Pulumi."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeGuard

from rayserve_infra.findings import Location


class Deferred(Protocol):
    def apply(self, func: Callable[[Any], Any], /) -> "Deferred": ...


def is_deferred(value: object) -> TypeGuard[Deferred]:
    # Asked of the type, because an Output answers to every attribute name.
    return hasattr(type(value), "apply") and hasattr(type(value), "is_secret")


@dataclass(frozen=True, eq=False)
class Pending:
    """An Output's part where Pulumi is not running: a secret of a stack file, or a value that is still to be given."""

    shown: Any = field(default="<unknown>", repr=False)
    secret: bool = False

    def apply(self, func: Callable[[Any], Any], /) -> "Pending":
        result = func(self.shown)
        return result if isinstance(result, Pending) else Pending(result, self.secret)

    def is_secret(self) -> bool:
        return self.secret


def leaves(data: object, location: Location = ()) -> Iterator[tuple[Location, Any]]:
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from leaves(value, (*location, key))
    else:
        yield location, data


def map_leaves(data: object, change: Callable[[Location, Any], object], location: Location = ()) -> Any:
    if isinstance(data, dict):
        return {key: map_leaves(value, change, (*location, key)) for key, value in data.items()}
    if isinstance(data, list):
        return [map_leaves(value, change, (*location, index)) for index, value in enumerate(data)]
    return change(location, data)


def when_known(data: object, compute: Callable[[Any], object]) -> Any:
    """`compute(data)`: at once if all of `data` is known, and deferred if any leaf is."""
    for _, leaf in leaves(data):
        if is_deferred(leaf):
            return _after(leaf, data, compute)
    return compute(data)


def _after(leaf: Deferred, data: object, compute: Callable[[Any], object]) -> Deferred:
    return leaf.apply(lambda known: when_known(map_leaves(data, lambda _, v: known if v is leaf else v), compute))


def item_at(data: Any, location: Location) -> Any:
    for step in location:
        data = data[step]
    return data
