"""Checks that need the cluster. They only read, so a preview runs them too."""

from collections.abc import Iterator
from contextlib import contextmanager

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.kube.api import Api, ApiError
from rayserve_infra.kube.crds import crds_exist
from rayserve_infra.manifests.ownership import OWNER_LABEL
from rayserve_infra.spec.model import Json

_DEPLOYMENTS = "/apis/apps/v1/deployments"
_BY_NAME = ("app.kubernetes.io/name", "kuberay-operator")
_BY_COMPONENT = ("app.kubernetes.io/component", "kuberay-operator")


def _owner(item: Json) -> str | None:
    owner: str | None = item["metadata"].get("labels", {}).get(OWNER_LABEL)
    return owner


def _target(item: Json) -> str:
    """The Deployment or the namespace, as kubectl names it."""
    name, namespace = item["metadata"]["name"], item["metadata"].get("namespace")
    return f"--namespace={namespace} deployment/{name}" if namespace else f"namespace/{name}"


def _maker(item: Json) -> str:
    return f"the stack {_owner(item)}" if _owner(item) else "someone else"


def _if_renamed(item: Json, owner: str) -> str:
    command = f"kubectl label --overwrite {_target(item)} {OWNER_LABEL}={owner}"
    return f". If that is this stack's former name, run: {command}" if _owner(item) else ""


@contextmanager
def _unless_forbidden() -> Iterator[None]:
    """A team that only deploys services may have no rights outside its namespace."""
    try:
        yield
    except ApiError as error:
        if error.status != 403:
            raise


async def operator_deployments(api: Api) -> list[Json]:
    """The chart labels its Deployment by name, and KubeRay's plain manifests label theirs by component."""
    found = await api.labelled(_DEPLOYMENTS, *_BY_NAME)
    return found + [item for item in await api.labelled(_DEPLOYMENTS, *_BY_COMPONENT) if item not in found]


async def _operators(api: Api) -> list[Json]:
    # A chart under another name still labels its pods by component.
    found = await operator_deployments(api) or await api.labelled("/api/v1/pods", *_BY_COMPONENT)
    return [item for item in found if "deletionTimestamp" not in item["metadata"]]


async def refuse_second_operator(api: Api, owner: str) -> None:
    for operator in await _operators(api):
        if _owner(operator) != owner:
            where = "{namespace}/{name}".format(**operator["metadata"])
            message = f"this cluster already has KubeRay ({where}), installed by {_maker(operator)}"
            help = f"set the operator's `install` to false to use that one{_if_renamed(operator, owner)}"
            raise Refusal(Finding("second-operator", (), message, help))


async def require_operator(api: Api, owner: str) -> Finding | None:
    if not await crds_exist(api):
        message = "the operator's `install` is false, but this cluster has no KubeRay"
        raise Refusal(Finding("no-operator", (), message, "remove `install`, or deploy the stack that installs it"))
    with _unless_forbidden():
        operators = await _operators(api)
        if ours := [operator for operator in operators if _owner(operator) == owner]:
            message = "this stack installed the cluster's KubeRay, and would now remove it from under its services"
            help = f"remove `install`; or, if you mean that, first run: kubectl label {_target(ours[0])} {OWNER_LABEL}-"
            raise Refusal(Finding("operator-owned", (), message, help))
        if not operators:
            message = "this cluster has KubeRay's CRDs, but no operator can be seen in it"
            return Finding("no-operator", (), message, "unless your cloud runs it for you, remove `install`", "warning")
    return None


async def refuse_foreign_namespace(api: Api, name: str, owner: str, setting: str) -> None:
    """Taking a namespace over would let `destroy` delete what others keep in it."""
    namespace = await api.get(f"/api/v1/namespaces/{name}")
    if namespace is not None and _owner(namespace) != owner:
        help = f"set `{setting}` to false to use it as it is{_if_renamed(namespace, owner)}"
        raise Refusal(Finding("namespace-taken", (), f"the namespace {name} was made by {_maker(namespace)}", help))


async def require_foreign_namespace(api: Api, name: str, owner: str, setting: str) -> None:
    with _unless_forbidden():
        namespace = await api.get(f"/api/v1/namespaces/{name}")
        if namespace is None:
            help = f"run `kubectl create namespace {name}`, or remove `{setting}`"
            raise Refusal(Finding("no-namespace", (), f"there is no namespace {name}", help))
        if _owner(namespace) == owner:
            message = f"this stack made the namespace {name}, and would now delete it with all that it holds"
            help = (
                f"remove `{setting}`; or, to keep the namespace outside the stack, drop it with `pulumi state delete`"
                f" and run: kubectl label {_target(namespace)} {OWNER_LABEL}-"
            )
            raise Refusal(Finding("namespace-owned", (), message, help))
