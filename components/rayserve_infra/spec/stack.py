"""Everything that one stack deploys."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import BeforeValidator, Field

from rayserve_infra.spec.groups import PoolLike
from rayserve_infra.spec.model import Model, Text, invalid, matching
from rayserve_infra.spec.operator import OperatorSpec
from rayserve_infra.spec.pools import PoolSpec
from rayserve_infra.spec.registry import Registry
from rayserve_infra.spec.service import Checks, ServiceSpec
from rayserve_infra.spec.values import Namespace


def _named_by_key(entries: object) -> object:
    if not isinstance(entries, Mapping):
        raise invalid("must be a mapping", "give each entry under its name")
    for key, entry in entries.items():
        name = entry.get("name", key) if isinstance(entry, Mapping) else getattr(entry, "name", key)
        if name != key:
            raise invalid(f"the entry `{key}` has another name, `{name}`", "remove `name`: the key is the name")
    return {key: {**entry, "name": key} if isinstance(entry, Mapping) else entry for key, entry in entries.items()}


class StackSpec(Model):
    context: Annotated[Text, matching(r"\S.*", "a context's name", "take it from `kubectl config get-contexts`")]
    """The kube context to deploy to. The current context is never used."""
    cluster_identifier: str | None = None
    """A new one moves everything to that cluster. Left out, the context; when that is only renamed, its old name."""
    kubeconfig: Text | None = Field(default=None, repr=False)
    """A path, or the file's content as a secret. Left out, `$KUBECONFIG` or `~/.kube/config`."""
    namespace: Namespace = "default"
    """For the services that name none."""
    create_namespaces: bool = True
    """Makes the services' namespaces, and deletes them on destroy. One that exists is refused: set `false` for it."""
    protect: bool = False
    """Makes Pulumi refuse to delete or replace the services and pools."""
    registry: Registry = Field(default_factory=Registry)
    """A mirror and pull secrets, for every image that is deployed."""
    checks: Checks = Field(default_factory=Checks)
    """Rules to silence, and how strict to be."""
    operator: OperatorSpec = Field(default_factory=OperatorSpec)
    """KubeRay. One operator serves all of a cluster's services."""
    pools: Annotated[Mapping[str, PoolSpec], BeforeValidator(_named_by_key)] = Field(default_factory=dict)
    """By name. Each needs its `kind`."""
    services: Annotated[Mapping[str, ServiceSpec], BeforeValidator(_named_by_key)] = Field(default_factory=dict)
    """By name: lower case, at most 47 characters."""

    def placed_services(self, pools: Mapping[str, PoolLike] | None = None) -> list[ServiceSpec]:
        """The services, with the stack's defaults, and with `pools` or else their specs in place of their names."""

        def placed(service: ServiceSpec) -> ServiceSpec:
            namespace, checks = service.given().get("namespace", self.namespace), service.checks.over(self.checks)
            return service.with_pools(pools or self.pools).model_copy(update={"namespace": namespace, "checks": checks})

        return [placed(service) for service in self.services.values()]
