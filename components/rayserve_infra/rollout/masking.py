"""Keeping secrets out of the logs and tracebacks that we quote."""

import base64
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from rayserve_infra.kube.api import Api, ApiError
from rayserve_infra.rollout.obstacles import Fault
from rayserve_infra.rollout.snapshot import Goal, Snapshot
from rayserve_infra.spec.deferred import leaves

_SHORTEST_SECRET = 4  # Masking a lone brace or digit would garble the evidence.
_IN_ADDRESSES = r"(?<=://)[^/\s@]+(?=@)|(?:(?<=[Ss]ignature=)|(?<=[?&]sig=)|(?<=[Tt]oken=))[^&\s'\"]+"


def masked(text: str, secrets: Iterable[str]) -> str:
    # Line by line, and as `repr` spells them: a traceback seldom quotes a secret whole and as it is.
    lines = {line.strip() for secret in secrets for part in _parts(secret) for line in part.splitlines()}
    forms = {form for line in lines for form in (line, repr(line)[1:-1], repr(line.encode())[2:-1])}
    for form in sorted((form for form in forms if len(form) >= _SHORTEST_SECRET), key=len, reverse=True):
        text = text.replace(form, "[secret]")
    return re.sub(_IN_ADDRESSES, "[secret]", text)


def masked_fault(fault: Fault, secrets: Sequence[str]) -> Fault:
    return replace(fault, cause=masked(fault.cause, secrets), evidence=masked(fault.evidence, secrets))


def _parts(secret: str) -> list[str]:
    """A key file is JSON, and an error may quote one field of it."""
    try:
        fields = [value for _, value in leaves(json.loads(secret)) if isinstance(value, str)]
    except ValueError:
        fields = []
    return [secret, *(field for field in fields if len(field) >= 2 * _SHORTEST_SECRET)]


async def pod_secrets(api: Api, goal: Goal, snapshot: Snapshot) -> list[str]:
    """The values of the Secrets that the service's pods use, as far as the caller may read them."""
    names = {
        value
        for at, value in leaves(
            [snapshot.service.get("spec"), *(item["spec"] for item in (*snapshot.clusters, *snapshot.pods))]
        )
        if at[-1:] == ("secretName",)
        or at[-2:] in (("secretKeyRef", "name"), ("secretRef", "name"), ("secret", "name"))
    }
    values = []
    for name in sorted(names):
        with suppress(ApiError):
            data = (await api.get(goal.core(f"secrets/{name}")) or {}).get("data", {})
            values += [base64.b64decode(value).decode(errors="replace") for value in data.values()]
    return values
