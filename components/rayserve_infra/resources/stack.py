"""A whole stack from one spec."""

from typing import Any

import pulumi

from rayserve_infra.checks.review import review_stack
from rayserve_infra.findings import refuse_errors
from rayserve_infra.resources.cluster import Cluster
from rayserve_infra.resources.component import STACK_TYPE, child_options
from rayserve_infra.resources.config import with_lines
from rayserve_infra.resources.namespace import BUILT_IN_NAMESPACES, check_namespace, owned_namespace
from rayserve_infra.resources.operator import KubeRay, check_operator
from rayserve_infra.resources.pools.kinds import make_pools
from rayserve_infra.resources.pools.pool import Pool
from rayserve_infra.resources.reporting import refusals_end_the_run, warn
from rayserve_infra.resources.service import RayService
from rayserve_infra.spec.service import defaults_for_stack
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
        given, spec = spec, spec.model_copy(update={"checks": spec.checks.over(defaults_for_stack(pulumi.get_stack()))})
        with refusals_end_the_run():
            review = review_stack(spec)
            warnings = refuse_errors(with_lines(given, review.findings))
        super().__init__(STACK_TYPE, name, None, opts)
        warn(warnings, self)
        access: dict[str, Any] = {"context": spec.context, "kubeconfig": spec.kubeconfig, "registry": spec.registry}
        access["adopt"] = any(service.adopt for service in spec.services.values())
        self.cluster = Cluster(name, **access, identifier=spec.cluster_identifier, opts=child_options(self, opts))

        # One after another, so that the first error is the one that matters most.
        checked = check_operator(self.cluster.access, spec.operator)
        namespaces = _namespaces(spec)
        for namespace, (create, setting) in namespaces.items():
            checked = check_namespace(self.cluster.access, namespace, create, setting, checked)

        guard = pulumi.ResourceOptions(protect=spec.protect or None)
        self.pools = make_pools(spec, self.cluster, child_options(self, opts, once=checked).merge(guard))
        in_cluster = child_options(self, opts, once=checked, provider=self.cluster)
        made = [owned_namespace(f"{name}-{key}", key, in_cluster) for key, (create, _) in namespaces.items() if create]

        # Nothing starts before the taints are on, or it could land on a GPU node.
        then = child_options(self, opts, once=checked, depends_on=[*made, *self.pools.values()])
        operator: dict[str, Any] = {"create_namespace": False} if spec.operator.install else {}
        self.operator = KubeRay(name, cluster=self.cluster, **{**spec.operator.settings(), **operator}, opts=then)
        self.services = {}
        for service in spec.placed_services(self.pools):
            self.services[service.name] = RayService(
                service.name,
                operator=self.operator,
                **service.settings(),
                opts=then.merge(guard),
                _review=review.services[service.name],
            )
        self.register_outputs({})


def _namespaces(spec: StackSpec) -> dict[str, tuple[bool, str]]:
    """Whether to make each, and the setting that says so. The operator's is among them, as a service may share it."""
    wanted = {service.namespace: (spec.create_namespaces, "create_namespaces") for service in spec.placed_services()}
    if spec.operator.install:
        wanted[spec.operator.namespace] = (spec.operator.create_namespace, "operator.create_namespace")
    # One that is an Output is another resource's to make.
    return {name: how for name, how in wanted.items() if isinstance(name, str) and name not in BUILT_IN_NAMESPACES}
