"""What the pods of a Ray cluster's spec take from Kubernetes, and offer to Ray."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass

from rayserve_infra.manifests.stamps import pod_groups
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.values import amount

_START_PARAMETERS = {"num-cpus": "CPU", "num-gpus": "GPU", "memory": "memory"}


@dataclass(frozen=True)
class Offer:
    """One pod of a group."""

    group: str
    most_pods: int
    resources: dict[str, float]
    labels: dict[str, str]


def gpus_in(pod_spec: Json) -> int:
    limits = (found.get("resources", {}).get("limits", {}) for found in pod_spec["containers"])
    return sum(int(limit[key]) for limit in limits for key in limit if key.endswith("gpu") or "/mig-" in key)


def worker_bounds(group: Json) -> tuple[int, int]:
    """With the CRD's defaults."""
    return int(group.get("minReplicas", 0)), int(group.get("maxReplicas", 2**31 - 1))


def offers(cluster: Json) -> list[Offer]:
    found = []
    for group in pod_groups(cluster):
        pods = worker_bounds(group)[1] if "groupName" in group else 1
        if not cluster.get("enableInTreeAutoscaling"):
            pods = min(pods, max(group.get("replicas", 1), group.get("minReplicas", 0)))
        pods *= group.get("numOfHosts", 1)
        found.append(Offer(group.get("groupName", "head"), pods, _resources(group), group.get("labels", {})))
    return found


def _resources(group: Json) -> dict[str, float]:
    """As KubeRay starts Ray. Where nothing gives a size, Ray takes the node's, which is unknown here."""
    pod = group["template"]["spec"]
    sizes = pod["containers"][0].get("resources", {})
    limits, parameters = sizes.get("limits", {}), group.get("rayStartParams") or {}
    given = {"CPU": limits.get("cpu") or sizes.get("requests", {}).get("cpu"), "memory": limits.get("memory")}
    given |= {name: parameters[flag] for flag, name in _START_PARAMETERS.items() if flag in parameters}
    given |= dict(re.findall(r'([\w.:/-]+)\\*"\s*:\s*([\d.]+)', parameters.get("resources", "")))
    given |= group.get("resources", {})
    resources = {"GPU": float(gpus_in(pod))}
    for name, quantity in given.items():
        resources[name] = math.inf
        with suppress(ValueError):
            resources[name] = math.ceil(amount(str(quantity)))
    return resources
