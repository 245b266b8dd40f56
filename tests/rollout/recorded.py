"""Snapshots of the dev stack on KubeRay 1.8.0 and Ray 2.61.0, cut down to the parts that are judged."""

import json
from pathlib import Path

from rayserve_infra.rollout.snapshot import Goal, Snapshot


def recorded(name):
    snapshot = Snapshot(**json.loads((Path(__file__).parent / "snapshots" / f"{name}.json").read_text()))
    return Goal("embedder", "ray-dev", snapshot.service["spec"]["serveConfigV2"], "serve", "the-token"), snapshot
