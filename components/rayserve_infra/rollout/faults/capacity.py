"""Replicas that the cluster can never hold. Ray leaves those deploying for ever."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from rayserve_infra.findings import count
from rayserve_infra.manifests.offers import Offer, offers, spell
from rayserve_infra.rollout.config import applications_in
from rayserve_infra.rollout.objects import group_of
from rayserve_infra.rollout.obstacles import Fault
from rayserve_infra.rollout.progress import least_replicas
from rayserve_infra.rollout.snapshot import Snapshot
from rayserve_infra.spec.model import Json

_RULE = "replica-never-fits"
_ROUNDING = 1e-6


@dataclass(frozen=True)
class _Demand:
    who: str
    replicas: int
    bundles: list[dict[str, float]]
    selector: dict[str, str]
    per_pod: float
    surges: bool
    message: str


def capacity_faults(snapshot: Snapshot) -> Iterator[Fault]:
    if all(state["status"] == "RUNNING" for state in snapshot.applications.values()):
        return
    # The declared counts, which the running cluster may not have yet.
    yield from _shortfalls(snapshot, list(snapshot.deployments()), offers(snapshot.spec["rayClusterConfig"]))


def placed_pods_may_do(snapshot: Snapshot) -> bool:
    """Whether the replicas may fit into the pods that have a node. Until Ray lists them, the config tells of some."""
    placed = Counter(group_of(pod) for pod in snapshot.pods_of(snapshot.attempt) if pod["spec"].get("nodeName"))
    head, *workers = offers(snapshot.attempt["spec"])
    declared = [
        (name, entry["name"], {"target_num_replicas": entry["num_replicas"]})
        for name, application in applications_in(snapshot.config).items()
        for entry in application.get("deployments") or []
        if isinstance(entry.get("num_replicas"), int) and not snapshot.config.get("target_capacity")
    ]
    pods = [head, *(replace(offer, most_pods=placed[offer.group]) for offer in workers)]
    return not any(_shortfalls(snapshot, list(snapshot.deployments()) or declared, pods))


def _shortfalls(snapshot: Snapshot, deployments: list[tuple[str, str, Json]], groups: list[Offer]) -> Iterator[Fault]:
    pods = [offer for offer in groups if offer.most_pods]
    table = "\n".join(f"{o.group}: up to {count(o.most_pods, 'pod')}, each with {spell(o.resources)}" for o in pods)
    demands = [demand for found in deployments if (demand := _demand(snapshot, *found)).replicas]
    help = "lower its replicas or `ray_actor_options`, or give a worker group more pods or larger ones"
    for demand in demands:
        evidence = f"{demand.message}\n{table}"
        for bundle in demand.bundles:
            slots = sum(min(_slots(offer, bundle, demand.selector), demand.per_pod) * offer.most_pods for offer in pods)
            wants = spell(bundle) + "".join(f" and the label {k}={v}" for k, v in demand.selector.items())
            if not slots:
                yield Fault(_RULE, f"{demand.who} needs {wants} in one pod, and no group has that", help, evidence)
            elif slots < demand.replicas:
                cause = f"{demand.who} needs {demand.replicas} replicas of {wants}, and there is room for {slots:g}"
                yield Fault(_RULE, cause, help, evidence)
            elif slots == demand.replicas and demand.surges:
                cause = (
                    f"{demand.who} starts a new replica before it stops an old one, and there is no room for one more"
                )
                yield Fault(_RULE, cause, "set `max_surge_percent` to 0, or raise a group's pods", evidence)
    for name in sorted({name for demand in demands for bundle in demand.bundles for name in bundle}):
        size = sum(bundle.get(name, 0) * demand.replicas for demand in demands for bundle in demand.bundles)
        most = sum(offer.amount(name) * offer.most_pods for offer in pods)
        if size > most + _ROUNDING:
            cause = f"the replicas together need {size:g} {name}, and the cluster can have {most:g}"
            yield Fault(_RULE, cause, "lower the replicas, or give a worker group more pods or larger ones", table)


def _demand(snapshot: Snapshot, application: str, name: str, deployment: Json) -> _Demand:
    overrides = applications_in(snapshot.config)[application].get("deployments") or []
    settings = next((o for o in overrides if o.get("name") == name), {}) | deployment.get("deployment_config", {})
    options = settings.get("ray_actor_options") or {}
    said = deployment.get("message", "")
    actor = {"CPU": options.get("num_cpus"), "GPU": options.get("num_gpus"), "memory": options.get("memory")}
    actor |= options.get("resources") or {}
    if options.get("accelerator_type"):
        actor[f"accelerator_type:{options['accelerator_type']}"] = 0.001
    # Bundles that the code sets show only in this message, which comes after 30 s.
    told = re.search(r"required for each replica: (\[\{.*?\}\]|\{.*?\})", said)
    bundles = json.loads(told[1]) if told else settings.get("placement_group_bundles") or actor
    bundles = bundles if isinstance(bundles, list) else [bundles]
    exact = {} if options.get("fallback_strategy") else options.get("label_selector") or {}
    running = sum(replica["state"] == "RUNNING" for replica in deployment.get("replicas", []))
    return _Demand(
        who=f"`{name}` of application `{application}`",
        replicas=int(bool(told)) if snapshot.by_status else least_replicas(deployment),
        bundles=[{key: size for key, size in bundle.items() if size} for bundle in bundles],
        selector=exact,
        per_pod=settings.get("max_replicas_per_node") or math.inf,
        surges=bool(settings.get("max_surge_percent"))
        and 0 < running == deployment["target_num_replicas"] < len(deployment["replicas"]),
        message=said,
    )


def _slots(offer: Offer, bundle: dict[str, float], selector: dict[str, str]) -> float:
    if not offer.may_match(selector):
        return 0
    shares = min((offer.amount(name) / size for name, size in bundle.items()), default=math.inf)
    return shares if math.isinf(shares) else math.floor(shares + _ROUNDING)
