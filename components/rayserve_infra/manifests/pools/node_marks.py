"""The edit that puts a pool's labels and taints on a node, or takes just those off again.

What we added is written on the node itself, so a mark that was there before us stays, even if a run was cut short.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rayserve_infra.findings import Finding, Refusal

RECORD_ANNOTATION = "rayserve-infra/pool-marks"
Node = Mapping[str, Any]


@dataclass(frozen=True)
class Marks:
    holder: str
    """The resource's id. Pulumi deletes a moved resource after creating its successor, whose marks must stay."""
    owner: str
    pool: str
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: Sequence[Mapping[str, str]] = ()


def marking(node: Node, marks: Marks, former_owner: str | None = None) -> dict[str, Any] | None:
    """A merge patch, or None if the node is already right. A node may pass between the pools of one stack."""
    record = _record(node)
    if record and record["owner"] not in (marks.owner, former_owner):
        message = f"node {node['metadata']['name']} is in the pool `{record['pool']}` of {record['owner']}"
        help = "pick other nodes, or share that pool through the reference in its stack's `pools` output"
        raise Refusal(Finding("node-taken", (), message, help))
    labels, taints = _without_ours(node)
    added: dict[str, Any] = {"holder": marks.holder, "owner": marks.owner, "pool": marks.pool}
    added |= {"labels": [], "taints": []}
    for key, value in sorted(marks.labels.items()):
        if key not in labels:
            labels[key] = value
            added["labels"].append(key)
        elif labels[key] != value:
            raise _clash(node, f"label {key}", labels[key], value)
    for taint in marks.taints:
        present = next((other for other in taints if _slot(other) == _slot(taint)), None)
        if present is None:
            taints.append({key: value for key, value in taint.items() if value})
            added["taints"].append(_slot(taint))
        elif present.get("value", "") != taint["value"]:
            raise _clash(node, f"taint {_slot(taint)}", present.get("value", ""), taint["value"])
    return _patch(node, labels, taints, json.dumps(added))


def unmarking(node: Node, holder: str) -> dict[str, Any] | None:
    return _patch(node, *_without_ours(node), None) if _record(node).get("holder") == holder else None


def _slot(taint: Mapping[str, str]) -> str:
    """A node holds one taint for each key and effect."""
    return f"{taint['key']}:{taint['effect']}"


def _record(node: Node) -> dict[str, Any]:
    record: dict[str, Any] = json.loads(node["metadata"].get("annotations", {}).get(RECORD_ANNOTATION, "{}"))
    return record


def _without_ours(node: Node) -> tuple[dict[str, str], list[dict[str, str]]]:
    record = _record(node)
    labels = {k: v for k, v in node["metadata"].get("labels", {}).items() if k not in record.get("labels", ())}
    return labels, [taint for taint in node["spec"].get("taints", []) if _slot(taint) not in record.get("taints", ())]


def _patch(
    node: Node, labels: dict[str, str], taints: list[dict[str, str]], record: str | None
) -> dict[str, Any] | None:
    metadata = node["metadata"]
    before = metadata.get("labels", {})
    changed = {key: labels.get(key) for key in before.keys() | labels.keys() if before.get(key) != labels.get(key)}
    same_taints = sorted(taints, key=_slot) == sorted(node["spec"].get("taints", []), key=_slot)
    if not changed and same_taints and metadata.get("annotations", {}).get(RECORD_ANNOTATION) == record:
        return None
    # Taints are one list, written whole. The version makes the write fail if anyone changed the node since.
    edits = {
        "resourceVersion": metadata["resourceVersion"],
        "labels": changed,
        "annotations": {RECORD_ANNOTATION: record},
    }
    return {"metadata": edits, "spec": {"taints": taints}}


def _clash(node: Node, what: str, present: str, wanted: str) -> Refusal:
    message = f"node {node['metadata']['name']} has someone else's {what} with the value {present!r}, not {wanted!r}"
    return Refusal(Finding("node-mark-clash", (), message, f"give the pool the value {present!r}, or clear the node's"))
