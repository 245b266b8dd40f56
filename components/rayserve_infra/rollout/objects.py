"""Reading Kubernetes objects."""

from collections.abc import Iterator
from datetime import datetime

from rayserve_infra.findings import count
from rayserve_infra.spec.model import Json

CLUSTER_LABEL = "ray.io/cluster"
HEAD_GROUP = "headgroup"


def name_of(item: Json) -> str:
    return str(item["metadata"]["name"])


def label(item: Json, key: str) -> str:
    return str(item["metadata"].get("labels", {}).get(key, ""))


def selector_of(deployment: Json) -> str:
    return ",".join(f"{key}={value}" for key, value in deployment["spec"]["selector"]["matchLabels"].items())


def condition(item: Json, kind: str) -> Json:
    return next((found for found in item.get("status", {}).get("conditions", []) if found["type"] == kind), {})


def holds(item: Json, kind: str) -> bool:
    return condition(item, kind).get("status") == "True"


def is_leaving(item: Json) -> bool:
    return "deletionTimestamp" in item["metadata"]


def seconds(timestamp: str | None) -> float:
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else 0


def created_at(item: Json) -> float:
    return seconds(item["metadata"].get("creationTimestamp"))


def last_seen_at(event: Json) -> float:
    repeated = (event.get("lastTimestamp"), (event.get("series") or {}).get("lastObservedTime"))
    return max(created_at(event), *map(seconds, repeated))


def is_head(pod: Json) -> bool:
    return label(pod, "ray.io/node-type") == "head"


def group_of(pod: Json) -> str:
    return label(pod, "ray.io/group")


def describe(pod: Json) -> str:
    role = {"head": "head ", "worker": "worker "}.get(label(pod, "ray.io/node-type"), "")
    return f"{role}pod {name_of(pod)}"


def containers(pod: Json) -> Iterator[Json]:
    """The status of each, init containers first."""
    status = pod.get("status", {})
    yield from status.get("initContainerStatuses", [])
    yield from status.get("containerStatuses", [])


def is_init(pod: Json, container: Json) -> bool:
    return container in pod.get("status", {}).get("initContainerStatuses", [])


def runs_ray(pod: Json) -> bool:
    ray = pod["spec"]["containers"][0]["name"]
    return any(found["name"] == ray and "running" in found.get("state", {}) for found in containers(pod))


def is_up(pod: Json) -> bool:
    """Not the same as Ready, which a worker is only while it holds a replica."""
    statuses = pod.get("status", {}).get("containerStatuses")
    return bool(statuses) and not is_leaving(pod) and all("running" in found.get("state", {}) for found in statuses)


def last_exit(container: Json) -> Json:
    return dict(container.get("state", {}).get("terminated") or container.get("lastState", {}).get("terminated") or {})


def pod_range(least: int, most: int) -> str:
    return count(most, "pod") if least == most else f"between {least} and {most} pods"
