"""Taking a snapshot."""

from dataclasses import replace

from rayserve_infra.kube.api import Api, ApiError
from rayserve_infra.manifests.addresses import HEAD_PORTS
from rayserve_infra.rollout.snapshot import Goal, Snapshot, newest_cluster


async def observe(api: Api, goal: Goal) -> Snapshot:
    service = await api.get(f"/apis/ray.io/v1/namespaces/{goal.namespace}/rayservices/{goal.name}")
    cluster = service and newest_cluster(service)
    if not cluster:
        return Snapshot(service)
    core = f"/api/v1/namespaces/{goal.namespace}"
    snapshot = Snapshot(service, await api.items(f"{core}/pods", labelSelector=f"ray.io/cluster={cluster}"))
    # The API server keeps `Authorization` for itself, so Ray reads this header as well.
    headers = {"x-ray-authorization": f"Bearer {goal.token}"} if goal.token else {}
    dashboard = f"{core}/services/{cluster}-head-svc:{HEAD_PORTS['dashboard']}/proxy"
    try:
        snapshot = replace(snapshot, serve=await api.get(f"{dashboard}/api/serve/applications/", headers))
        return replace(snapshot, routes=await api.get(f"{core}/services/{goal.proxy_target}/proxy/-/routes"))
    except ApiError as error:
        # Ray answers 403 to a wrong token; only the API server's refusal names the resource.
        forbidden = error.status == 403 and "services/proxy" in error.message
        return replace(snapshot, ray_error=error.cause, ray_forbidden=forbidden)
