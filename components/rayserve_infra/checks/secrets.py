"""Secrets that would stand where others can read them."""

import re
from collections.abc import Iterator
from typing import Any

from rayserve_infra.findings import Finding, Location
from rayserve_infra.manifests.serve_config import CodeByFolder, serve_config
from rayserve_infra.spec.deferred import Pending, leaves
from rayserve_infra.spec.parsing import config_set_command
from rayserve_infra.spec.service import ServiceSpec
from rayserve_infra.spec.stack import StackSpec

_SECRET_NAME = r"(.*_)?(TOKEN|SECRET|PASS(WORD|WD)?|(API|ACCESS|SECRET|PRIVATE|MASTER)_?KEY|CONNECTION_STRING)"
_NO_SECRET = r"|[01]|true|false|none|[$</].*"
_SECRET_VALUE = (
    r"\bhf_[A-Za-z0-9]{30}|\bsk-[\w-]{20}|\bgh[pousr]_\w{30}|\bglpat-|-----BEGIN [A-Z ]*PRIVATE KEY"
    r"|://[^/\s:@]*:[^/\s@$]+@|(?i:([?&]|--|\b\w+_)(x-amz-|x-goog-)?(sig|signature|token|password|api[_-]?key)=)[^\s$&]"
)


def looks_secret(name: object, value: object) -> bool:
    if not isinstance(value, str):
        return False
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", str(name)).upper()
    # A tokenizer's special tokens are no credentials.
    is_named = re.fullmatch(_SECRET_NAME, words) and not re.search("(EOS|BOS|PAD|UNK|SEP|MASK|CLS|STOP)_TOKEN", words)
    return bool((is_named and not re.fullmatch(_NO_SECRET, value.lower())) or re.search(_SECRET_VALUE, value[:10_000]))


def exposed_values(service: ServiceSpec, code: CodeByFolder) -> list[tuple[Location, Any]]:
    """Anyone who may read the RayService sees its Serve config and its patches, and KubeRay logs the config."""
    return [
        *leaves(serve_config(service, code)),
        *leaves(dict(service.patch), ("patch",)),
        *(leaf for at, group in service.groups() for leaf in leaves(dict(group.pod_patch), (*at, "pod_patch"))),
    ]


def exposed_secret(at: Location) -> Finding:
    message = "is a secret, and would stand in the RayService in plain text"
    return Finding("exposed-secret", at, message, "move it to the service's `env`, and read it from the environment")


def check_stored_secrets(service: ServiceSpec, code: CodeByFolder) -> list[Finding]:
    """Those of a stack file. Whether an Output is secret is known only later."""
    return [
        exposed_secret(at) for at, value in exposed_values(service, code) if isinstance(value, Pending) and value.secret
    ]


def check_plain_tokens(stack: StackSpec) -> Iterator[Finding]:
    """For a stack file."""
    for name, service in stack.services.items():
        if isinstance(service.auth.token, str):
            at = ("services", name, "auth", "token")
            yield Finding("plain-secret", at, "is in plain text", f"run: {config_set_command(at, '--secret ')}")
