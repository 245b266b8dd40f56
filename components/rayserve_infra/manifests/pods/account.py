"""The identity of a service's pods, in the cluster and in its cloud."""

from rayserve_infra.manifests.ownership import namespaced
from rayserve_infra.spec.deferred import when_known
from rayserve_infra.spec.digest import digest
from rayserve_infra.spec.groups import Group, WorkerGroup
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.service import ServiceSpec


def service_accounts(service: ServiceSpec) -> list[Json]:
    account = service.service_account
    if account is None or account.name is not None:
        return []
    return [namespaced(service, "v1", "ServiceAccount", service.name, annotations=account.annotations)]


def account_patch(service: ServiceSpec, group: Group) -> Json:
    if (account := service.service_account) is None:
        return {}
    pod: Json = {"serviceAccountName": service.name if account.name is None else account.name}
    if service.scales_workers and isinstance(group, WorkerGroup):
        # KubeRay lets the head's account patch pods, for the autoscaler. No cloud's identity uses this token.
        pod["automountServiceAccountToken"] = False
    metadata: Json = {}
    if account.annotations:
        # A cloud reads them when a pod is made, so an edit needs new pods.
        metadata["annotations"] = {"rayserve-infra/identity": when_known(dict(account.annotations), digest)}
    if "azure.workload.identity/client-id" in account.annotations:
        metadata["labels"] = {"azure.workload.identity/use": "true"}
    return {"metadata": metadata, "spec": pod}
