"""What the pods of a Ray cluster's spec take from Kubernetes, and offer to Ray."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from rayserve_infra.manifests.stamps import pod_groups
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.values import amount

_START_PARAMETERS = {"num-cpus": "CPU", "num-gpus": "GPU", "memory": "memory"}
ACCELERATOR = "accelerator_type:"
_GPU_LABEL = "ray.io/accelerator-type"
# Ray finds these on a node by itself, so a spec that lacks one proves nothing.
_DETECTED = r"node:.*|TPU.*|tpu.*|neuron_cores|NPU|HPU|RBLN|object_store_memory"


@dataclass(frozen=True)
class Offer:
    """One pod of a group."""

    group: str
    most_pods: int
    resources: dict[str, float]
    labels: dict[str, str]

    def amount(self, name: str) -> float:
        """Infinite where it is unknown."""
        if name in self.resources:
            return self.resources[name]
        if name.startswith(ACCELERATOR):
            declared = [key for key in self.resources if key.startswith(ACCELERATOR)]
            # Ray names the GPU itself too, and calls an A100-80G an A100.
            may_be_found = (
                any(key.startswith(f"{name}-") for key in declared)
                if declared
                else self.resources["GPU"] or "TPU" in name or "neuron" in name
            )
            return math.inf if may_be_found else 0
        return math.inf if re.fullmatch(_DETECTED, name) else 0

    def may_match(self, selector: Mapping[str, str]) -> bool:
        """Ray's label selector: a value, `in(a,b)`, or either after `!`."""
        declared = [key.removeprefix(ACCELERATOR) for key in self.resources if key.startswith(ACCELERATOR)]
        labels = {_GPU_LABEL: declared[0]} if len(declared) == 1 and "-" not in declared[0] else {}
        labels |= self.labels
        for key, wanted in selector.items():
            if key.startswith("ray.io/") and key not in labels:
                continue
            choice = re.fullmatch(r"!?in\((.*)\)", wanted)
            values = [value.strip() for value in choice[1].split(",")] if choice else [wanted.removeprefix("!")]
            if (labels.get(key) in values) == wanted.startswith("!"):
                return False
        return True


def is_gpu(resource: str) -> bool:
    return resource.endswith("gpu") or "/mig-" in resource


def gpus_in(pod_spec: Json) -> int:
    limits = (found.get("resources", {}).get("limits", {}) for found in pod_spec["containers"])
    return sum(int(amount(str(limit[key]))) for limit in limits for key in limit if is_gpu(key))


def worker_bounds(group: Json) -> tuple[int, int]:
    """With the CRD's defaults."""
    return int(group.get("minReplicas", 0)), int(group.get("maxReplicas", 2**31 - 1))


def offers(cluster: Json) -> list[Offer]:
    found = []
    for group in pod_groups(cluster):
        pods = worker_bounds(group)[1] if "groupName" in group else 1
        if not cluster.get("enableInTreeAutoscaling"):
            pods = min(pods, max(group.get("replicas", int("groupName" not in group)), group.get("minReplicas", 0)))
        pods *= 0 if group.get("suspend") else group.get("numOfHosts", 1)
        labels = {"ray.io/node-group": group.get("groupName", "headgroup"), **group.get("labels", {})}
        found.append(Offer(group.get("groupName", "head"), pods, ray_resources(group), labels))
    return found


def ray_resources(group: Json) -> dict[str, float]:
    """As KubeRay starts Ray. Where nothing gives a size, Ray takes the node's, which is unknown here."""
    pod = group["template"]["spec"]
    ray = pod["containers"][0]
    sizes = ray.get("resources", {})
    limits, parameters = sizes.get("limits", {}), group.get("rayStartParams") or {}
    given = {"CPU": limits.get("cpu") or sizes.get("requests", {}).get("cpu"), "memory": limits.get("memory")}
    given |= {name: parameters[flag] for flag, name in _START_PARAMETERS.items() if flag in parameters}
    given |= dict(re.findall(r'([\w.:/-]+)\\*"\s*:\s*([\d.]+)', str(parameters.get("resources", ""))))
    for name, quantity in group.get("resources", {}).items():
        given["GPU" if is_gpu(name.lower()) else {"cpu": "CPU", "memory": "memory"}.get(name.lower(), name)] = quantity
    resources = {"GPU": gpus_in({"containers": [ray]}) or (math.inf if _may_see_gpus(pod, ray) else 0.0)}
    for name, quantity in given.items():
        resources[name] = math.inf
        with suppress(ValueError):
            resources[name] = math.ceil(amount(str(quantity)))
    return resources


def _may_see_gpus(pod: Json, ray: Json) -> bool:
    """By a way that KubeRay does not count. Ray then counts the cards itself."""
    sizes, variables = ray.get("resources", {}), [entry["name"] for entry in ray.get("env") or []]
    is_shown = "NVIDIA_VISIBLE_DEVICES" in variables or "nvidia" in str(pod.get("runtimeClassName"))
    return is_shown or "claims" in sizes or any("gpu" in name for name in sizes.get("limits", {}))


def spell(resources: Mapping[str, float]) -> str:
    sizes = {name: size for name, size in resources.items() if size and math.isfinite(size)}
    parts = (
        f"{size / 2**30:.4g} GiB of memory" if name == "memory" else f"{size:,.10g} {name}"
        for name, size in sizes.items()
    )
    return ", ".join(parts) or "nothing"
