"""Taking a snapshot. It only reads."""

import base64
import re
from dataclasses import replace

from rayserve_infra.kube.api import Api, ApiError
from rayserve_infra.manifests.addresses import TOKEN_KEY
from rayserve_infra.manifests.ownership import SERVICE_LABEL
from rayserve_infra.rollout.objects import CLUSTER_LABEL, label, name_of
from rayserve_infra.rollout.snapshot import Goal, Snapshot
from rayserve_infra.spec.model import Json

_RAY_TIMEOUT_S = 5


async def observe(api: Api, goal: Goal) -> Snapshot:
    service = await api.get(goal.ray(f"rayservices/{goal.name}"))
    if service is None:
        return Snapshot(api.server_time, {})
    made_for_it = ("ray.io/originated-from-cr-name", goal.name, "ray.io/originated-from-crd=RayService")
    clusters = await api.labelled(goal.ray("rayclusters"), *made_for_it)
    if label(service, SERVICE_LABEL):  # Our own label also finds the pods of a cluster that is already deleted.
        pods = await api.labelled(goal.core("pods"), SERVICE_LABEL, goal.name, CLUSTER_LABEL)
    else:
        theirs = f"{CLUSTER_LABEL} in ({','.join(map(name_of, clusters)) or goal.name})"
        pods = await api.items(goal.core("pods"), labelSelector=theirs)
    services = {
        "serve" if label(found, "ray.io/serve") else "head": found
        for found in await api.labelled(goal.core("services"), *made_for_it)
    }
    snapshot = Snapshot(api.server_time, service, clusters, pods, services)
    if not snapshot.newest:
        return snapshot
    try:
        snapshot = replace(snapshot, serve=await ask_ray(api, goal, snapshot.newest))
    except ApiError as error:
        # Ray answers 403 to a wrong token; only the API server's refusal names the resource.
        forbidden = error.status == 403 and any(kind in error.cause for kind in ('"services/proxy"', '"secrets"'))
        return replace(snapshot, ray_error=error.cause, no_way_in=_is_of_the_way(error), blind=forbidden)
    try:
        return replace(snapshot, routes=await ask_routes(api, goal, snapshot))
    except ApiError as error:
        return replace(snapshot, ray_error=error.cause, no_way_in=_is_of_the_way(error))


def _is_of_the_way(error: ApiError) -> bool:
    """A Ray that is starting or dead refuses the connection. Anything else that stops it is something between us."""
    is_stopped = re.search(r"error trying to reach service|Timeout|Address is not allowed", error.cause)
    return bool(is_stopped) and "connection refused" not in error.cause


async def ask_ray(api: Api, goal: Goal, cluster: Json, *path: str, **query: str) -> Json | None:
    headers = ray_headers(goal.token or await _read_token(api, goal, cluster))
    return await api.get(goal.dashboard(name_of(cluster), *path), headers, _RAY_TIMEOUT_S, **query)


async def ask_routes(api: Api, goal: Goal, snapshot: Snapshot) -> Json | None:
    if "serve" not in snapshot.services:
        return None
    scheme = "https" if (snapshot.config.get("http_options") or {}).get("ssl_certfile") else "http"
    target = f"{scheme}:{name_of(snapshot.services['serve'])}:serve"
    return await api.get(goal.core(f"services/{target}/proxy/-/routes"), None, _RAY_TIMEOUT_S)


def ray_headers(token: str | None) -> dict[str, str]:
    """The API server keeps `Authorization` for itself, so Ray reads this header as well."""
    return {"x-ray-authorization": f"Bearer {token}"} if token else {}


async def _read_token(api: Api, goal: Goal, cluster: Json) -> str | None:
    auth = cluster["spec"].get("authOptions") or {}
    if auth.get("mode") != "token":
        return None
    secret = await api.get(goal.core(f"secrets/{auth.get('secretName') or name_of(cluster)[-50:]}")) or {}
    return base64.b64decode(secret.get("data", {}).get(TOKEN_KEY, "")).decode().strip()
