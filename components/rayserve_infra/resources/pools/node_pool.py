"""What the components of all pools that we create share."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Generic, Required, TypedDict, TypeVar

import pulumi
import pulumi_kubernetes as k8s

from rayserve_infra.checks.pools import check_pool
from rayserve_infra.manifests.pools.device_plugin import plugin_label
from rayserve_infra.resources.component import ClusterComponent, is_in_a_stack, this_stack
from rayserve_infra.resources.pools.device_plugin import shared_device_plugin
from rayserve_infra.resources.pools.pool import Pool
from rayserve_infra.resources.pools.record import Record
from rayserve_infra.resources.pools.sdk import missing_sdk_is_refused
from rayserve_infra.resources.pools.vacancy import Vacancy, VacancyProvider
from rayserve_infra.resources.reporting import refusals_end_the_run, warn
from rayserve_infra.spec.parsing import parse
from rayserve_infra.spec.pools import Machine, Taint
from rayserve_infra.spec.pools.node_pool import NodePoolSpec

Spec = TypeVar("Spec", bound=NodePoolSpec)
# As the APIs of GKE and EKS spell them.
TAINT_EFFECTS = {"NoSchedule": "NO_SCHEDULE", "PreferNoSchedule": "PREFER_NO_SCHEDULE", "NoExecute": "NO_EXECUTE"}


class CloudPoolSettings(TypedDict, total=False):
    machine: Machine | None
    spot: bool
    zones: Sequence[str]
    time_slices: int | None
    mig_profile: str | None
    taints: Sequence[Taint] | None
    runtime_class: str | None


class NodePoolSettings(CloudPoolSettings, total=False):
    machine_type: Required[str]
    min_nodes: int
    max_nodes: Required[int]
    disk_gb: int
    labels: Mapping[str, str]
    device_plugin: bool | None
    rotation: int
    provider_args: Mapping[str, Any]


class NodePool(ClusterComponent, Pool, Generic[Spec]):
    """Its children are named after the settings that are fixed in a node. An edit to one of those therefore makes new
    children, whose label moves the workers, and Pulumi deletes the old ones at the end of the run.
    """

    def __init__(
        self,
        kind: str,
        model: type[Spec],
        name: str,
        cluster: pulumi.ProviderResource | None,
        opts: pulumi.ResourceOptions | None,
        settings: Mapping[str, object],
    ) -> None:
        with refusals_end_the_run(name):
            spec = self.spec = parse(model, {**settings, "name": name})
        super().__init__(kind, name, cluster, opts)
        if not is_in_a_stack(opts):
            warn((finding.under(name) for finding in check_pool(spec)), self)
        record = self._record = Record(spec, this_stack())
        self._compared = self._access.call(record.compare, about=name)

        with refusals_end_the_run(name), missing_sdk_is_refused():
            made = self._create(spec, spec.node_labels | plugin_label(spec.plugin, this_stack()))
        noted = self._child(depends_on=list(made))
        made.append(k8s.core.v1.ConfigMap(spec.resource_name, metadata=record.metadata, opts=noted))
        made += [shared_device_plugin(spec.plugin, self._access, opts)] if spec.plugin else []
        Vacancy(
            VacancyProvider(),
            spec.resource_name,
            {"kubeconfig": self._access.kubeconfig, "context": self._access.context, "selector": spec.node_selector},
            self._child(provider=None, depends_on=made, additional_secret_outputs=["kubeconfig"]),
        )
        self._publish(spec.describe())

    def _create(self, spec: Spec, labels: dict[str, Any]) -> list[pulumi.Resource]:
        """Registers the cloud's resources. `labels` are those for the nodes."""
        raise NotImplementedError

    def _in_cloud(self, **options: Any) -> pulumi.ResourceOptions:
        """The cloud's provider comes from the component's own options, or is the default one."""
        return self._child(once=self._compared, provider=None, **options)

    def _node_count(self, path: str) -> tuple[pulumi.Output[int], pulumi.ResourceOptions]:
        """For a cloud that wants a count beside the bounds: the count, and the options that leave it to the autoscaler.

        An ignored count is still sent along with an edit, as the state last saw it. That could shrink a busy pool,
        or lie outside new bounds. So for that one run it is not ignored, and is the number of nodes that there are.
        """
        record = self._record

        def heed_count(args: pulumi.ResourceTransformArgs) -> pulumi.ResourceTransformResult | None:
            if record.nodes_now is None:
                return None
            args.opts.ignore_changes = [ignored for ignored in args.opts.ignore_changes or [] if ignored != path]
            return pulumi.ResourceTransformResult(args.props, args.opts)

        count = self._compared.apply(lambda _: record.node_count)
        if record.pool.min_nodes == record.pool.max_nodes:
            return count, pulumi.ResourceOptions()
        _start_transform_server()
        return count, pulumi.ResourceOptions(ignore_changes=[path], transforms=[heed_count])


def _start_transform_server() -> None:
    """Pulumi would start it once the cluster has answered. A refusal at that moment crashes Python, and is lost."""
    # No public call does this, so an SDK that renames these keeps its own timing.
    with suppress(ImportError):
        from pulumi.runtime.settings import SETTINGS, _get_callbacks
        from pulumi.runtime.sync_await import _sync_await

        # It is kept per task, and each resource's task inherits ours.
        SETTINGS.callbacks = _sync_await(_get_callbacks())
