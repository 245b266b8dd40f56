"""What our components share."""

from typing import Any

import pulumi

from rayserve_infra.manifests.ownership import owner_name
from rayserve_infra.resources.cluster import access_through
from rayserve_infra.resources.reporting import refusals_end_the_run


def this_stack() -> str:
    return owner_name(pulumi.get_project(), pulumi.get_stack())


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
        # Pulumi does not hand a component's `depends_on` down to its children.
        self._inherited = pulumi.ResourceOptions(parent=self, depends_on=opts.depends_on if opts else None)

    @property
    def cluster(self) -> pulumi.ProviderResource:
        return self._access.provider

    def _child(self, **options: Any) -> pulumi.ResourceOptions:
        return self._inherited.merge(pulumi.ResourceOptions(**{"provider": self.cluster, **options}))
