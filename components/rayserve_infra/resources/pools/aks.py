"""An agent pool of Azure Kubernetes Service."""

from typing import Any, Required, Unpack

import pulumi

from rayserve_infra.resources.pools.node_pool import NodePool, NodePoolSettings
from rayserve_infra.resources.pools.sdk import text_input, with_args
from rayserve_infra.spec.model import Text
from rayserve_infra.spec.pools import AksPoolSpec


class AksSettings(NodePoolSettings, total=False):
    cluster_name: Required[Text]
    resource_group: Required[Text]


class AksPool(NodePool[AksPoolSpec]):
    """A user agent pool. It needs `pulumi-azure-native`.

    t4 = AksPool("t4", cluster=cluster, cluster_name="ml", resource_group="ml", machine_type="Standard_NC8as_T4_v3",
                 max_nodes=4)
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: pulumi.ProviderResource | None = None,
        opts: pulumi.ResourceOptions | None = None,
        **settings: Unpack[AksSettings],
    ) -> None:
        super().__init__("AksPool", AksPoolSpec, name, cluster, opts, settings)

    def _create(self, spec: AksPoolSpec, labels: dict[str, Any]) -> list[pulumi.Resource]:
        from pulumi_azure_native.containerservice.agent_pool import AgentPool

        count, autoscaled = self._node_count("count")
        has_room = spec.max_nodes > 0
        pool = with_args(AgentPool, "provider_args", spec.provider_args)(
            spec.resource_name,
            resource_group_name=text_input(spec.resource_group),
            resource_name_=text_input(spec.cluster_name),
            # Twelve letters and digits at most.
            agent_pool_name=spec.name.replace("-", "")[:6] + spec.resource_name[-6:],
            mode="User",
            type="VirtualMachineScaleSets",
            os_type="Linux",
            vm_size=spec.machine_type,
            os_disk_size_gb=spec.disk_gb,
            availability_zones=sorted(set(spec.zones)) or None,
            count=count,
            enable_auto_scaling=has_room,
            min_count=spec.min_nodes if has_room else None,
            max_count=spec.max_nodes if has_room else None,
            node_labels=labels,
            node_taints=[f"{taint.key}={taint.value}:{taint.effect}" for taint in spec.node_taints],
            scale_set_priority="Spot" if spec.spot else None,
            scale_set_eviction_policy="Delete" if spec.spot else None,
            # Up to the price of an ordinary node.
            spot_max_price=-1 if spec.spot else None,
            gpu_profile={"driver": "Install"} if spec.has_nvidia_gpus else None,
            gpu_instance_profile=spec.mig_profile and f"MIG{spec.mig_profile[:2]}",
            tags=_node_template(spec) or None,
            opts=self._in_cloud().merge(autoscaled),
        )
        return [pool]


def _node_template(spec: AksPoolSpec) -> dict[str, str]:
    """To grow a pool from zero, the autoscaler counts whole cards unless a tag says more."""
    machine = spec.describe().machine
    if not (machine and (spec.time_slices or spec.mig_profile)):
        return {}
    resource = machine.gpu_resource.replace("/", "_")
    return {f"k8s.io_cluster-autoscaler_node-template_resources_{resource}": str(machine.gpus)}
