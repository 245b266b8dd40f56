"""Checks that need the cluster. They only read, so a preview runs them too."""

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.kube.api import Api, Json
from rayserve_infra.kube.crds import crds_exist
from rayserve_infra.manifests.ownership import OWNER_LABEL

_DEPLOYMENTS = "/apis/apps/v1/deployments"
_BY_NAME = "app.kubernetes.io/name=kuberay-operator"
_BY_COMPONENT = "app.kubernetes.io/component=kuberay-operator"


def _owner(item: Json) -> str | None:
    owner: str | None = item["metadata"].get("labels", {}).get(OWNER_LABEL)
    return owner


def _if_renamed(item: Json, target: str, owner: str) -> str:
    command = f"kubectl label --overwrite {target} {OWNER_LABEL}={owner}"
    return f". If that is this stack's former name, run: {command}" if _owner(item) else ""


async def _operators(api: Api) -> list[Json]:
    """The chart labels its Deployment by name, and KubeRay's plain manifests label theirs by component."""
    found = await api.items(_DEPLOYMENTS, labelSelector=_BY_NAME)
    found += await api.items(_DEPLOYMENTS, labelSelector=_BY_COMPONENT)
    # A chart under another name still labels its pods by component.
    found = found or await api.items("/api/v1/pods", labelSelector=_BY_COMPONENT)
    return [item for item in found if "deletionTimestamp" not in item["metadata"]]


async def refuse_second_operator(api: Api, owner: str) -> None:
    for deployment in await _operators(api):
        if _owner(deployment) != owner:
            namespace, name = deployment["metadata"]["namespace"], deployment["metadata"]["name"]
            installer = f"the stack {_owner(deployment)}" if _owner(deployment) else "someone else"
            message = f"this cluster already has KubeRay ({namespace}/{name}), installed by {installer}"
            help = "set the operator's `install` to false to use that one"
            help += _if_renamed(deployment, f"--namespace={namespace} deployment/{name}", owner)
            raise Refusal(Finding("second-operator", (), message, help))


async def require_operator(api: Api) -> None:
    if not await crds_exist(api):
        message = "the operator's `install` is false, but this cluster has no KubeRay"
        raise Refusal(Finding("no-operator", (), message, "remove `install`, or deploy the stack that installs it"))


async def refuse_foreign_namespace(api: Api, name: str, owner: str, setting: str) -> None:
    """Taking a namespace over would let `destroy` delete what others keep in it."""
    namespace = await api.get(f"/api/v1/namespaces/{name}")
    if namespace is not None and _owner(namespace) != owner:
        maker = f"the stack {_owner(namespace)}" if _owner(namespace) else "someone else"
        help = f"set `{setting}` to false to use it as it is{_if_renamed(namespace, f'namespace/{name}', owner)}"
        raise Refusal(Finding("namespace-taken", (), f"the namespace {name} was made by {maker}", help))


async def require_foreign_namespace(api: Api, name: str, owner: str, setting: str) -> None:
    namespace = await api.get(f"/api/v1/namespaces/{name}")
    if namespace is None:
        help = f"run `kubectl create namespace {name}`, or remove `{setting}`"
        raise Refusal(Finding("no-namespace", (), f"there is no namespace {name}", help))
    if _owner(namespace) == owner:
        message = f"this stack made the namespace {name}, and would now delete it with all that it holds"
        help = (
            f"remove `{setting}`; or, to keep the namespace outside the stack, drop it with `pulumi state delete`"
            f" and run: kubectl label namespace/{name} {OWNER_LABEL}-"
        )
        raise Refusal(Finding("namespace-owned", (), message, help))
