"""A node pool of Google Kubernetes Engine."""

import math
import re
from typing import TYPE_CHECKING, Any, Literal, Required, Unpack

import pulumi

from rayserve_infra.resources.pools.node_pool import TAINT_EFFECTS, NodePool, NodePoolSettings
from rayserve_infra.resources.pools.sdk import text_input, with_args
from rayserve_infra.spec.model import Text
from rayserve_infra.spec.pools import GkePoolSpec
from rayserve_infra.spec.pools.base import GPU_TAINT, POOL_ID_LABEL

if TYPE_CHECKING:
    import pulumi_gcp.container as container


class GkeSettings(NodePoolSettings, total=False):
    cluster_name: Required[Text]
    location: Required[Text]
    project: Text | None
    gpu_type: str | None
    gpu_driver: Literal["default", "latest"]
    node_identity: Text | None
    workload_identity: bool | None


class GkePool(NodePool[GkePoolSpec]):
    """A node pool in a GKE Standard cluster. It needs `pulumi-gcp`.

    l4 = GkePool("l4", cluster=cluster, cluster_name="ml", location="us-east4", machine_type="g2-standard-8",
                 max_nodes=4)
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: pulumi.ProviderResource | None = None,
        opts: pulumi.ResourceOptions | None = None,
        **settings: Unpack[GkeSettings],
    ) -> None:
        super().__init__("GkePool", GkePoolSpec, name, cluster, opts, settings)

    def _create(self, spec: GkePoolSpec, labels: dict[str, Any]) -> list[pulumi.Resource]:
        import pulumi_gcp.container as container

        autoscaling: container.NodePoolAutoscalingArgsDict = {
            "total_min_node_count": spec.min_nodes,
            "total_max_node_count": spec.max_nodes,
            "location_policy": "ANY" if spec.spot else "BALANCED",
        }
        pool = with_args(container.NodePool, "provider_args", spec.provider_args)(
            spec.resource_name,
            cluster=text_input(spec.cluster_name),
            location=text_input(spec.location),
            project=text_input(spec.project),
            node_locations=sorted(set(spec.zones)) or None,
            autoscaling=autoscaling if spec.max_nodes else None,
            node_count=None if spec.max_nodes else 0,
            initial_node_count=_first_nodes_per_zone(spec),
            node_config=_node_config(spec, labels),
            opts=self._in_cloud(
                # A resize changes the first count, and a change to that replaces the pool.
                ignore_changes=["initialNodeCount"],
                replace_on_changes=[f'nodeConfig.labels["{POOL_ID_LABEL}"]'],
            ),
        )
        return [pool]


def _first_nodes_per_zone(spec: GkePoolSpec) -> int | None:
    """GKE's autoscaler adds nodes for pending pods, and not to reach the minimum."""
    zones = len(set(spec.zones))
    return (zones and min(math.ceil(spec.min_nodes / zones), spec.max_nodes // zones)) or None


def _node_config(spec: GkePoolSpec, labels: dict[str, Any]) -> "container.NodePoolNodeConfigArgsDict":
    config: container.NodePoolNodeConfigArgsDict = {
        "machine_type": spec.machine_type,
        "spot": spec.spot,
        "disk_size_gb": spec.disk_gb,
        "labels": labels,
        "taints": [
            {"key": taint.key, "value": taint.value, "effect": TAINT_EFFECTS[taint.effect]}
            for taint in spec.node_taints
            # GKE adds its GPU taint only while the cluster has another pool, and its others always.
            if taint == GPU_TAINT or taint not in spec.imposed_taints
        ],
    }
    if re.match(r"a3-ultra|a4|g4-", spec.machine_type):
        config["disk_type"] = "hyperdisk-balanced"
    if spec.node_identity is not None:
        config["service_account"] = text_input(spec.node_identity)
    if spec.node_identity not in (None, "default"):
        # The account's roles are the limit. The default account may be an editor, so it keeps the narrow scopes.
        config["oauth_scopes"] = ["https://www.googleapis.com/auth/cloud-platform"]
    if spec.workload_identity is not None:
        config["workload_metadata_config"] = {"mode": "GKE_METADATA" if spec.workload_identity else "GCE_METADATA"}
    if spec.accelerator and spec.hardware:
        cards: container.NodePoolNodeConfigGuestAcceleratorArgsDict = {
            "type": spec.accelerator,
            "count": spec.hardware.gpus,
            "gpu_driver_installation_config": {"gpu_driver_version": spec.gpu_driver.upper()},
        }
        if spec.mig_profile:
            cards["gpu_partition_size"] = spec.mig_profile
        if spec.time_slices:
            cards["gpu_sharing_config"] = {
                "gpu_sharing_strategy": "TIME_SHARING",
                "max_shared_clients_per_gpu": spec.time_slices,
            }
        config["guest_accelerators"] = [cards]
    return config
