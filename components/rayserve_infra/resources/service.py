"""A Ray Serve service."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Required, TypedDict, TypeVar, Unpack

import pulumi
import pulumi_kubernetes as k8s

from rayserve_infra.checks.review import review_service
from rayserve_infra.checks.rules import judged
from rayserve_infra.checks.service import Review
from rayserve_infra.findings import refuse_errors
from rayserve_infra.kube.api import Api
from rayserve_infra.kube.prerequisites import api_server_ranges, emptied_redis, missing_apis, missing_storage
from rayserve_infra.manifests.addresses import Addresses
from rayserve_infra.manifests.companions.budgets import disruption_budgets
from rayserve_infra.manifests.companions.objects import address_map, companion_objects
from rayserve_infra.manifests.pods.environment import deferred_variables
from rayserve_infra.manifests.pods.template import References
from rayserve_infra.manifests.ray_service import ray_service
from rayserve_infra.manifests.serve.surge import with_surge
from rayserve_infra.resources.component import ClusterComponent
from rayserve_infra.resources.late_checks import check_when_known
from rayserve_infra.resources.objects import register
from rayserve_infra.resources.operator import KubeRay
from rayserve_infra.resources.pools.pool import Pool
from rayserve_infra.resources.reporting import refusals_end_the_run, warn
from rayserve_infra.resources.rollout import Rollout
from rayserve_infra.resources.secrets import redis_secret, refuse_exposed_secrets, secret, token_in, token_secret
from rayserve_infra.spec.availability import Availability, FaultTolerance
from rayserve_infra.spec.groups import Env, Head, WorkerGroup
from rayserve_infra.spec.model import Text
from rayserve_infra.spec.model_files import ModelFiles
from rayserve_infra.spec.monitoring import Monitoring
from rayserve_infra.spec.network import Expose, NetworkPolicy
from rayserve_infra.spec.parsing import parse
from rayserve_infra.spec.pods import Security, ServiceAccount, Volume
from rayserve_infra.spec.runtime import LoggingConfig
from rayserve_infra.spec.serve import Application, ControllerOptions, GrpcOptions, HttpOptions, TracingConfig
from rayserve_infra.spec.service import Auth, Checks, ServiceSpec, Wait, defaults_for_stack
from rayserve_infra.spec.trust import CaBundle

T = TypeVar("T")


class ServiceSettings(TypedDict, total=False):
    image: Required[Text]
    applications: Sequence[Application]
    namespace: Text
    ray_version: str | None
    head: Head
    workers: Sequence[WorkerGroup]
    env: Env
    env_from_secrets: Sequence[Text]
    idle_timeout_s: int | None
    model_files: Sequence[ModelFiles]
    ca_bundle: CaBundle | None
    volumes: Sequence[Volume]
    pull_secrets: Sequence[Text]
    service_account: ServiceAccount | None
    priority_class: Text | None
    security: Security
    auth: Auth
    availability: Availability
    fault_tolerance: FaultTolerance | None
    expose: Expose
    network_policy: NetworkPolicy | None
    monitoring: Monitoring | None
    upgrade_strategy: Literal["new_cluster", "recreate"]
    suspended: bool
    adopt: bool
    wait: Wait
    checks: Checks
    patch: Mapping[str, Any]
    proxy_location: Literal["EveryNode", "HeadOnly", "Disabled"] | None
    http_options: HttpOptions
    grpc_options: GrpcOptions
    logging_config: LoggingConfig | None
    target_capacity: float | None
    controller_options: ControllerOptions | None
    tracing_config: TracingConfig | None
    extra: Mapping[str, Any]


class RayService(ClusterComponent):
    """Serve applications on a Ray cluster of their own. Its outputs resolve once they answer.

    service = RayService("text", operator=kuberay, image="rayproject/ray:2.61.0", applications=[summarizer])
    """

    url: pulumi.Output[str]
    """Serve's address inside the cluster, with no route."""
    urls: pulumi.Output[dict[str, str]]
    """The URL of each application that has a route, by name."""
    external_url: pulumi.Output[Any]
    """That of its Ingress or HTTPRoute."""
    grpc_address: pulumi.Output[str | None]
    client_address: pulumi.Output[str]
    """For `ray.init`."""
    dashboard_url: pulumi.Output[str]
    token: pulumi.Output[str | None]
    token_secret: pulumi.Output[str | None]
    """The name of the Secret that holds the token under `auth_token`."""
    forward_serve_command: pulumi.Output[str]
    forward_dashboard_command: pulumi.Output[str]
    read_token_command: pulumi.Output[str | None]
    summary: dict[str, pulumi.Output[Any]]
    """All of the above but the token, for `pulumi.export`."""

    def __init__(
        self,
        name: str,
        *,
        operator: KubeRay | None = None,
        cluster: pulumi.ProviderResource | None = None,
        opts: pulumi.ResourceOptions | None = None,
        _review: Review | None = None,
        **settings: Unpack[ServiceSettings],
    ) -> None:
        """`_review` is for a stack, which has checked the service beside its others, and told the findings."""
        with refusals_end_the_run(name):
            spec = parse(ServiceSpec, {**settings, "name": name})
            spec = self.spec = spec.model_copy(
                update={"checks": spec.checks.over(defaults_for_stack(pulumi.get_stack()))}
            )
            review = _review or review_service(spec, operator.spec if operator else None)
            warnings = [] if _review else refuse_errors(review.findings)
        super().__init__("RayService", name, cluster, opts, fallback=operator.cluster if operator else None)
        warn((warning.under(name) for warning in warnings), self)

        self._namespace: Any = spec.namespace
        holder = token_secret(spec, self._part()) if spec.uses_token else None
        secret_name = _name_of(holder)
        self.token = token_in(holder) if holder else pulumi.Output.from_input(None)
        serving = self._deploy(review, secret_name, operator)
        # A budget for replicas that never came would block every drain.
        for budget in disruption_budgets(spec, review.busy_pods):
            register(budget, self._part(once=serving))
        self._publish(serving, secret_name)

    def _deploy(self, review: Review, token_secret: Any, operator: KubeRay | None) -> pulumi.Output[None]:
        """Registers the RayService and what it refers to. The result resolves once the applications answer."""
        spec, code = with_surge(self.spec, review.surges), review.code
        variables = deferred_variables(spec)
        env_secret = secret(f"{spec.name}-env", spec, variables, self._part()) if variables else None
        env, redis = (_name_of(held) for held in (env_secret, redis_secret(spec, self._part())))
        references = References(code, token_secret, env, redis, self._access.registry)
        manifest = ray_service(spec, references)
        # The first refusal ends the run, and the operator's matters most.
        surveyed, api_server = self._survey(operator.checked if operator else None)
        exposed = refuse_exposed_secrets(spec, code)
        parts = companion_objects(spec, references, operator.spec if operator else None, api_server)
        pools = [group.pool for _, group in spec.groups() if isinstance(group.pool, Pool)]
        needs: list[pulumi.Resource] = [*pools]
        needs += (register(part, self._part(once=[surveyed, exposed], depends_on=pools)) for part in parts)
        needs += [operator] if operator else []
        gates = [surveyed, exposed, check_when_known(spec, operator.spec if operator else None, review)]
        gates += [operator.running] if operator else []
        rollout = Rollout(self, spec, manifest["spec"], variables, review)
        prepared = self._access.call(rollout.prepare, self._namespace, once=pulumi.Output.all(*gates), about=spec.name)
        self._resource = k8s.apiextensions.CustomResource(
            spec.name,
            api_version=manifest["apiVersion"],
            kind=manifest["kind"],
            metadata=manifest["metadata"],
            spec=manifest["spec"],
            # The status quotes an application's tracebacks, which may hold its secrets.
            opts=self._child(
                depends_on=needs, once=pulumi.Output.all(*gates, prepared), additional_secret_outputs=["status"]
            ),
        )
        if pulumi.runtime.is_dry_run():
            return pulumi.Output.from_input(None)
        # As the API server stored it, after any webhook.
        stored = self._resource.spec  # type: ignore[attr-defined]
        return self._access.call(rollout.finish, self._namespace, stored, self.token, about=spec.name)

    def _part(self, **options: Any) -> pulumi.ResourceOptions:
        """Parts come and go with edits, so only the RayService is protected. It keeps all that it depends on."""
        return self._child(protect=False, **options)

    def _survey(self, after: pulumi.Output[None] | None) -> tuple[pulumi.Output[None], pulumi.Output[list[str]]]:
        """Refuses what the cluster lacks. Also gives the API server's addresses, if a policy needs them."""
        spec, ranges = self.spec, list[str]()

        async def look(api: Api, namespace: str) -> None:
            found = [*await missing_apis(api, spec), *await missing_storage(api, spec, namespace)]
            found += await emptied_redis(api, spec, namespace)
            refuse_errors(judged(found, spec.checks))
            if spec.network_policy and spec.network_policy.api_server is None:
                ranges.extend(await api_server_ranges(api))

        looked = self._access.call(look, self._namespace, once=after, about=spec.name)
        return looked, looked.apply(lambda _: ranges)

    def _publish(self, serving: pulumi.Output[None], secret_name: Any) -> None:
        known = pulumi.Output.all(self._namespace, self._access.context, serving)

        def address(pick: Callable[[Addresses], T]) -> pulumi.Output[T]:
            return known.apply(lambda values: pick(Addresses(self.spec, *values[:2])))

        self.url = address(lambda at: at.url)
        self.urls = address(lambda at: at.urls)
        self.external_url = address(lambda at: at.external_url)
        self.grpc_address = address(lambda at: at.grpc_address)
        self.client_address = address(lambda at: at.client_address)
        self.dashboard_url = address(lambda at: at.dashboard_url)
        self.forward_serve_command = address(lambda at: at.forward_serve_command)
        self.forward_dashboard_command = address(lambda at: at.forward_dashboard_command)
        self.token_secret = serving.apply(lambda _: secret_name)
        self.read_token_command = address(lambda at: secret_name and secret_name.apply(at.read_token_command))
        self.summary = {name: getattr(self, name) for name in _SUMMARY}

        # `depends_on` a component waits for its children, and this child waits for the applications.
        register(address_map(self.spec, address(lambda at: at.variables)), self._part(depends_on=[self._resource]))
        self.register_outputs(self.summary)


def _name_of(held: k8s.core.v1.Secret | None) -> Any:
    return held.metadata["name"] if held else None


_SUMMARY = (
    *("url", "urls", "external_url", "grpc_address", "client_address", "dashboard_url", "token_secret"),
    *("forward_serve_command", "forward_dashboard_command", "read_token_command"),
)
