"""What a change will do to a running service."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from rayserve_infra.findings import count
from rayserve_infra.manifests.offers import gpus_in, worker_bounds
from rayserve_infra.manifests.stamps import pod_groups
from rayserve_infra.rollout.config import applications_in, parse_config
from rayserve_infra.rollout.differences import config_difference
from rayserve_infra.rollout.objects import is_up, pod_range
from rayserve_infra.rollout.snapshot import Snapshot, shapes_fit
from rayserve_infra.spec.deferred import leaves
from rayserve_infra.spec.groups import Group
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.service import ServiceSpec
from rayserve_infra.spec.values import amount

UNKNOWN = "<known only during up>"
_RESTART_KEYS = (
    *("ray_actor_options", "max_replicas_per_node", "gang_scheduling_config"),
    *("placement_group_bundles", "placement_group_strategy", "placement_group_bundle_label_selector"),
)
_ROLLING_SHARE = 0.2


@dataclass(frozen=True)
class Effect:
    text: str
    interrupts: bool = False


def forecast(service: ServiceSpec, declared: Json, snapshot: Snapshot) -> list[Effect]:
    """`declared` is the RayService's new spec. The snapshot's `serve` is that of the active cluster."""
    running = snapshot.active if snapshot.service else {}
    if declared.get("suspend"):
        stops = Effect("downtime: every pod stops, and nothing answers until it is resumed", interrupts=True)
        return [stops if running else Effect("suspended: no pod runs")]
    cluster = declared["rayClusterConfig"]
    if not running:
        return [Effect(f"a Ray cluster starts, and needs {_needs(service, cluster, snapshot, '')}")]
    if not shapes_fit(cluster, running["spec"]):
        unsure = not surely_starts_a_cluster(declared, snapshot)
        hedge = ", unless a value that is known only during `up` comes out unchanged" * unsure
        if service.upgrade_strategy == "recreate":
            text = f"downtime: the running cluster stops, and nothing answers until a new one is up{hedge}"
            return [Effect(text, interrupts=True)]
        needs = _needs(service, cluster, snapshot, "more ")
        return [Effect(f"a second cluster starts beside the running one, and needs {needs}{hedge}")]
    restarts = list(_restarts(declared["serveConfigV2"], snapshot))
    others = list(_resizes(cluster, snapshot))
    if snapshot.is_upgrading:
        others.append(Effect("the unfinished upgrade is called off"))
    elif snapshot.serve and (setting := config_difference(snapshot.config, snapshot.serve)):
        others.append(Effect(f"Ray's Serve config differs from the RayService's in `{setting}`, and is sent again"))
    return [*(restarts or [Effect("nothing restarts")]), *others]


def surely_starts_a_cluster(declared: Json, snapshot: Snapshot) -> bool:
    """Beside, or in place of, one that is running."""
    cluster, running = declared["rayClusterConfig"], snapshot.active if snapshot.service else {}
    # A Secret's name is unknown only when it is replaced.
    unsure = any(value == UNKNOWN and not _follows_others(at) for at, value in leaves(cluster))
    return bool(running) and not (declared.get("suspend") or unsure or shapes_fit(cluster, running["spec"]))


def _follows_others(at: tuple[str | int, ...]) -> bool:
    return bool({"secretKeyRef", "secretName", "annotations"} & set(at))


def _needs(service: ServiceSpec, cluster: Json, snapshot: Snapshot, more: str) -> str:
    models = {getattr(group, "name", None): group for _, group in service.groups()}
    least = most = 0
    nodes: dict[str, float] = {}
    for group in pod_groups(cluster):
        name, gpus = group.get("groupName"), gpus_in(group["template"]["spec"])
        floor, ceiling = worker_bounds(group) if name else (1, 1)
        # A group that scales will grow to about what it has now.
        now = len(snapshot.pods_of(snapshot.active, name)) if name and snapshot.service else 0
        pods = min(max(floor, now), ceiling)
        least, most = least + floor * gpus, most + pods * gpus
        model = models.get(name)
        if pods and model and (pool := model.pool_description):
            nodes[pool.name] = nodes.get(pool.name, 0) + pods / _pods_per_node(model)
    amounts = count(most, f"{more}GPU") if least == most else f"{least} to {count(most, f'{more}GPU')}"
    room = [f"{count(math.ceil(round(share, 6)), 'node')} of pool `{pool}`" for pool, share in nodes.items()]
    return (amounts if most else f"no {more}GPUs") + (f", and room on {' and '.join(room)}" if room else "")


def _pods_per_node(group: Group) -> int:
    machine = group.pool_description and group.pool_description.machine
    if not machine:
        return 1
    sizes = (
        (machine.gpus, group.gpu_count),
        (machine.allocatable_cpu or machine.cpu, group.cpu_request),
        (machine.allocatable_memory or machine.memory, group.memory_request),
    )
    return max(
        1, int(min((amount(str(has)) // amount(str(takes)) for has, takes in sizes if has and takes), default=1))
    )


def _resizes(cluster: Json, snapshot: Snapshot) -> Iterator[Effect]:
    running = {group["groupName"]: group for group in snapshot.active["spec"].get("workerGroupSpecs") or []}
    for group in cluster.get("workerGroupSpecs") or []:
        name, (least, most) = group["groupName"], worker_bounds(group)
        size = pod_range(least, most)
        if name not in running:
            yield Effect(f"the group `{name}` is added, with {size}")
        elif (least, most) != worker_bounds(running[name]):
            surplus = sum(map(is_up, snapshot.pods_of(snapshot.active, name))) - most
            stops = f", which stops {count(surplus, 'pod')}, the idlest first" if surplus > 0 else ""
            yield Effect(f"the group `{name}` goes to {size} in place{stops}")


def running_applications(snapshot: Snapshot) -> dict[str, Json]:
    if snapshot.serve is None:
        return applications_in(snapshot.config)
    echoed = {name: app.get("deployed_app_config") for name, app in snapshot.serve.get("applications", {}).items()}
    return {name: config for name, config in echoed.items() if config}


def _restarts(text: str, snapshot: Snapshot) -> Iterator[Effect]:
    if text == UNKNOWN:
        yield Effect("the Serve config holds a value that is known only during `up`, so replicas may restart in place")
        return
    before, after = running_applications(snapshot), applications_in(parse_config(text))
    for name in sorted(before.keys() - after.keys()):
        yield Effect(f"application `{name}` is removed")
    for name, new in after.items():
        if name not in before:
            yield Effect(f"application `{name}` is added")
            continue
        old_overrides, new_overrides = _overrides(before[name]), _overrides(new)
        live = (snapshot.serve or {}).get("applications", {}).get(name, {}).get("deployments", {})
        whole = _code(before[name]) != _code(new)
        for key in (live or new_overrides) if whole else old_overrides | new_overrides:
            old, now = old_overrides.get(key, {}), new_overrides.get(key, {})
            if whole or any(old.get(setting) != now.get(setting) for setting in _RESTART_KEYS):
                yield _restart(f"`{key}` of application `{name}`", now, old, live.get(key, {}))
        if whole and not (live or new_overrides):
            yield Effect(f"application `{name}` restarts in place, with a gap wherever it has a single replica")


def _overrides(application: Json) -> dict[str, Json]:
    return {entry["name"]: entry for entry in application.get("deployments") or []}


def _code(application: Json) -> list[object]:
    """What Ray takes for an application's code. Any edit to it restarts every replica."""
    entries = _overrides(application).values()
    return [
        *(application.get(key) or None for key in ("import_path", "runtime_env", "args", "autoscaling_policy")),
        [entry["autoscaling_config"].get("policy") for entry in entries if entry.get("autoscaling_config") is not None],
        *([entry[key] for entry in entries if key in entry] for key in ("request_router_config", "deployment_actors")),
    ]


def _restart(who: str, new: Json, old: Json, live: Json) -> Effect:
    settings = {key: value for key, value in live.get("deployment_config", {}).items() if key not in old} | new
    replicas = new.get("num_replicas") if isinstance(new.get("num_replicas"), int) else None
    if live:
        running = sum(replica["state"] == "RUNNING" for replica in live["replicas"])
        replicas = min(running, replicas or running)
    start = f"{who} restarts in place"
    if replicas == 0:
        return Effect(f"{who} changes in place; it has no replica running")
    if settings.get("max_surge_percent"):
        return Effect(f"{start}, with no gap: new replicas start first, and need spare room")
    if replicas is None:
        return Effect(f"{start}, with a gap if it has a single replica")
    at_a_time = max(1, int(replicas * settings.get("rolling_update_percentage", _ROLLING_SHARE)))
    if at_a_time < replicas:
        return Effect(f"{start}, with no gap: {at_a_time} of {replicas} replicas at a time")
    cure = "a second replica avoids that, as from Ray 2.60 does spare room, if the stack gives each size and count"
    return Effect(f"{start}, with a gap in service while it loads, in which requests wait; {cure}", interrupts=True)


def losing_overrides(before: Mapping[str, Json], after: Mapping[str, Json]) -> tuple[str, ...]:
    """The applications that keep their code and lose a setting of a deployment."""

    def given(application: Json) -> set[tuple[str | int, ...]]:
        return {at[:3] for at, _ in leaves(_overrides(application))}

    kept = (name for name in after if name in before and _code(before[name]) == _code(after[name]))
    return tuple(name for name in kept if given(before[name]) - given(after[name]))
