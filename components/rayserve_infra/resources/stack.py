"""A whole stack from one spec."""

from typing import Any

import pulumi

from rayserve_infra.checks.review import check_stack
from rayserve_infra.findings import refuse_errors
from rayserve_infra.kube.preflight import require_foreign_namespace
from rayserve_infra.resources.cluster import Cluster, after
from rayserve_infra.resources.component import this_stack
from rayserve_infra.resources.namespace import BUILT_IN_NAMESPACES, owned_namespace
from rayserve_infra.resources.operator import KubeRay
from rayserve_infra.resources.pools.existing_nodes import ExistingNodePool
from rayserve_infra.resources.pools.pool import Pool
from rayserve_infra.resources.pools.referenced import ReferencedPool
from rayserve_infra.resources.reporting import refusals_end_the_run
from rayserve_infra.resources.service import RayService
from rayserve_infra.spec.model import Model
from rayserve_infra.spec.pools import ExistingNodesSpec
from rayserve_infra.spec.stack import StackSpec


class ServeStack(pulumi.ComponentResource):
    """Checks a whole stack, and then makes its namespaces, pools, operator and services.

    stack = ServeStack("rayserve", read_stack_settings())
    """

    cluster: Cluster
    operator: KubeRay
    pools: dict[str, Pool]
    services: dict[str, RayService]

    def __init__(self, name: str, spec: StackSpec, opts: pulumi.ResourceOptions | None = None) -> None:
        with refusals_end_the_run():
            refuse_errors(check_stack(spec))
        super().__init__("rayserve-infra:index:ServeStack", name, None, opts)
        self._inherited = pulumi.ResourceOptions(parent=self, depends_on=opts.depends_on if opts else None)
        access: dict[str, Any] = {"context": spec.context, "kubeconfig": spec.kubeconfig}
        self.cluster = Cluster(name, **access, opts=self._inherited)

        self.pools = {
            key: ExistingNodePool(key, cluster=self.cluster, **_settings(pool), opts=self._inherited)
            if isinstance(pool, ExistingNodesSpec)
            else ReferencedPool(key, **_settings(pool), opts=self._inherited)
            for key, pool in spec.pools.items()
        }
        # Nothing starts before the taints are on, or it could land on a GPU node.
        ready = self._inherited.merge(pulumi.ResourceOptions(depends_on=list(self.pools.values())))
        ready = ready.merge(self._namespaces(name, spec))
        operator: dict[str, Any] = _settings(spec.operator) | (
            {"create_namespace": False} if spec.operator.install else {}
        )
        self.operator = KubeRay(name, cluster=self.cluster, **operator, opts=ready)
        self.services = {}
        for service in spec.placed_services():
            settings = _settings(service.with_pools(self.pools))
            self.services[service.name] = RayService(service.name, operator=self.operator, **settings, opts=ready)
        self.register_outputs({})

    def _namespaces(self, name: str, spec: StackSpec) -> pulumi.ResourceOptions:
        """The stack makes the operator's too, so that a namespace keeps one owner whoever uses it."""
        wanted = {str(s.namespace): ("create_namespaces", spec.create_namespaces) for s in spec.placed_services()}
        if spec.operator.install:
            wanted[str(spec.operator.namespace)] = ("operator.create_namespace", spec.operator.create_namespace)
        access, options = self.cluster.access, self._inherited.merge(pulumi.ResourceOptions(provider=self.cluster))
        made, checks = [], []
        for namespace, (setting, create) in wanted.items():
            if namespace in BUILT_IN_NAMESPACES:
                continue
            if create:
                made.append(owned_namespace(f"{name}-{namespace}", namespace, setting, access, options))
            else:
                checks.append(access.call(require_foreign_namespace, namespace, this_stack(), setting))
        return pulumi.ResourceOptions(depends_on=made).merge(pulumi.ResourceOptions(depends_on=after(*checks)))


def _settings(spec: Model) -> dict[str, Any]:
    return {key: value for key, value in spec.given().items() if key != "name"}
