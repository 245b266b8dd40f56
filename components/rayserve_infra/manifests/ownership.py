"""The label that says which stack made an object."""

import re

from rayserve_infra.spec.digest import digest

OWNER_LABEL = "rayserve-infra/owner"
FIELD_MANAGER = "pulumi-rayserve-infra"
"""Of a RayService, for server-side apply. Left to itself, Pulumi makes up a new one for each."""


def owner_name(project: str, stack: str) -> str:
    name = f"{project}.{stack}"
    if re.fullmatch(r"[A-Za-z0-9][\w.-]{0,61}[A-Za-z0-9]", name, re.ASCII):
        return name
    return f"{re.sub(r'[^A-Za-z0-9]', '', name)[:50]}{digest(name)}"
