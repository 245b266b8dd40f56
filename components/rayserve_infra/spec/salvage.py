"""Reading as much of a stack as its mistakes allow, so that one mistake hides no other."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from rayserve_infra.findings import Finding, Location, Refusal
from rayserve_infra.spec.deferred import Pending, item_at, map_leaves
from rayserve_infra.spec.parsing import parse, unfilled
from rayserve_infra.spec.stack import StackSpec
from rayserve_infra.spec.suggestions import suggest_setting
from rayserve_infra.spec.values import NEWEST_RAY

_MOST_PASSES = 12


@dataclass
class Salvage:
    spec: StackSpec | None = None
    """It may be deployed only if there are no findings."""
    findings: list[Finding] = field(default_factory=list)
    lost: set[Location] = field(default_factory=set)
    """The settings that `spec` lacks, or has only a stand-in for."""
    deferred: set[Location] = field(default_factory=set)
    """Those that it has as values not yet known, which the checks allow for by themselves."""

    def follows_from_a_loss(self, location: Location) -> bool:
        return any(at[: len(location)] == location[: len(at)] for at in self.lost | self.deferred)


def salvage_stack(given: dict[str, Any]) -> Salvage:
    settings = map_leaves(given, lambda _, value: value)
    salvage = Salvage(findings=list(unfilled(settings)))
    for _ in range(_MOST_PASSES):
        try:
            salvage.spec = parse(StackSpec, settings)
            break
        except Refusal as refusal:
            mistakes = refusal.findings
        told = {finding.location for finding in salvage.findings}
        salvage.findings += [
            f for f in mistakes if f.location not in told and not salvage.follows_from_a_loss(f.location)
        ]
        misspelt = [finding.location for finding in mistakes if finding.rule == "unknown-setting"]
        # A misspelt key is often the one that is missing.
        for location in misspelt or dict.fromkeys(finding.location for finding in mistakes):
            with suppress(LookupError, TypeError):
                if not misspelt and _defer(settings, location):
                    salvage.deferred.add(location)
                elif not misspelt:
                    salvage.lost.add(_replace(settings, location, salvage.lost))
                elif not _respell(settings, location):
                    salvage.lost.add(location)
        salvage.findings = [f for f in salvage.findings if f.location in salvage.lost or not _was_misspelt(settings, f)]
    return salvage


def _respell(settings: dict[str, Any], location: Location) -> bool:
    """Takes an unknown key out, or gives it the name that was meant. Returns whether nothing was lost."""
    parent = item_at(settings, location[:-1])
    meant, advice = suggest_setting(StackSpec, settings, location)
    value = parent.pop(location[-1])
    if meant and meant not in parent:
        parent[meant] = value
        return True
    return advice is None


def _defer(settings: dict[str, Any], location: Location) -> bool:
    with suppress(LookupError):
        if isinstance(value := item_at(settings, location), str):
            item_at(settings, location[:-1])[location[-1]] = Pending(value)
            return True
    return False


def _replace(settings: dict[str, Any], location: Location, lost: set[Location]) -> Location:
    """First with a stand-in, then with nothing. A list keeps its length, so that later items keep their lines."""
    parent, key = item_at(settings, location[:-1]), location[-1]
    value = parent[int(key)] if isinstance(parent, list) else parent.get(key)
    stand_ins = {"name": f"unnamed-{len(lost)}", "import_path": "ray:unknown", "route_prefix": None}
    if isinstance(parent, list):
        if value == {}:
            return _replace(settings, location[:-1], lost)
        parent[int(key)] = {}
    elif len(location) == 2 and location[0] == "services" and isinstance(value, dict) and not value.get("ray_version"):
        value["ray_version"] = str(NEWEST_RAY)
        return (*location, "ray_version")
    elif len(location) > 2 and key in stand_ins and location not in lost:
        parent[key] = stand_ins[str(key)]
    elif key in ("image", "context") and len(location) != 2 and not isinstance(value, Pending):
        parent[key] = Pending()
    elif key in parent:
        del parent[key]
    else:
        return _replace(settings, location[:-1], lost)
    return location


def _was_misspelt(settings: dict[str, Any], finding: Finding) -> bool:
    with suppress(LookupError, TypeError):
        return finding.rule == "missing-setting" and isinstance(
            item_at(settings, finding.location), str | list | dict | int
        )
    return False
