"""Snapshots of the trial service on KubeRay 1.8.0 and Ray 2.61.0. `make faults RECORD=1` renews them."""

import json
import re
from dataclasses import replace
from pathlib import Path

from rayserve_infra.rollout.obstacles import SETTLE_S
from rayserve_infra.rollout.snapshot import Evidence, Goal, Snapshot
from rayserve_infra.rollout.verdict import judge

FOLDER = Path(__file__).parent / "snapshots"
GOAL = Goal("trial", "ray-dev")


def recorded(name):
    parts = json.loads((FOLDER / f"{name}.json").read_text())
    return Snapshot(**parts | {"evidence": Evidence(**parts["evidence"])})


def red(snapshot, goal=GOAL):
    """The rules that would end a wait within seconds."""
    return list(dict.fromkeys(fault.rule for fault in judge(goal, snapshot).faults if fault.patience_s <= SETTLE_S))


def declare(snapshot, pattern, replacement):
    """The moment after an edit to the Serve config: KubeRay has seen it, and Ray still runs the old one."""
    spec = snapshot.spec | {"serveConfigV2": re.sub(pattern, replacement, snapshot.spec["serveConfigV2"])}
    return replace(snapshot, service=snapshot.service | {"spec": spec})


def application(snapshot):
    return snapshot.serve["applications"]["app"]


def model(snapshot):
    return application(snapshot)["deployments"]["Model"]


def worker_of(snapshot):
    return snapshot.pods_of(snapshot.attempt, "gpu")[0]
