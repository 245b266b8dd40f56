"""A write to the cluster as plain data, so that code with no network can decide on one."""

from dataclasses import dataclass
from typing import Literal

from rayserve_infra.spec.model import Json


@dataclass(frozen=True)
class Request:
    method: Literal["PUT", "PATCH", "DELETE"]
    path: str
    body: Json
    """For `PATCH`, a JSON merge patch."""
