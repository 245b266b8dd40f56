"""Snapshots of the trial service on KubeRay 1.8.0 and Ray 2.61.0. `make faults RECORD=1` renews them."""

import json
from pathlib import Path

from rayserve_infra.rollout.snapshot import Evidence, Goal, Snapshot

FOLDER = Path(__file__).parent / "snapshots"
GOAL = Goal("trial", "ray-dev")


def recorded(name):
    parts = json.loads((FOLDER / f"{name}.json").read_text())
    return Snapshot(**parts | {"evidence": Evidence(**parts["evidence"])})
