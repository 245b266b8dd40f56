"""Whether the pods fit onto their pools' nodes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from rayserve_infra.checks.fit.packing import UNLIMITED, Bins, Items, fits, slots
from rayserve_infra.findings import Finding, Location, count, warning
from rayserve_infra.manifests.offers import is_gpu, spell
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.pools import Machine, PoolDescription
from rayserve_infra.spec.values import amount

_MILLI = 1000
_AUTOSCALER = {"resources": {"requests": {"cpu": "500m", "memory": "512Mi"}}}
_TIGHT = 0.9
_Sizes = dict[str, int]


def pod_requests(pod_spec: Json, sidecars: Sequence[Json] = ()) -> _Sizes:
    """In thousandths, as the scheduler adds them up."""

    def requests(container: Json) -> Counter[str]:
        given = container.get("resources", {})
        sizes = {**given.get("limits", {}), **given.get("requests", {})}
        return Counter({name: int(amount(str(size)) * _MILLI) for name, size in sizes.items()})

    inits = pod_spec.get("initContainers", [])
    lasting = [*pod_spec["containers"], *sidecars, *(c for c in inits if c.get("restartPolicy") == "Always")]
    total = sum(map(requests, lasting), Counter[str]())
    for container in inits:
        total |= requests(container)
    return {name: size for name, size in total.items() if name in ("cpu", "memory") or is_gpu(name)}


def head_sidecars(cluster: Json) -> list[Json]:
    options = cluster.get("autoscalerOptions", {})
    return [options if "resources" in options else _AUTOSCALER] if cluster.get("enableInTreeAutoscaling") else []


def node_sizes(machine: Machine) -> _Sizes:
    given = {"cpu": machine.allocatable_cpu or machine.cpu, "memory": machine.allocatable_memory or machine.memory}
    sizes = {name: int(amount(str(size)) * _MILLI) if size else UNLIMITED for name, size in given.items()}
    return sizes | {machine.gpu_resource: machine.gpus * _MILLI}


def _spell(sizes: _Sizes) -> str:
    names = {name: "GPU" if name == "nvidia.com/gpu" else "CPU" if name == "cpu" else name for name in sizes}
    return spell({names[name]: size / _MILLI for name, size in sizes.items() if size < UNLIMITED})


@dataclass(frozen=True)
class Load:
    """One group's pods on a pool whose machine is known."""

    who: str
    at: Location
    pool: PoolDescription
    machine: Machine
    requests: _Sizes
    least: int = 0
    """The pods that its settings or its replicas call for."""
    most: int = 0
    to_serve: int = 0
    """Those that a new cluster must have before it gets the traffic."""

    @property
    def most_on_pool(self) -> int:
        per_node = slots(Items(1, self.requests, frozenset()), Bins(1, node_sizes(self.machine)))
        return UNLIMITED if self.pool.max_nodes is None else per_node * self.pool.max_nodes


def check_pod_size(load: Load) -> Iterator[Finding]:
    node, machine = node_sizes(load.machine), load.machine
    for name, wanted in load.requests.items():
        key, has = "gpus" if is_gpu(name) else name, node.get(name, 0)
        is_whole_machine = not is_gpu(name) and not getattr(machine, f"allocatable_{name}")
        leaves = "has" if is_whole_machine or is_gpu(name) else "leaves pods at most"
        offered = _spell({name: has}) if has else "none"
        message = f"asks for {_spell({name: wanted})}, and a node of pool `{load.pool.name}` {leaves} {offered}"
        help = f"lower `{key}`, or use a pool of larger machines"
        if wanted > has or (wanted == has and is_whole_machine):
            yield Finding(
                "pod-too-large", (*load.at, key), message + ", of which the system takes some" * (wanted == has), help
            )
        elif wanted > has * _TIGHT and not is_gpu(name):
            yield warning("pod-tight", (*load.at, key), f"{message}, so system pods may not leave enough", help)


def _holds(pods: Iterable[tuple[Load, int]]) -> bool | None:
    """All on one pool."""
    loads = list(pods)
    pool, machine = loads[0][0].pool, loads[0][0].machine
    items = [Items(number, load.requests, frozenset({0})) for load, number in loads]
    return pool.max_nodes is None or fits(items, [Bins(pool.max_nodes, node_sizes(machine))])


def _against_pool(pods: Sequence[tuple[Load, int]]) -> str:
    pool, machine = pods[0][0].pool, pods[0][0].machine
    needs = [f"{count(number, 'pod')} of {_spell(load.requests)} for {load.who}" for load, number in pods if number]
    listed = "; ".join(needs[:6]) + (f"; and {len(needs) - 6} more groups" if needs[6:] else "")
    nodes = f"{count(pool.max_nodes or 0, 'node')} of {_spell(node_sizes(machine))}"
    return f"pool `{pool.name}` has at most {nodes}, too few for {listed}"


def _beside(own: Load, loads: Iterable[Load]) -> list[Load]:
    return [load for load in loads if load.pool.name == own.pool.name]


def check_pool_room(own: Sequence[Load], others: Sequence[Load], starts_second_cluster: bool) -> Iterator[Finding]:
    """`own` are one service's groups, and `others` those of the stack's other services."""
    for first in {load.pool.name: load for load in reversed(own)}.values():
        ours, rest = _beside(first, own), [(load, load.least) for load in _beside(first, others)]
        standing, at = [(load, load.least) for load in ours] + rest, (*first.at, "pool")
        answer = _holds(standing)
        if answer is False and any(load.least for load in ours):
            yield Finding(
                "pool-too-small",
                at,
                _against_pool(standing),
                "raise the pool's nodes, or ask for fewer or smaller pods",
            )
        elif answer is None:
            message = f"the pods fit pool `{first.pool.name}` so tightly, if at all, that the search was given up"
            yield warning("fit-undecided", at, message, "to be safe, raise the pool's nodes")
        if not answer:
            continue
        for grown in (load for load in ours if load.most > load.least):
            pods = [(load, load.most if load is grown else load.least) for load in ours] + rest
            if _holds(pods) is False:
                help = "lower max_replicas, or raise the pool's nodes"
                yield warning("maximum-unreachable", (*grown.at, "max_replicas"), _against_pool(pods), help)
        if starts_second_cluster:
            for finding in _check_switch(ours, standing, "a change to the pods starts a second cluster"):
                yield replace(finding, severity="warning")


def check_this_switch(own: Sequence[Load], others: Sequence[Load], running: Sequence[Json]) -> Iterator[Finding]:
    """`running` has the specs of the pods that the old cluster keeps until the new one serves."""
    for first in {load.pool.name: load for load in reversed(own)}.values():
        on_pool = (pod for pod in running if first.pool.selector.items() <= pod.get("nodeSelector", {}).items())
        sizes = Counter(tuple(pod_requests(pod).items()) for pod in on_pool)
        held = [(replace(first, who="the running cluster", requests=dict(size)), n) for size, n in sizes.items()]
        held += [(load, load.least) for load in _beside(first, others)]
        yield from _check_switch(_beside(first, own), held, "this change starts a second cluster")


def _check_switch(ours: Sequence[Load], held: list[tuple[Load, int]], start: str) -> Iterator[Finding]:
    pods = [(replace(load, who="the second cluster"), load.to_serve) for load in ours if load.to_serve]
    if pods and _holds(pods + held) is False:
        help = "raise the pool's nodes, or set `upgrade_strategy: recreate`, which has downtime"
        yield Finding("no-room-to-upgrade", (*ours[0].at, "pool"), f"{start}, but {_against_pool(pods + held)}", help)
