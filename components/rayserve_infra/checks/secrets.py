"""Secrets that would stand where others can read them."""

import re
from collections.abc import Iterator
from typing import Any

from rayserve_infra.findings import Finding, Location
from rayserve_infra.manifests.serve.config import CodeByFolder, serve_config
from rayserve_infra.spec.deferred import Pending, leaves
from rayserve_infra.spec.model import Model
from rayserve_infra.spec.parsing import config_set_command
from rayserve_infra.spec.service import ServiceSpec
from rayserve_infra.spec.stack import StackSpec

_IN_THE_OPEN = ("model_files", "fault_tolerance", "service_account", "expose")
_SECRET_NAME = (
    r"((.*_)?(TOKEN|PASS|PWD|AUTH|AUTHORIZATION|CREDENTIALS?|CONNECTION_STRING)|.*_SECRET|.*PASS(WOR|W)D|SECRET"
    r"|.*(API|ACCESS|SECRET|PRIVATE|MASTER)_?KEYS?)(_\d+)?"
)
_NOT_A_CREDENTIAL = r"(MAX|MIN|NUM|USE)_.*|(.*_)?(EOS|BOS|PAD|UNK|SEP|MASK|CLS|STOP|IMAGE)_TOKEN"
# A switch, a count, a reference, a path, a mark to fill in, or a tokenizer's token.
_PLAIN_VALUE = (
    r"|(?i:true|false|none|yes|no|on|off)|\d{1,3}|\$([A-Z_][A-Z0-9_]*|[{(].*[})])|(/[a-z0-9_.-]+)+/?|<.*>|\[.*\]"
)
_RANDOM_VALUE = r"(?=.*\d)(?=.*[A-Za-z])[\w+/=-]{16,}"
_SECRET_VALUE = (
    r"\bhf_[A-Za-z0-9]{30}|\bsk-[\w-]{20}|\bgh[pousr]_\w{30}|\bglpat-|-----BEGIN [A-Z ]*PRIVATE KEY|\bBearer [\w.-]{8}"
    r"|://[^/\s:@]*:[^/\s@$]+@|https?://\w{16,}@|\s(-u|--user) ?\w+:[^\s$]"
    r"|(?i:([?&](x-amz-|x-goog-)?(sig|signature)|(?<!max_)(?<!eos_)(token|password|api[_-]?key))=[\"']?[^\s$&\"']"
    r"|--[\w-]*(token|password|api-key) +[^\s$-])"
)


def looks_secret(name: object, value: object) -> bool:
    if not isinstance(value, str):
        return False
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", str(name)[:200]).upper().lstrip("_")
    is_named = re.fullmatch(_SECRET_NAME, words) and not re.fullmatch(_NOT_A_CREDENTIAL, words)
    is_key = re.fullmatch(r".+_KEYS?", words) and re.fullmatch(_RANDOM_VALUE, value[:200])
    is_plain = re.fullmatch(_PLAIN_VALUE, value[:200], re.DOTALL)
    return bool(((is_named or is_key) and not is_plain) or re.search(_SECRET_VALUE, value[:10_000]))


def exposed_values(service: ServiceSpec, code: CodeByFolder) -> list[tuple[Location, Any]]:
    """Anyone who may read the RayService sees its Serve config and its patches, and KubeRay logs the config."""
    return [
        *leaves(serve_config(service, code)),
        *leaves(dict(service.patch), ("patch",)),
        *(leaf for key in _IN_THE_OPEN for leaf in _given(getattr(service, key), (key,))),
        *(leaf for at, group in service.groups() for leaf in leaves(dict(group.pod_patch), (*at, "pod_patch"))),
    ]


def _given(value: object, at: Location) -> Iterator[tuple[Location, Any]]:
    for where, leaf in leaves(list(value) if isinstance(value, tuple) else value, at):
        if isinstance(leaf, Model):
            yield from _given({key: item for key, item in leaf.given().items() if key != "password"}, where)
        else:
            yield where, leaf


_INSTEAD = {
    False: "move it to the service's `env`, and read it from the environment",
    True: "refer to a Secret here, as with `valueFrom.secretKeyRef`, or move it to the service's `env`",
}


def exposed_secret(at: Location) -> Finding:
    message = "is a secret, and would stand in the RayService in plain text"
    if at[0] in _IN_THE_OPEN:
        return Finding(
            "exposed-secret",
            at,
            "is a secret, and would stand in the cluster in plain text",
            "give a plain value, and keep the credential in a Secret",
        )
    return Finding("exposed-secret", at, message, _INSTEAD[at[:1] == ("patch",) or "pod_patch" in at])


def check_stored_secrets(service: ServiceSpec, code: CodeByFolder) -> list[Finding]:
    """Those of a stack file. Whether an Output is secret is known only later."""
    return [
        exposed_secret(at) for at, value in exposed_values(service, code) if isinstance(value, Pending) and value.secret
    ]


def check_plain_tokens(stack: StackSpec) -> Iterator[Finding]:
    """For a stack file."""
    for name, service in stack.services.items():
        password = service.fault_tolerance and service.fault_tolerance.password
        for path, value in ((("auth", "token"), service.auth.token), (("fault_tolerance", "password"), password)):
            if isinstance(value, str):
                at = ("services", name, *path)
                yield Finding("plain-secret", at, "is in plain text", f"run: {config_set_command(at, '--secret ')}")
