"""What a key that is not known was meant to be."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, TypeVar, get_args

from rayserve_infra.findings import Location, nearest
from rayserve_infra.spec.model import Model

_Kind = TypeVar("_Kind")
_Models = tuple[type[Model], ...]

# Words of Kubernetes and of Ray's other APIs.
_OUR_WORDS = {
    "replicas": "num_replicas",
    "num_replicas": "replicas",
    "max_concurrent_queries": "max_ongoing_requests",
    "target_num_ongoing_requests_per_replica": "target_ongoing_requests",
    "groupName": "name",
    "workerGroupSpecs": "workers",
    "headGroupSpec": "head",
    "num_gpus": "gpus",
    "env": "env_vars",
    "apps": "applications",
    "tls": "tls_secret",
    "image_pull_secrets": "pull_secrets",
    "imagePullSecrets": "pull_secrets",
}
_OF_A_POD = (
    "tolerations",
    "node_selector",
    "nodeSelector",
    "affinity",
)
_SWITCHES = ("fault_tolerance", "network_policy", "monitoring", "service_account", "load_balancer")


def suggestion(
    key: str, trail: list[tuple[str, _Kind]], fields: Callable[[_Kind], Mapping[str, _Kind]]
) -> tuple[str | None, str | None]:
    """The sibling that was meant, and the advice. `trail` has the keys down to the parent, each with its kind."""
    siblings = fields(trail[-1][1])
    meant = _OUR_WORDS[key] if _OUR_WORDS.get(key) in siblings else nearest(key, siblings, cutoff=0.95)
    if not meant and (place := _place_of(key, trail, fields)):
        return None, f"move it: it belongs {place}"
    meant = meant or nearest(key, siblings)
    return meant, meant and f"did you mean `{meant}`?"


def _place_of(key: str, trail: list[tuple[str, _Kind]], fields: Callable[[_Kind], Mapping[str, _Kind]]) -> str | None:
    """The nearest one, where a step down is nearer than a step up."""
    queue: deque[tuple[int, tuple[str, ...], _Kind]] = deque([(0, (), trail[-1][1])])
    seen = set()
    while queue:
        up, down, kind = queue.popleft()
        if key in (inside := fields(kind)):
            top = trail[-1 - up][0]
            if not down:
                return f"{'one level' if up == 1 else f'{up} levels'} up, {f'in `{top}`' if top else 'at the top'}"
            return f"under `{'.'.join(down)}`" + (f" of `{top}`" if up and top else "")
        if len(down) < 4 and (mark := tuple(inside)) not in seen:
            seen.add(mark)
            queue += [(up, (*down, name), inner) for name, inner in inside.items()]
        if not down and up + 1 < len(trail):
            queue.append((up + 1, (), trail[-2 - up][1]))
    return None


def suggest_setting(model: type[Model], settings: Any, location: Location) -> tuple[str | None, str | None]:
    trail: list[tuple[str, _Models]] = [("", (model,))]
    for step in location[:-1]:
        name, models = trail[-1]
        settings = settings[step]
        if inner := _fields(models).get(str(step)):
            trail.append((str(step), inner))
        elif isinstance(step, str):
            kind = settings.get("kind") if isinstance(settings, Mapping) else None
            chosen = tuple(m for m in models if "kind" in m.model_fields and m.model_fields["kind"].default == kind)
            trail[-1] = (f"{name}.{step}", chosen or models)
    if location[-1] == "enabled" and trail[-1][0] in _SWITCHES:
        return None, f"remove it, and write `{trail[-1][0]}: true`, `false` or its settings"
    if location[-1] in _OF_A_POD:
        return None, "give the group a `pool`, or put this in its `pod_patch`, under `spec`"
    return suggestion(str(location[-1]), trail, _fields)


@cache
def _fields(models: _Models) -> dict[str, _Models]:
    return {name: tuple(models_in(field.annotation)) for model in models for name, field in model.model_fields.items()}


def models_in(annotation: object) -> Iterator[type[Model]]:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)
