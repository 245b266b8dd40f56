"""The KubeRay operator."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, Unpack
from weakref import WeakSet

import pulumi
import pulumi_kubernetes as k8s

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.kube.api import Api
from rayserve_infra.kube.crds import apply_crds, crds_are_current
from rayserve_infra.kube.preflight import refuse_second_operator, require_operator
from rayserve_infra.manifests.chart import CHART_NAME, ChartSource, chart_source, chart_values
from rayserve_infra.resources.cluster import Access
from rayserve_infra.resources.component import ClusterComponent, this_stack
from rayserve_infra.resources.namespace import BUILT_IN_NAMESPACES, check_namespace, owned_namespace
from rayserve_infra.resources.reporting import refusals_end_the_run
from rayserve_infra.resources.secrets import secret_texts
from rayserve_infra.rollout.operator_start import until_operator_runs
from rayserve_infra.spec.deferred import leaves
from rayserve_infra.spec.model import Json, Text
from rayserve_infra.spec.operator import OperatorResources, OperatorSpec
from rayserve_infra.spec.parsing import parse

_clusters_with_operator: WeakSet[pulumi.ProviderResource] = WeakSet()


class OperatorSettings(TypedDict, total=False):
    install: bool
    version: str
    repository: str
    chart: Path | str | None
    namespace: Text
    create_namespace: bool
    watch_namespaces: Sequence[Text]
    image: Text | None
    resources: OperatorResources
    feature_gates: Mapping[str, bool]
    values: Mapping[str, Any]


def check_operator(access: Access, spec: OperatorSpec) -> pulumi.Output[None]:
    if spec.install not in access.operator_checks:
        check = refuse_second_operator if spec.install else require_operator
        access.operator_checks[spec.install] = access.call(check, this_stack())
    return access.operator_checks[spec.install]


class KubeRay(ClusterComponent):
    """Installs KubeRay and its CRDs. One serves all of a cluster's services.

    kuberay = KubeRay("kuberay", cluster=cluster)
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: pulumi.ProviderResource | None = None,
        opts: pulumi.ResourceOptions | None = None,
        **settings: Unpack[OperatorSettings],
    ) -> None:
        with refusals_end_the_run(name):
            spec = parse(OperatorSpec, settings)
            source = chart_source(spec)
        super().__init__("KubeRay", name, cluster, opts)
        self.spec = spec.model_copy(update={"version": source.version})
        self.checked = check_operator(self._access, spec)
        """Resolves once the cluster is known to suit these settings."""
        self.running = self.checked
        """Resolves once the declared operator runs. A preview does not wait for that."""
        if spec.install:
            self._install(name, source)
        self.register_outputs({"version": source.version})

    def _install(self, name: str, source: ChartSource) -> None:
        spec = self.spec
        with refusals_end_the_run(name):
            if self.cluster in _clusters_with_operator:
                message = "this program already installs KubeRay on this cluster"
                raise Refusal(Finding("second-operator", (), message, "pass the first one to every service"))
        _clusters_with_operator.add(self.cluster)
        namespace: Any = spec.namespace
        namespaces = []
        if spec.create_namespace and namespace not in BUILT_IN_NAMESPACES:
            self.checked = check_namespace(self._access, namespace, True, "create_namespace", self.checked)
            namespaces.append(owned_namespace(name, namespace, self._child(once=self.checked)))

        async def ensure_crds(api: Api) -> None:
            if await crds_are_current(api, source.version):
                return
            if pulumi.runtime.is_dry_run():
                pulumi.log.info(f"`up` will apply the CRDs of KubeRay {source.version}, where none is newer", self)
            elif newer := await apply_crds(api, source.version, lambda: self._render(source)):
                pulumi.log.info(f"kept {', '.join(newer)}: newer than the chart's {source.version}", self)

        has_crds = self._access.call(ensure_crds, once=self.checked)
        chart = k8s.helm.v4.Chart(
            name,
            name=CHART_NAME,
            namespace=namespace,
            chart=source.chart,
            version=None if source.local else source.version,
            repository_opts={"repo": source.repository} if source.repository else None,
            values=chart_values(spec, this_stack(), self._access.registry),
            skip_crds=True,
            skip_await=True,
            opts=self._child(depends_on=namespaces, once=has_crds),
        )
        if not pulumi.runtime.is_dry_run():
            self.running = self._access.call(self._wait, namespace, once=chart.urn, about="operator")

    async def _wait(self, api: Api, namespace: str) -> None:
        secrets = await secret_texts(value for _, value in leaves(dict(self.spec.values)))
        show = partial(pulumi.log.info, resource=self, ephemeral=True)
        await until_operator_runs(api, namespace, this_stack(), show, secrets)

    async def _render(self, source: ChartSource) -> list[Json]:
        where: Json = {"path": source.chart} if source.local else {"chart": source.chart, "version": source.version}
        options = {**where, "release_name": CHART_NAME, "fetch_opts": {"repo": source.repository}}
        try:
            reply = await pulumi.runtime.invoke_async(
                "kubernetes:helm:template",
                {"jsonOpts": json.dumps(options)},
                pulumi.InvokeOptions(provider=self.cluster),
            )
        except Exception as error:  # The SDK raises nothing narrower.
            help = "check `version`, `repository` and `chart`; with no route to the repository, use a local chart"
            raise Refusal(Finding("chart-path", (), f"cannot read the chart: {error}", help)) from None
        return list(reply["result"])
