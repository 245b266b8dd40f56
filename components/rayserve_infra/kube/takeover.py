"""Taking over a RayService that something else made."""

from typing import Any

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.kube.api import Api
from rayserve_infra.manifests.ownership import FIELD_MANAGER
from rayserve_infra.spec.model import Json


def is_foreign(service: Json) -> bool:
    return all(entry.get("manager") != FIELD_MANAGER for entry in service["metadata"].get("managedFields", []))


def require_consent(adopt: bool) -> None:
    if not adopt:
        message = "a RayService of this name is already there, and was not made from here"
        raise Refusal(Finding("service-taken", (), message, "set `adopt: true` to take it over, or pick another name"))


async def claim_fields(api: Api, path: str) -> None:
    """Server-side apply removes only the fields that its manager has. Else the old Ray container would stay too."""
    entries = (await api.get(path) or {}).get("metadata", {}).get("managedFields", [])
    claimed: Json = {}
    for entry in entries:
        claimed = _union(claimed, entry.get("fieldsV1", {}).get("f:spec", {}))
    others = [
        entry | {"fieldsV1": {k: v for k, v in entry.get("fieldsV1", {}).items() if k != "f:spec"}} for entry in entries
    ]
    ours = {
        "manager": FIELD_MANAGER,
        "operation": "Apply",
        "apiVersion": "ray.io/v1",
        "fieldsType": "FieldsV1",
        "fieldsV1": {"f:spec": claimed},
    }
    await api.merge(path, {"metadata": {"managedFields": [*others, ours]}})


def _union(first: dict[str, Any], second: dict[str, Any]) -> Json:
    return {key: _union(first.get(key, {}), second.get(key, {})) for key in first | second}
