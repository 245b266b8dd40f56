"""A pool made of nodes that the cluster already has."""

from collections.abc import Mapping, Sequence
from typing import Required, TypedDict, Unpack

import pulumi

from rayserve_infra.manifests.pools.device_plugin import plugin_label
from rayserve_infra.resources.component import ClusterComponent, this_stack
from rayserve_infra.resources.pools.device_plugin import shared_device_plugin
from rayserve_infra.resources.pools.node_marks import NodeMarks, NodeMarksProvider
from rayserve_infra.resources.pools.pool import Pool
from rayserve_infra.resources.reporting import refusals_end_the_run
from rayserve_infra.spec.model import Text
from rayserve_infra.spec.parsing import parse
from rayserve_infra.spec.pools import ExistingNodesSpec, Machine, Taint


class ExistingNodesSettings(TypedDict, total=False):
    nodes: Required[Sequence[Text]]
    machine: Machine | None
    labels: Mapping[str, str]
    taints: Sequence[Taint] | None
    runtime_class: str | None
    device_plugin: bool


class ExistingNodePool(ClusterComponent, Pool):
    """Labels and taints the named nodes, and takes just those marks off again on destroy.

    l4 = ExistingNodePool("l4", cluster=cluster, nodes=["gpu-1", "gpu-2"], machine=Machine(gpus=1))
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: pulumi.ProviderResource | None = None,
        opts: pulumi.ResourceOptions | None = None,
        **settings: Unpack[ExistingNodesSettings],
    ) -> None:
        with refusals_end_the_run(name):
            spec = parse(ExistingNodesSpec, {**settings, "name": name})
        super().__init__("ExistingNodePool", name, cluster, opts)
        plugins = [shared_device_plugin(spec.plugin, self._access, opts)] if spec.plugin else []
        marks = {
            "kubeconfig": self._access.kubeconfig,
            "context": self._access.context,
            "owner": this_stack(),
            "pool": name,
            "nodes": list(spec.nodes),
            "labels": spec.node_labels | plugin_label(spec.plugin, this_stack()),
            "taints": [taint.model_dump() for taint in spec.node_taints],
        }
        options = self._child(provider=None, depends_on=plugins, additional_secret_outputs=["kubeconfig"])
        NodeMarks(NodeMarksProvider(), name, marks, options)
        self._publish(spec.describe())
