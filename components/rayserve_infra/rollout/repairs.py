"""The steps of a rollout that KubeRay leaves out."""

import json
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

from rayserve_infra.kube.request import Request
from rayserve_infra.manifests.offers import worker_bounds
from rayserve_infra.manifests.stamps import SETTINGS_ANNOTATION, template_digests
from rayserve_infra.rollout.config import applications_in
from rayserve_infra.rollout.differences import config_difference, lost_setting
from rayserve_infra.rollout.objects import created_at, holds, is_up, name_of, pod_range, runs_ray
from rayserve_infra.rollout.obstacles import Fault, Repair
from rayserve_infra.rollout.snapshot import Goal, Snapshot, shapes_fit
from rayserve_infra.spec.model import Json

# KubeRay sends an edit within two seconds.
_OPERATORS_TURN_S = 5
# A cluster this young may be newer than the status that we read.
_NEWBORN_S = 2
_KUBERAYS_HASH = "ray.io/hash-without-replicas-and-workers-to-delete"


def repairs(goal: Goal, snapshot: Snapshot, at_once: bool = False) -> Iterator[Repair]:
    """`at_once` is for a caller that will not look again, and so cannot put a step off until it is safe."""
    if not snapshot.service or snapshot.spec.get("suspend") or lost_setting(goal.spec or {}, snapshot.spec):
        return
    yield from _clear_the_way(goal, snapshot, at_once)
    if snapshot.attempt:
        yield from _resize(goal, snapshot, at_once)
        if not at_once:
            yield from _restore_config(goal, snapshot)
    # Until the switch, a Service leads to the old pods, which the new settings may not suit.
    is_switched = snapshot.fits(snapshot.active) and not snapshot.is_upgrading
    for role in snapshot.services if is_switched or at_once else ():
        yield from _update_service(goal, snapshot, role, with_spec=is_switched)
    if not (is_switched or at_once) and _becomes_a_load_balancer(snapshot):
        # KubeRay changes the type at the switch, and an annotation may be all that keeps the address private.
        early = _update_service(goal, snapshot, "serve", with_spec=False)
        yield from (replace(one, action=f"{one.action} before the switch", otherwise=None) for one in early)


def _becomes_a_load_balancer(snapshot: Snapshot) -> bool:
    declared, running = snapshot.spec.get("serveService") or {}, snapshot.services.get("serve")
    is_wanted = declared.get("spec", {}).get("type") == "LoadBalancer"
    return bool(is_wanted and running and running["spec"].get("type") != "LoadBalancer")


def _clear_the_way(goal: Goal, snapshot: Snapshot, at_once: bool) -> Iterator[Repair]:
    active, pending = snapshot.active, snapshot.pending
    if snapshot.is_upgrading and snapshot.fits(active) and any(template_digests(active["spec"])):
        # KubeRay would build yet another cluster, for which there may be no GPUs.
        body = {"metadata": _unchanged(snapshot.service), "status": {"pendingServiceStatus": None}}
        request = Request("PATCH", goal.ray(f"rayservices/{goal.name}/status"), body)
        yield Repair("calling off the upgrade: the running cluster is the declared one", [request])
    if active and not snapshot.fits(active):
        if goal.recreate and snapshot.fits(pending):
            yield _stop(goal, active, "the strategy is `recreate`")
        elif holds(active, "ReplicaFailure") and not any(map(runs_ray, snapshot.pods_of(active))):
            yield _stop(goal, active, "Ray runs nowhere in it, and KubeRay takes no edit until it has a head")
        elif not snapshot.is_upgrading and shapes_fit(snapshot.spec["rayClusterConfig"], active["spec"]):
            # A new version of KubeRay copies the spec onto the running cluster, and restarts no pod.
            body = {"metadata": {"annotations": {_KUBERAYS_HASH: "outdated"}}}
            request = Request("PATCH", goal.ray(f"rayclusters/{name_of(active)}"), body)
            yield Repair("starting a new cluster: an upgrade of KubeRay swallowed an edit to the pods", [request])
    if pending and not snapshot.fits(pending) and not snapshot.is_accepted:
        # KubeRay gives such a cluster up only after a pass without an error, which a broken one may never allow.
        yield replace(_stop(goal, pending, "it is left from a failed attempt"), after_s=_OPERATORS_TURN_S)
    for cluster in snapshot.abandoned:
        # KubeRay would let it hold its GPUs for another minute.
        if created_at(cluster) < snapshot.now - _NEWBORN_S:
            yield _stop(goal, cluster, "it is left from a failed attempt")


def _stop(goal: Goal, cluster: Json, why: str) -> Repair:
    body = {"preconditions": {"uid": cluster["metadata"]["uid"]}}
    request = Request("DELETE", goal.ray(f"rayclusters/{name_of(cluster)}"), body)
    return Repair(f"stopping the Ray cluster {name_of(cluster)}: {why}", [request])


def _unchanged(item: Json) -> Json:
    """Makes a patch fail if someone else wrote first."""
    return {"resourceVersion": item["metadata"]["resourceVersion"]}


def _resize(goal: Goal, snapshot: Snapshot, at_once: bool) -> Iterator[Repair]:
    cluster = snapshot.attempt
    declared = snapshot.spec["rayClusterConfig"].get("workerGroupSpecs") or []
    groups, changes = deepcopy(cluster["spec"].get("workerGroupSpecs") or []), []
    for group, wanted in zip(groups, declared, strict=False):
        name, (least, most) = group["groupName"], worker_bounds(wanted)
        surplus = len(snapshot.pods_of(cluster, name)) - most * group.get("numOfHosts", 1)
        if worker_bounds(group) == (least, most) or (surplus > 0 and not (at_once or _serve_is_settled(snapshot))):
            continue
        # What the autoscaler chose stays, as far as the new bounds allow.
        replicas = (group if cluster["spec"].get("enableInTreeAutoscaling") else wanted).get("replicas", least)
        group |= {"minReplicas": least, "maxReplicas": most, "replicas": min(max(replicas, least), most)}
        if surplus > 0:
            group["scaleStrategy"] = {"workersToDelete": _idlest(snapshot, name)[:surplus]}
        changes.append(f"`{name}` to {pod_range(least, most)}")
    if changes:
        body = {"metadata": _unchanged(cluster), "spec": {"workerGroupSpecs": groups}}
        cause = f"KubeRay ignores an edit to replica counts, which would set {', '.join(changes)}"
        fault = Fault("edit-ignored", cause, f"set the same counts on the RayCluster {name_of(cluster)}")
        request = Request("PATCH", goal.ray(f"rayclusters/{name_of(cluster)}"), body)
        yield Repair(f"resizing {', '.join(changes)}", [request], fault)


def _serve_is_settled(snapshot: Snapshot) -> bool:
    """An edit often lowers the replicas along with the pods, and only then is it plain which pods are idle."""
    if snapshot.serve is None:
        return True
    stopping = any(replica["state"] == "STOPPING" for replica in snapshot.replicas())
    counted = all(len(found["replicas"]) <= found["target_num_replicas"] for *_, found in snapshot.deployments())
    return counted and not stopping and not config_difference(snapshot.config, snapshot.serve)


def _idlest(snapshot: Snapshot, group: str) -> list[str]:
    """Left to themselves, KubeRay and Ray's autoscaler may stop a busy pod and keep an idle one."""
    load = Counter(replica["node_ip"] for replica in snapshot.replicas() if replica.get("node_ip"))
    pods = snapshot.pods_of(snapshot.attempt, group)
    return [
        name_of(pod)
        for pod in sorted(pods, key=lambda p: (is_up(p), load[p["status"].get("podIP")], holds(p, "Ready")))
    ]


def _restore_config(goal: Goal, snapshot: Snapshot) -> Iterator[Repair]:
    """KubeRay sends a config once. Sending it ourselves also gets us Ray's answer, if Ray rejects it."""
    if snapshot.serve is None or not snapshot.config or not holds(snapshot.attempt, "HeadPodReady"):
        return
    path = goal.dashboard(name_of(snapshot.attempt))
    if difference := config_difference(snapshot.config, snapshot.serve):
        cause = f"Ray's Serve config differs from the declared one in `{difference}`"
        help = "if this version of Ray lacks that setting, remove it; else send the declared config again"
        fault, requests = (
            Fault("config-differs", cause, help, patience_s=_OPERATORS_TURN_S),
            [Request("PUT", path, snapshot.config)],
        )
        if snapshot.is_accepted and snapshot.serve.get("applications") and not goal.has_edited(snapshot):
            action = f"restoring the Serve config: it seems replaced through Ray's REST API, in `{difference}`"
            yield Repair(action, requests, fault, _OPERATORS_TURN_S)
        else:
            yield Repair("sending the Serve config", requests, fault, _OPERATORS_TURN_S, is_news=False)
    elif goal.reimport:
        # A path that cannot be imported stops no replica, and makes Ray read the code's own settings again.
        apps = applications_in(snapshot.config).items()
        broken = [
            app | {"import_path": "rayserve_infra_reimport:app"} if name in goal.reimport else app for name, app in apps
        ]
        requests = [
            Request("PUT", path, config) for config in (snapshot.config | {"applications": broken}, snapshot.config)
        ]
        yield Repair(f"importing {', '.join(goal.reimport)} again, or this Ray would keep a removed setting", requests)


def _update_service(goal: Goal, snapshot: Snapshot, role: str, with_spec: bool) -> Iterator[Repair]:
    """KubeRay sets a Service's labels and annotations only once, and its spec only when the cluster changes."""
    service = snapshot.services[role]
    head = snapshot.spec["rayClusterConfig"]["headGroupSpec"]
    declared = (snapshot.spec.get("serveService") if role == "serve" else head.get("headService")) or {}
    now, before = (
        item.get("metadata", {}).get("annotations", {}).get(SETTINGS_ANNOTATION) for item in (declared, service)
    )
    if not (now or before):
        return
    wanted = _service_settings(now, role)
    if now == before and not lost_setting({**wanted, "spec": {**wanted["spec"], "ports": []}}, service):
        return
    patch = _with_removals(_service_settings(before, role), wanted)
    if not with_spec:
        del patch["spec"]
    elif "ports" in patch["spec"]:
        chosen = {port.get("name"): port for port in wanted["spec"].get("ports", [])}
        own = {port["name"]: port["containerPort"] for port in head["template"]["spec"]["containers"][0]["ports"]}
        names = (port["name"] for port in service["spec"]["ports"] if port["name"] in own)
        patch["spec"]["ports"] = [chosen.get(name, {"name": name, "port": own[name]}) for name in names]
    cause = f"KubeRay has not applied the declared settings to the Service {name_of(service)}"
    fault = Fault("edit-ignored", cause, "correct those settings, or grant this user `patch` on `services`")
    request = Request("PATCH", goal.core(f"services/{name_of(service)}"), patch)
    yield Repair(f"updating the Service {name_of(service)}", [request], fault)


def _service_settings(stamp: str | None, role: str) -> Json:
    given = json.loads(stamp or "{}")
    metadata = given.get("metadata", {})
    annotations = metadata.get("annotations", {}) | ({SETTINGS_ANNOTATION: stamp} if stamp else {})
    # An edit to the head's Service starts a new cluster, which brings its spec along.
    spec = {key: value for key, value in given.get("spec", {}).items() if key != "selector" and role == "serve"}
    return {"metadata": {"labels": metadata.get("labels", {}), "annotations": annotations}, "spec": spec}


def _with_removals(before: Json, wanted: Json) -> Json:
    both = (key for key in wanted if isinstance(wanted[key], dict) and isinstance(before.get(key), dict))
    return dict.fromkeys(before) | wanted | {key: _with_removals(before[key], wanted[key]) for key in both}
