"""Saves what the cluster shows, for the tests that judge snapshots."""

import asyncio
import dataclasses
import json
import time

from rayserve_infra.kube.api import connect
from rayserve_infra.kube.credentials import Credentials
from rayserve_infra.rollout.investigate import investigate
from rayserve_infra.rollout.observe import observe
from rayserve_infra.rollout.snapshot import Evidence
from rayserve_infra.rollout.verdict import judge
from sandbox.cluster.layout import CONTEXT
from tests.faults import HUB_KEY
from tests.rollout.recorded import FOLDER, GOAL

# Bulky, and never judged.
_LEFT_OUT = {
    *("fieldsV1", "ownerReferences", "finalizers", "rayClusterStatus", "images", "nodeInfo", "daemonEndpoints"),
    *("env", "command", "volumeMounts", "volumes", "affinity", "livenessProbe", "readinessProbe", "securityContext"),
    *("containerID", "imageID", "allocatedResources", "user", "hostIP", "hostIPs", "podIPs", "lastProbeTime"),
    *("terminationMessagePath", "terminationMessagePolicy", "imagePullPolicy", "generateName", "initContainers"),
    *("controller_info", "controller_health_metrics", "target_groups", "deployment_topology", "recent_dead_replicas"),
    *("request_router_config", "log_file_path", "worker_id", "actor_id", "actor_name", "node_instance_id"),
    *("fieldsType", "apiVersion", "reportingComponent", "reportingInstance", "source", "eventTime", "firstTimestamp"),
    *("lastHeartbeatTime", "tolerationSeconds", "allocatedResourcesStatus", "capacity", "addresses", "action"),
}
_ROUTINE = ("Created", "Updated", "Started", "Scheduled", "DeletedRayCluster")


def _waits_for(words):
    return lambda verdict: words in (verdict.waiting_for or "")


STEPS = {
    "room-is-coming": lambda verdict: any(f.rule == "no-room" and f.patience_s > 60 for f in verdict.faults),
    "head-starting": _waits_for("Ray to answer"),
    "loading": _waits_for("loads the model"),
    "serving": lambda verdict: verdict.waiting_for is None,
}


def _trimmed(data):
    if isinstance(data, dict):
        kept = {key: value for key, value in data.items() if key not in _LEFT_OUT}
        if "image" in kept and kept["name"] in ("ray", "autoscaler"):
            kept.pop("args", None)
        return {key: _trimmed(value) for key, value in kept.items()}
    return [_trimmed(item) for item in data] if isinstance(data, list) else data


def as_text(parts):
    evidence = parts["evidence"]
    evidence["neighbours"] = [pod for pod in evidence["neighbours"] if pod not in parts["pods"]]
    evidence["events"] = [event for event in evidence["events"] if not event["reason"].startswith(_ROUTINE)]
    for event in evidence["events"]:
        event["metadata"] = {"creationTimestamp": event["metadata"]["creationTimestamp"]}
    for item in (*parts["clusters"], *parts["pods"], *parts["services"].values(), *evidence["nodes"]):
        item["metadata"].pop("managedFields", None)
    return json.dumps(_trimmed(parts), separators=(",", ":")).replace(HUB_KEY, "[secret]") + "\n"


def record(kubeconfig, wanted, save, timeout_s=300):
    """`wanted` maps names to tests of a verdict. Returns the time at which the last of them has passed."""

    async def watch(left):
        deadline, evidence = time.monotonic() + timeout_s, Evidence()
        async with connect(Credentials(str(kubeconfig), CONTEXT)) as api:
            while left:
                assert time.monotonic() < deadline, f"never saw {list(left)}"
                snapshot = await investigate(api, GOAL, await observe(api, GOAL), evidence)
                evidence = snapshot.evidence
                for name in [name for name, test in left.items() if snapshot.service and test(judge(GOAL, snapshot))]:
                    if save:
                        (FOLDER / f"{name}.json").write_text(as_text(dataclasses.asdict(snapshot)))
                    del left[name]
                await asyncio.sleep(0.3)

    asyncio.run(watch(dict(wanted)))
    return time.monotonic()
