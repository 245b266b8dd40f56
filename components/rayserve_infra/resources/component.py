"""What our components share."""

from typing import Any

import pulumi

from rayserve_infra.manifests.ownership import owner_name
from rayserve_infra.resources.cluster import access_through
from rayserve_infra.resources.reporting import refusals_end_the_run

STACK_TYPE = "rayserve-infra:index:ServeStack"


def this_stack() -> str:
    return owner_name(pulumi.get_project(), pulumi.get_stack())


def is_in_a_stack(opts: pulumi.ResourceOptions | None) -> bool:
    """A stack checks all its parts first, and tells the findings itself."""
    return bool(opts and opts.parent and opts.parent.pulumi_resource_type == STACK_TYPE)


def child_options(
    parent: pulumi.Resource,
    parent_opts: pulumi.ResourceOptions | None,
    once: pulumi.Output[Any] | None = None,
    **options: Any,
) -> pulumi.ResourceOptions:
    """`once` holds the child back until that call has passed, and leaves its inputs known to a preview."""
    # Pulumi does not hand a component's `depends_on` down to its children.
    inherited = pulumi.ResourceOptions(parent=parent, depends_on=parent_opts.depends_on if parent_opts else None)
    gate = pulumi.ResourceOptions(depends_on=None if once is None else once.apply(lambda _: []))
    return inherited.merge(pulumi.ResourceOptions(**options)).merge(gate)


class ClusterComponent(pulumi.ComponentResource):
    """Deploys to `cluster`, else to the provider of `opts` or of its parent, else to `fallback`."""

    def __init__(
        self,
        kind: str,
        name: str,
        cluster: pulumi.ProviderResource | None,
        opts: pulumi.ResourceOptions | None,
        fallback: pulumi.ProviderResource | None = None,
    ) -> None:
        super().__init__(f"rayserve-infra:index:{kind}", name, None, opts)
        with refusals_end_the_run(name):
            self._access = access_through(cluster or self.get_provider("kubernetes:core/v1:Namespace") or fallback)
        self._opts = opts

    @property
    def cluster(self) -> pulumi.ProviderResource:
        return self._access.provider

    def _child(self, once: object = None, **options: Any) -> pulumi.ResourceOptions:
        # The context resolves only for a provider that names its cluster.
        return child_options(
            self, self._opts, pulumi.Output.all(self._access.context, once), **{"provider": self.cluster, **options}
        )
