"""A namespace that the stack makes, and deletes again."""

import pulumi
import pulumi_kubernetes as k8s

from rayserve_infra.kube.preflight import refuse_foreign_namespace, require_foreign_namespace
from rayserve_infra.manifests.ownership import OWNER_LABEL
from rayserve_infra.resources.cluster import Access
from rayserve_infra.resources.component import this_stack

BUILT_IN_NAMESPACES = ("default", "kube-system", "kube-public")


def owned_namespace(resource_name: str, name: pulumi.Input[str], opts: pulumi.ResourceOptions) -> k8s.core.v1.Namespace:
    return k8s.core.v1.Namespace(
        resource_name, metadata={"name": name, "labels": {OWNER_LABEL: this_stack()}}, opts=opts
    )


def check_namespace(
    access: Access, name: object, create: bool, setting: str, once: pulumi.Output[None]
) -> pulumi.Output[None]:
    """`setting` is the one that gave `create`, for the error."""
    check = refuse_foreign_namespace if create else require_foreign_namespace
    return access.call(check, name, this_stack(), setting, once=once)
