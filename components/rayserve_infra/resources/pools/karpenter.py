"""A NodePool of Karpenter, or of EKS Auto Mode."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import pulumi
import pulumi_kubernetes as k8s

from rayserve_infra.manifests.pools.karpenter import node_class, node_pool
from rayserve_infra.resources.pools.eks import AwsSettings
from rayserve_infra.resources.pools.node_pool import NodePool
from rayserve_infra.spec.model import Text
from rayserve_infra.spec.pools import KarpenterPoolSpec


class KarpenterSettings(AwsSettings, total=False):
    auto_mode: bool
    cluster_name: Text | None
    node_identity: Text | None
    subnet_ids: Sequence[Text]
    security_group_ids: Sequence[Text]
    node_class_args: Mapping[str, Any]


class KarpenterPool(NodePool[KarpenterPoolSpec]):
    """A NodePool and its node class. They are Kubernetes objects, so no cloud SDK is needed.

    l4 = KarpenterPool("l4", cluster=cluster, auto_mode=True, machine_type="g6.2xlarge", max_nodes=4)
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: pulumi.ProviderResource | None = None,
        opts: pulumi.ResourceOptions | None = None,
        **settings: Unpack[KarpenterSettings],
    ) -> None:
        super().__init__("KarpenterPool", KarpenterPoolSpec, name, cluster, opts, settings)

    def _create(self, spec: KarpenterPoolSpec, labels: dict[str, Any]) -> list[pulumi.Resource]:
        made: list[pulumi.Resource] = []
        for manifest in filter(None, [node_class(spec), node_pool(spec, labels)]):
            resource = k8s.apiextensions.CustomResource(
                spec.resource_name,
                api_version=manifest["apiVersion"],
                kind=manifest["kind"],
                metadata=manifest["metadata"],
                spec=manifest["spec"],
                opts=self._child(once=self._compared, depends_on=list(made)),
            )
            made.append(resource)
        return made
