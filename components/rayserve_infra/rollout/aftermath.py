"""What a failed attempt leaves: whether the old version serves, and the GPUs that are held."""

from collections import Counter
from contextlib import suppress

from rayserve_infra.findings import Refusal, count
from rayserve_infra.kube.api import Api
from rayserve_infra.manifests.offers import gpus_in
from rayserve_infra.rollout.objects import CLUSTER_LABEL, is_leaving, label, name_of
from rayserve_infra.rollout.observe import ask_ray, ask_routes
from rayserve_infra.rollout.snapshot import Goal, Snapshot
from rayserve_infra.spec.model import Json


async def aftermath(api: Api, goal: Goal, snapshot: Snapshot) -> list[str]:
    if not snapshot.service:
        return []
    answering = None
    if snapshot.active and snapshot.service["status"].get("numServeEndpoints"):
        with suppress(Refusal):
            serve = await ask_ray(api, goal, snapshot.active) or {}
            alive = {"filter_keys": "state", "filter_predicates": "=", "filter_values": "ALIVE", "limit": "10000"}
            actors = await ask_ray(api, goal, snapshot.active, "api/v0/actors", **alive) or {}
            routes = await ask_routes(api, goal, snapshot)
            answering = answering_applications(serve, actors) if routes else {}
    return [serving_note(snapshot, answering), gpu_note(snapshot)]


def answering_applications(serve: Json, actors: Json) -> dict[str, bool]:
    alive = [actor["class_name"] for actor in actors.get("data", {}).get("result", {}).get("result", [])]

    def answers(name: str, application: Json) -> bool:
        if not application["deployments"]:
            # Ray does not list the former replicas of an application that it cannot import, yet they go on serving.
            return any(kind.startswith(f"ServeReplica:{name}:") for kind in alive)
        return all(
            not found["target_num_replicas"] or any(replica["state"] == "RUNNING" for replica in found["replicas"])
            for found in application["deployments"].values()
        )

    return {name: answers(name, application) for name, application in serve.get("applications", {}).items()}


def serving_note(snapshot: Snapshot, answering: dict[str, bool] | None) -> str:
    """`answering` is None when the active cluster could not be asked."""
    if answering is None and snapshot.active:
        endpoints = snapshot.service["status"].get("numServeEndpoints", 0)
        if endpoints:
            return f"traffic: the Service still has {count(endpoints, 'ready pod')}; Ray could not be asked for more"
    up, down = (
        [f"`{name}`" for name, state in (answering or {}).items() if state is wanted] for wanted in (True, False)
    )
    if not up:
        return "traffic: nothing is serving"
    version = "the old version" if snapshot.active != snapshot.attempt else "what ran before"
    but = f", but not {', '.join(down)}" * bool(down)
    until = "; KubeRay moves it if the new cluster's applications come to run" * bool(snapshot.pending)
    return f"traffic: {version} is still serving {', '.join(up)}{but}{until}"


def gpu_note(snapshot: Snapshot) -> str:
    active = name_of(snapshot.active) if snapshot.active else None
    held: Counter[str] = Counter()
    for pod in snapshot.pods:
        if pod["spec"].get("nodeName") and not is_leaving(pod) and label(pod, CLUSTER_LABEL) != active:
            held[pod["spec"]["nodeName"]] += gpus_in(pod["spec"])
    if not held.total():
        running = sum(gpus_in(pod["spec"]) for pod in snapshot.pods_of(snapshot.active) if pod["spec"].get("nodeName"))
        return "GPUs: this attempt holds none" + (f" beyond the running cluster's {running}" if running else "")
    where = ", ".join(f"{gpus} on {node}" for node, gpus in sorted((+held).items()))
    return f"GPUs: this attempt still holds {where}, until the service is corrected, reverted or suspended"
