"""`rayserve-infra settings`: the manual's page of settings, from the models and their fields' docstrings."""

import argparse
import inspect
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from rayserve_infra.cli.schema import field_docs
from rayserve_infra.spec.availability import Availability, FaultTolerance
from rayserve_infra.spec.deferred import Deferred
from rayserve_infra.spec.deployment import DeploymentOptions
from rayserve_infra.spec.groups import Group, Head, PoolLike, SecretKey, WorkerGroup
from rayserve_infra.spec.llm import LlmArgs
from rayserve_infra.spec.model import Model
from rayserve_infra.spec.model_files import ModelFiles
from rayserve_infra.spec.monitoring import Monitoring
from rayserve_infra.spec.network import Expose, HttpRoute, Ingress, LoadBalancer, NetworkPolicy, Peer, _Route
from rayserve_infra.spec.operator import OperatorResources, OperatorSpec
from rayserve_infra.spec.pods import Security, ServiceAccount, Volume
from rayserve_infra.spec.pools.aks import AksPoolSpec
from rayserve_infra.spec.pools.aws import AwsPoolSpec, EksPoolSpec, KarpenterPoolSpec
from rayserve_infra.spec.pools.base import Machine, PoolBase, PoolDescription, Taint
from rayserve_infra.spec.pools.cloud import CloudPoolSpec
from rayserve_infra.spec.pools.existing_nodes import ExistingNodesSpec
from rayserve_infra.spec.pools.gke import AutopilotPoolSpec, GkePoolSpec
from rayserve_infra.spec.pools.node_pool import NodePoolSpec
from rayserve_infra.spec.registry import Registry
from rayserve_infra.spec.runtime import ServeModel
from rayserve_infra.spec.serve import Application, ServeConfig
from rayserve_infra.spec.service import Auth, Checks, ServiceSpec, Wait
from rayserve_infra.spec.stack import StackSpec
from rayserve_infra.spec.trust import CaBundle
from rayserve_infra.spec.values import NEWEST_RAY

# Each model's heading, and the page that tells more. A model that is missing here cannot be printed.
SECTIONS: dict[type[Model], tuple[str, str]] = {
    StackSpec: ("## Stack", ""),
    Registry: ("### Registry", "production.md#images"),
    Checks: ("### Checks", "checks.md"),
    OperatorSpec: ("### Operator", "operator.md"),
    OperatorResources: ("### Operator resources", ""),
    ServiceSpec: ("## Service", "stack-files.md"),
    Group: ("### Group", "pools.md#a-workers-size"),
    Head: ("### Head", ""),
    WorkerGroup: ("### Worker group", ""),
    SecretKey: ("### Secret key", "deploying.md#secrets"),
    ModelFiles: ("### Model files", "model-files.md"),
    CaBundle: ("### CA bundle", "model-files.md#a-companys-certificate-authority"),
    Volume: ("### Volume", "production.md#pods"),
    ServiceAccount: ("### Service account", "production.md#pods"),
    Security: ("### Security", "production.md#pods"),
    Auth: ("### Auth", "deploying.md#the-token"),
    Availability: ("### Availability", "production.md#updates-and-drains"),
    FaultTolerance: ("### Fault tolerance", "production.md#losing-the-head"),
    Expose: ("### Expose", "reaching.md#from-outside"),
    LoadBalancer: ("### Load balancer", ""),
    _Route: ("### Route", ""),
    Ingress: ("### Ingress", ""),
    HttpRoute: ("### HTTP route", ""),
    NetworkPolicy: ("### Network policy", "reaching.md#network-policy"),
    Peer: ("### Peer", ""),
    Monitoring: ("### Monitoring", "reaching.md#metrics-and-alerts"),
    Wait: ("### Wait", "updates.md#what-up-waits-for"),
    PoolBase: ("## Pool", "pools.md"),
    Machine: ("### Machine", ""),
    Taint: ("### Taint", ""),
    ExistingNodesSpec: ("### Existing nodes", "pools.md#existing-nodes"),
    PoolDescription: ("### Reference", "pools.md#someone-elses-pool"),
    CloudPoolSpec: ("### Cloud pool", "cloud-pools.md"),
    AutopilotPoolSpec: ("### Autopilot", "cloud-pools.md#autopilot"),
    NodePoolSpec: ("### Node pool", ""),
    GkePoolSpec: ("### GKE", "cloud-pools.md#gke"),
    AwsPoolSpec: ("### AWS pool", "cloud-pools.md#eks-and-karpenter"),
    EksPoolSpec: ("### EKS", ""),
    KarpenterPoolSpec: ("### Karpenter", ""),
    AksPoolSpec: ("### AKS", "cloud-pools.md#aks"),
}
_WORDS = {str: "text", Path: "text", bool: "boolean", int: "integer", float: "number", Any: "anything"}
_COLUMNS = "| Key | Type | Default | Meaning |\n|---|---|---|---|"
_INTRODUCTION = """\
# Stack settings

Printed by `rayserve-infra settings`. These are the keys of `stacks/Pulumi.STACK.yaml`, where each of the stack's own
starts with `rayserve:`. Python takes [the same settings](python-api.md) as keywords. A quantity is Kubernetes's, as in
`2`, `500m` or `4Gi`. [Stack files](stack-files.md) covers nulls, quoting and patches."""
_SERVE = f"""\
## Serve

These have the names and meanings of [Ray Serve's config](https://docs.ray.io/en/latest/serve/production-guide/config.html),
as of Ray {NEWEST_RAY.major}.{NEWEST_RAY.minor}; those from `args` on are [a language model's](llm.md).
Only what you set is rendered.

| Level | In Python | Keys |
|---|---|---|"""


def run(_: argparse.Namespace) -> int:
    print(_INTRODUCTION, *map(_section, SECTIONS), _serve_section(), sep="\n\n")
    return 0


def _section(model: type[Model]) -> str:
    heading, page = SECTIONS[model]
    base = next((base for base in model.__mro__[1:] if base in SECTIONS), None)
    heirs = [_link(heir) for heir in SECTIONS if model in heir.__bases__]
    is_pool = issubclass(model, PoolBase)
    refused = [key for key in getattr(model, "cannot_honour", ()) if key in model.model_fields]
    facts = [
        f"`kind: {model.model_fields['kind'].default}`." if is_pool and "kind" in model.model_fields else "",
        f"Shared by {', '.join(heirs)}." if heirs else f"In Python, `{model.__name__}`.",
        f"Also takes the keys of {_link(base)}{f', but not {_quoted(refused)}' * bool(refused)}." if base else "",
        "Also takes [Serve's keys](#serve)." if issubclass(model, ServeConfig) else "",
        f"[More]({page})." if page else "",
    ]
    # A pool's or a service's name is the key that it stands under.
    hidden = {"name", "kind"} if is_pool else {"name"} if model is ServiceSpec else set()
    rows = [_row(model, key) for key in inspect.get_annotations(model) if key in model.model_fields.keys() - hidden]
    return "\n\n".join([heading, " ".join(filter(None, facts)), "\n".join([_COLUMNS, *rows])])


def _serve_section() -> str:
    levels: dict[type[Model], str] = {ServeConfig: "A service"}
    waiting: list[type[Model]] = [ServeConfig]
    # A language model's levels come last, so that one which it shares is named by its plain use.
    for last in (LlmArgs, None):
        while model := next((model for model in waiting if model is not last), None):
            waiting.remove(model)
            for key, field in model.model_fields.items():
                new = [inner for inner in _models_in(field.annotation) if inner not in levels]
                levels |= dict.fromkeys(new, f"`{key}`")
                waiting += new
            levels[model] = levels.pop(model)
    ours: dict[str, type[Model]] = {"code": Application, "extra": ServeModel}
    rows = []
    for model, level in levels.items():
        keys = [key for key in model.model_fields if key not in ours]
        listed = "Those of `deployments`" if model is DeploymentOptions else _quoted(keys)
        rows.append(f"| {level} | `{'RayService' if model is ServeConfig else model.__name__}` | {listed} |")
    own_rows = [_row(model, key) for key, model in ours.items()]
    return "\n".join([_SERVE, *rows, "\nTwo keys there are ours:\n", _COLUMNS, *own_rows])


def _models_in(annotation: Any) -> Iterator[type[Model]]:
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, Model):
        yield annotation
    for inner in get_args(annotation):
        yield from _models_in(inner)


def _row(model: type[Model], key: str) -> str:
    field, meaning = model.model_fields[key], " ".join(field_docs(model).get(key, "").split())
    is_switch = any(bool in get_args(getattr(part, "json_schema_input_type", None)) for part in field.metadata)
    return f"| `{key}` | {'boolean or ' * is_switch}{_type(field.annotation)} | {_default(field)} | {meaning} |"


def _type(annotation: Any) -> str:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type(parts[0])
    if origin is Literal:
        return _quoted(parts)
    if origin is Sequence:
        return f"list of {_type(parts[0])}"
    if origin is Mapping:
        return f"mapping to {_type(parts[1])}".removesuffix(" to anything")
    if origin not in (Union, UnionType):
        return _WORDS.get(annotation) or _link(annotation)
    # A stack file can hold neither an Output nor a pool itself.
    choices = [part for part in parts if part not in (NoneType, Deferred, PoolLike)]
    if choices in ([str, float], [str, int]):
        return "quantity"
    if all(isinstance(choice, type) and issubclass(choice, PoolBase) for choice in choices):
        return _link(PoolBase)
    return " or ".join(dict.fromkeys(map(_type, choices)))


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if isinstance(field.default, str):
        return f"`{field.default}`" if field.default else ""
    return f"`{json.dumps(field.default)}`" if isinstance(field.default, int | float) else ""


def _link(model: type[Model]) -> str:
    title = SECTIONS[model][0].lstrip("# ")
    return f"[{title}](#{re.sub(r'[^a-z]+', '-', title.lower())})"


def _quoted(words: Iterable[object]) -> str:
    return ", ".join(f"`{word}`" for word in words)
