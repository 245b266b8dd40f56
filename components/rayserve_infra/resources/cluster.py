"""One source of credentials for the Kubernetes provider and for our own calls to the cluster."""

from collections.abc import Awaitable, Callable
from typing import Any

import pulumi
import pulumi_kubernetes as k8s
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.settings import get_monitor

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.kube.api import connect
from rayserve_infra.kube.credentials import Credentials
from rayserve_infra.kube.session import Session
from rayserve_infra.resources.reporting import refusals_end_the_run
from rayserve_infra.spec.registry import Registry

_NAME_A_CLUSTER = 'pass `cluster=Cluster("name", context="...")`; `use_current_context=True` takes the current one'


class Cluster(k8s.Provider):
    """A Kubernetes provider that never uses the current context by accident.

    cluster = Cluster("prod", context="gke_acme_europe-west4_ml")

    `kubeconfig` is a path or a file's content. `identifier`, by default the context, says which cluster this is:
    a new one moves every resource, and while it stays the same, new credentials replace none.
    `adopt` lets it take over objects that already exist. `registry` holds for every image that is deployed to it.
    """

    def __init__(
        self,
        name: str,
        *,
        context: pulumi.Input[str] | None = None,
        kubeconfig: pulumi.Input[str] | None = None,
        identifier: pulumi.Input[str] | None = None,
        use_current_context: bool = False,
        adopt: bool = False,
        registry: Registry | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        with refusals_end_the_run(name):
            if not (context or kubeconfig or use_current_context):
                raise Refusal(Finding("no-cluster", (), "names no context and no kubeconfig", _NAME_A_CLUSTER))
        secret_kubeconfig = pulumi.Output.secret(kubeconfig) if kubeconfig else None
        super().__init__(
            name,
            # Left out, the SDK would store this machine's $KUBECONFIG in the state, and fail on a list of files.
            kubeconfig=secret_kubeconfig or "",
            context=context,
            cluster_identifier=identifier or context,
            upsert_existing_objects=adopt or None,
            opts=opts,
        )
        self.access = Access(self, secret_kubeconfig, context)
        self.access.registry = registry or Registry()


class Access:
    """A provider, and the credentials that it uses."""

    def __init__(
        self, provider: pulumi.ProviderResource, kubeconfig: pulumi.Input[Any], context: pulumi.Input[Any]
    ) -> None:
        self.provider = provider
        self.registry = Registry()
        self.kubeconfig: pulumi.Output[str | None] = pulumi.Output.from_input(kubeconfig)
        self.context: pulumi.Output[str | None] = pulumi.Output.from_input(context)
        self.operator_checks: dict[bool, pulumi.Output[None]] = {}
        """By `install`. A stack and its operator both ask."""
        self._session: Session | None = None

    def call(
        self, work: Callable[..., Awaitable[Finding | None]], *inputs: Any, once: object = None, about: str = ""
    ) -> pulumi.Output[None]:
        """Runs `work(api, *inputs)` when they and `once` have resolved. It may return a warning.

        Under Pulumi's mocks it is skipped, so that a unit test never touches a real cluster.
        """

        async def run(values: list[Any]) -> None:
            if isinstance(get_monitor(), MockMonitor):
                return
            self._session = self._session or Session(Credentials(*values[:2]))
            with refusals_end_the_run(*filter(None, [about])):
                async with connect(self._session) as api:
                    if warning := await work(api, *values[3:]):
                        pulumi.log.warn(str(warning))

        return pulumi.Output.unsecret(pulumi.Output.all(self.kubeconfig, self.context, once, *inputs).apply(run))


def access_through(provider: pulumi.ProviderResource | None) -> Access:
    if isinstance(provider, Cluster):
        return provider.access
    if provider is None:
        raise Refusal(Finding("no-cluster", (), "does not say which cluster it is for", _NAME_A_CLUSTER))
    settings = pulumi.Output.all(*(_setting(provider, key) for key in ("kubeconfig", "context", "cluster")))

    def checked_context(values: list[str | None]) -> str | None:
        kubeconfig, context, cluster = values
        with refusals_end_the_run():
            if cluster or not (kubeconfig or context):
                message = "the provider's `kubeconfig` and `context` do not tell which cluster it uses"
                raise Refusal(Finding("no-cluster", (), message, _NAME_A_CLUSTER))
        return context

    return Access(provider, pulumi.Output.secret(settings[0]), settings.apply(checked_context))


async def _setting(provider: pulumi.ProviderResource, key: str) -> object:
    """A plain provider declares no outputs, but the engine hands its settings back as attributes."""
    output = getattr(provider, key, None)
    # A preview calls every unset attribute unknown. Only the value tells those from the truly unknown.
    return await output.future(with_unknowns=True) if isinstance(output, pulumi.Output) else None
