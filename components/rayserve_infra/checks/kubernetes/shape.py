"""Holding a RayService against its fields, as the API server's strict validation does."""

from dataclasses import dataclass, field
from typing import Any

from packaging.version import Version
from pydantic_core import PydanticCustomError

from rayserve_infra.checks.kubernetes.fields import RAY_SERVICE, IntOrText, MapOf, Quantity, fields_of
from rayserve_infra.checks.subject import Unknown
from rayserve_infra.findings import Finding, Location, nearest
from rayserve_infra.spec.deferred import is_deferred
from rayserve_infra.spec.model import QUOTE_IT, Json
from rayserve_infra.spec.suggestions import suggestion
from rayserve_infra.spec.values import amount

_Trail = list[tuple[str, Any]]
_INT32 = range(-(2**31), 2**31)


def conform(manifest: Json, kuberay: Version | None) -> tuple[Json, list[Finding]]:
    """Gives a copy that the rules can rely on: whatever has the wrong form, or is not known yet, is `Unknown` there."""
    walk = _Walk(kuberay)
    return walk.value(manifest, RAY_SERVICE, (), [("", RAY_SERVICE)]), walk.findings


@dataclass
class _Walk:
    kuberay: Version | None
    findings: list[Finding] = field(default_factory=list)

    def value(self, value: Any, shape: Any, at: Location, trail: _Trail) -> Any:
        if is_deferred(value):
            return Unknown()
        if complaint := _complaint(value, shape):
            self.findings.append(Finding("invalid-field", at, *complaint))
            return Unknown()
        if isinstance(shape, list):
            return [self.value(item, shape[0], (*at, index), trail) for index, item in enumerate(value)]
        if isinstance(shape, MapOf):
            return {k: self.value(v, shape.shape, (*at, k), trail) for k, v in value.items() if v is not None}
        return self._mapping(value, shape, at, trail) if isinstance(shape, dict | str) else value

    def _mapping(self, given: Json, shape: Any, at: Location, trail: _Trail) -> Json:
        fields, kept, meant = fields_of(shape), {}, set()
        for key, value in ((key, value) for key, value in given.items() if value is not None):
            if key not in fields:
                name, advice = suggestion(key, trail, lambda kind: {k: f.shape for k, f in fields_of(kind).items()})
                meant.add(name)
                self.findings.append(Finding("unknown-field", (*at, key), "is not a field here", advice or "remove it"))
                continue
            if self.kuberay and self.kuberay.release < fields[key].since:
                self.findings.append(too_new_for_kuberay((*at, key), fields[key].since, self.kuberay))
            kept[key] = self.value(value, fields[key].shape, (*at, key), [*trail, (key, fields[key].shape)])
        for key in (key for key, known in fields.items() if known.required and key not in kept):
            kept[key] = Unknown()
            if key not in meant:
                self.findings.append(Finding("invalid-field", at, f"has no `{key}`", f"add `{key}`"))
        return kept


def too_new_for_kuberay(at: Location, since: tuple[int, int], kuberay: Version) -> Finding:
    message = f"`{at[-1]}` came with KubeRay {since[0]}.{since[1]}, and the operator is {kuberay}"
    return Finding("field-too-new", at, message, "remove it, or use a newer operator")


def _complaint(value: Any, shape: Any) -> tuple[str, str] | None:
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    if isinstance(shape, dict | str | MapOf):
        return None if isinstance(value, dict) else ("must be a mapping", "write it as `key: value` lines")
    if isinstance(shape, list):
        return None if isinstance(value, list) else ("must be a list", "start each item with `-`")
    if isinstance(shape, set) and not (isinstance(value, str) and value in shape):
        meant = nearest(value, shape)
        help = f"did you mean `{meant}`?" if meant else f"use one of: {', '.join(sorted(filter(None, shape)))}"
        return f"cannot be {value!r}" if isinstance(value, str) else "must be a word", help
    if shape is int or isinstance(shape, range):
        bounds = shape if isinstance(shape, range) else _INT32
        if not is_whole:
            return "must be a whole number", "write one, with no quotes"
        return None if int(value) in bounds else (f"cannot be {value}", f"use {bounds[0]:,} to {bounds[-1]:,}")
    if shape is Quantity:
        try:
            amount(str(value))
        except PydanticCustomError:
            return f"{value!r} is not a Kubernetes quantity", "write CPU as 2 or 500m, and memory as 4Gi"
    if shape in (str, Quantity, IntOrText) and not (isinstance(value, str) or (is_whole and shape is not str)):
        return "must be text", QUOTE_IT
    return (
        ("must be true or false", "write one of them, with no quotes")
        if shape is bool and type(value) is not bool
        else None
    )
