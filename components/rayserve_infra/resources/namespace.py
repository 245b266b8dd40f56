"""A namespace that the stack makes, and deletes again."""

import pulumi
import pulumi_kubernetes as k8s

from rayserve_infra.kube.preflight import refuse_foreign_namespace
from rayserve_infra.manifests.ownership import OWNER_LABEL
from rayserve_infra.resources.cluster import Access, after
from rayserve_infra.resources.component import this_stack

BUILT_IN_NAMESPACES = ("default", "kube-system", "kube-public")


def owned_namespace(
    resource_name: str, name: pulumi.Input[str], setting: str, access: Access, opts: pulumi.ResourceOptions
) -> k8s.core.v1.Namespace:
    """`setting` is the one that turns this off, for the error when the namespace is someone else's."""
    is_free = access.call(refuse_foreign_namespace, name, this_stack(), setting)
    return k8s.core.v1.Namespace(
        resource_name,
        metadata={"name": name, "labels": {OWNER_LABEL: this_stack()}},
        opts=opts.merge(pulumi.ResourceOptions(depends_on=after(is_free))),
    )
