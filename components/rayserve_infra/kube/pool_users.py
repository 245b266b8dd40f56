"""Waiting for Ray to leave a pool."""

import asyncio
import time
from collections.abc import Mapping

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.kube.api import Api
from rayserve_infra.manifests.stamps import pod_groups
from rayserve_infra.spec.model import Json

POLL_S = 2.0


async def until_vacated(api: Api, selector: Mapping[str, str], timeout_s: float) -> None:
    """Returns once no Ray cluster asks for these nodes, and its last pod there has ended."""
    pool, deadline = ", ".join(selector.values()), time.monotonic() + timeout_s

    def asks(pod: Json) -> bool:
        return selector.items() <= (pod["spec"].get("nodeSelector") or {}).items()

    def uses(cluster: Json) -> bool:
        return any(asks(group["template"]) for group in pod_groups(cluster))

    while True:
        services = await api.items("/apis/ray.io/v1/rayservices")
        staying = [
            s for s in services if uses(s["spec"]["rayClusterConfig"]) and "deletionTimestamp" not in s["metadata"]
        ]
        if staying:
            message = f"the pool {pool} is kept, because the RayService {_names(staying)} still asks for it"
            help = "move that service to another pool, and run `pulumi up` again; another stack needs the new reference"
            raise Refusal(Finding("pool-in-use", (), message, help))
        clusters = [cluster for cluster in await api.items("/apis/ray.io/v1/rayclusters") if uses(cluster["spec"])]
        pods = await api.items("/api/v1/pods", labelSelector="ray.io/is-ray-node=yes")
        pods = [pod for pod in pods if asks(pod) and pod["status"].get("phase") not in ("Succeeded", "Failed")]
        if not (clusters or pods):
            return
        if time.monotonic() >= deadline:
            who = f"the Ray cluster {_names(clusters)}" if clusters else f"the pod {_names(pods)}"
            message = f"the pool {pool} is kept, because {who} has not left it after {timeout_s:g} s"
            help = "see `rayserve-infra diagnose` on its service; once it has left, run `pulumi up` again"
            raise Refusal(Finding("pool-in-use", (), message, help))
        await asyncio.sleep(POLL_S)


def _names(items: list[Json]) -> str:
    return " and ".join(f"{item['metadata']['namespace']}/{item['metadata']['name']}" for item in items)
