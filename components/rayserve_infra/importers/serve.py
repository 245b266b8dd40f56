"""Someone's Serve config as our settings."""

import itertools
import math
from collections import Counter
from contextlib import suppress

from rayserve_infra.checks.fit.demands import Part, demands
from rayserve_infra.findings import Refusal, dotted
from rayserve_infra.importers.marks import SECRET_MARK, STRAY_SECRET_MARK, marked
from rayserve_infra.importers.placeholders import pod_variables
from rayserve_infra.importers.source import Source, mappings
from rayserve_infra.spec.deferred import item_at, leaves, map_leaves
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.parsing import parse
from rayserve_infra.spec.serve import ServeConfig
from rayserve_infra.spec.values import NEWEST_RAY

_DEEPEST = 4
_HEADS_OWN_GIB = 4
_MAY_BE_NULL = {"args", "user_config", "extra", "route_prefix", "autoscaling_config"}


def with_extras(config: Json) -> Json:
    """Ray drops the keys that it does not know, and we keep them under `extra`."""
    settings: Json = map_leaves({key: value for key, value in config.items() if key != "config_id"}, lambda _, v: v)
    for _ in range(_DEEPEST):
        try:
            parse(ServeConfig, settings)
            break
        except Refusal as refusal:
            unknown = [finding.location for finding in refusal.findings if finding.rule == "unknown-setting"]
        for at in unknown:
            with suppress(LookupError, TypeError):
                parent = item_at(settings, at[:-1])
                parent.setdefault("extra", {})[at[-1]] = parent.pop(at[-1])
    return settings


def serve_settings(source: Source, notes: list[str]) -> tuple[Json, Json]:
    """Also gives the secret variables, which belong in the pods' environment."""
    given = with_extras(source.config or {})
    config = marked(given, source.manifest)
    moved: dict[str, object] = dict.fromkeys(pod_variables(source.manifest))
    for at, value in list(leaves(config)):
        if value == STRAY_SECRET_MARK and at[-2:-1] == ("env_vars",):
            secret, variables = item_at(given, at), item_at(config, at[:-1])
            names = (f"{at[-1]}_{number}" if number > 1 else str(at[-1]) for number in itertools.count(1))
            name = next(name for name in names if moved.setdefault(name, secret) == secret)
            # Ray fills this in from the pod's environment.
            variables[at[-1]] = f"${{{name}}}"
            notes.append(f"{dotted(at)} now comes from {name} in the service's `env`, which every application sees")
        elif value is None and not _MAY_BE_NULL.intersection(at) and isinstance(at[-1], str):
            del item_at(config, at[:-1])[at[-1]]
    for deployment in (d for app in mappings(config.get("applications")) for d in mappings(app.get("deployments"))):
        if deployment.get("autoscaling_config") and isinstance(deployment.get("num_replicas"), int):
            fixed = deployment.pop("num_replicas")
            notes.append(f"dropped num_replicas {fixed} of `{deployment.get('name')}`, which also autoscales")
    return config, {name: SECRET_MARK for name, secret in moved.items() if secret is not None}


def head_for(config: Json) -> Json:
    """One pod with room for the least replicas, and for one of each."""
    needs = Counter[str]()
    with suppress(Refusal):
        for demand in demands(parse(ServeConfig, config), NEWEST_RAY):
            for part in demand.parts or [Part({"CPU": 1})]:
                copies = part.copies * (demand.least or 1)
                for name, size in part.resources.items():
                    is_share = name == "GPU" and 0 < size < 1
                    needs.update({name: math.ceil(copies / (1 // size)) if is_share else min(size * copies, 2**60)})
    whole = {name: math.ceil(size) for name, size in needs.items()}
    head = {"cpu": whole.pop("CPU", 0), "gpus": whole.pop("GPU", 0)}
    memory = math.ceil(whole.pop("memory", 0) / 2**30)
    sizes = head | {"memory": memory and f"{memory + _HEADS_OWN_GIB}Gi", "resources": whole}
    return {key: value for key, value in sizes.items() if value}
