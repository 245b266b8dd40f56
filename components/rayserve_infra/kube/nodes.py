"""Editing nodes that others edit too."""

from collections.abc import Callable

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.kube.api import Api, ApiError
from rayserve_infra.spec.model import Json

_ATTEMPTS = 10


async def read_node(api: Api, name: str) -> Json:
    node = await api.get(f"/api/v1/nodes/{name}")
    if node is None:
        names = [item["metadata"]["name"] for item in await api.items("/api/v1/nodes", limit="20")]
        message = f"the cluster has no node {name}"
        raise Refusal(Finding("unknown-node", (), message, f"pick from `kubectl get nodes`: {', '.join(names)}"))
    return node


async def edit_node(api: Api, name: str, patch_for: Callable[[Json], Json | None]) -> None:
    """Starts again from the node's new state when someone else wrote first. A node that is gone needs no edit."""
    for attempt in range(1, _ATTEMPTS + 1):
        node = await api.get(f"/api/v1/nodes/{name}")
        try:
            if node and (patch := patch_for(node)):
                await api.merge(f"/api/v1/nodes/{name}", patch)
            return
        except ApiError as error:
            if error.status != 409 or attempt == _ATTEMPTS:
                raise
