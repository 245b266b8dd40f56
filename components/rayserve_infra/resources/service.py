"""A Ray Serve service."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Required, TypedDict, TypeVar, Unpack

import pulumi
import pulumi_kubernetes as k8s

from rayserve_infra.checks.review import review_service
from rayserve_infra.checks.service import Review
from rayserve_infra.findings import refuse_errors
from rayserve_infra.manifests.addresses import Addresses
from rayserve_infra.manifests.companions import address_map, code_maps
from rayserve_infra.manifests.environment import deferred_variables
from rayserve_infra.manifests.ray_service import Companions, ray_service
from rayserve_infra.resources.component import ClusterComponent
from rayserve_infra.resources.late_checks import check_when_known
from rayserve_infra.resources.operator import KubeRay
from rayserve_infra.resources.pools.pool import Pool
from rayserve_infra.resources.reporting import refusals_end_the_run, warn
from rayserve_infra.resources.rollout import Rollout
from rayserve_infra.resources.secrets import refuse_exposed_secrets, secret, token_in, token_secret
from rayserve_infra.spec.groups import Env, Head, WorkerGroup
from rayserve_infra.spec.model import Json, Text
from rayserve_infra.spec.parsing import parse
from rayserve_infra.spec.runtime import LoggingConfig
from rayserve_infra.spec.serve import Application, ControllerOptions, GrpcOptions, HttpOptions, TracingConfig
from rayserve_infra.spec.service import Auth, Checks, ServiceSpec, Wait, defaults_for_stack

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
    auth: Auth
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
        holder = token_secret(spec, self._child()) if spec.uses_token else None
        secret_name = holder.metadata["name"] if holder else None
        self.token = token_in(holder) if holder else pulumi.Output.from_input(None)
        self._publish(self._deploy(review, secret_name, operator), secret_name)

    def _deploy(self, review: Review, token_secret: Any, operator: KubeRay | None) -> pulumi.Output[None]:
        """Registers the RayService and what it refers to. The result resolves once the applications answer."""
        spec, code = self.spec, review.code
        variables = deferred_variables(spec)
        env_secret = secret(f"{spec.name}-env", spec, variables, self._child()).metadata["name"] if variables else None
        manifest = ray_service(spec, Companions(code, token_secret, env_secret))

        needs: list[pulumi.Resource] = [self._ship(config_map) for config_map in code_maps(spec, code)]
        needs += [group.pool for _, group in spec.groups() if isinstance(group.pool, Pool)]
        gates = [
            refuse_exposed_secrets(spec, code),
            check_when_known(spec, operator.spec if operator else None, review),
        ]
        if operator:
            needs.append(operator)
            gates.append(operator.checked)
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

    def _ship(self, config_map: Json) -> k8s.core.v1.ConfigMap:
        return k8s.core.v1.ConfigMap(
            config_map["metadata"]["name"],
            metadata=config_map["metadata"],
            immutable=config_map["immutable"],
            binary_data=config_map["binaryData"],
            # The name follows the content. The bytes may differ with the machine's zlib.
            opts=self._child(ignore_changes=["binaryData"]),
        )

    def _publish(self, serving: pulumi.Output[None], secret_name: Any) -> None:
        known = pulumi.Output.all(self._namespace, self._access.context, serving)

        def address(pick: Callable[[Addresses], T]) -> pulumi.Output[T]:
            return known.apply(lambda values: pick(Addresses(self.spec, *values[:2])))

        self.url = address(lambda at: at.url)
        self.urls = address(lambda at: at.urls)
        self.grpc_address = address(lambda at: at.grpc_address)
        self.client_address = address(lambda at: at.client_address)
        self.dashboard_url = address(lambda at: at.dashboard_url)
        self.forward_serve_command = address(lambda at: at.forward_serve_command)
        self.forward_dashboard_command = address(lambda at: at.forward_dashboard_command)
        self.token_secret = serving.apply(lambda _: secret_name)
        self.read_token_command = address(lambda at: secret_name and secret_name.apply(at.read_token_command))
        self.summary = {name: getattr(self, name) for name in _SUMMARY}

        # `depends_on` a component waits for its children, and this child waits for the applications.
        config_map = address_map(self.spec, self.url, self.client_address, self.dashboard_url)
        k8s.core.v1.ConfigMap(
            config_map["metadata"]["name"],
            metadata=config_map["metadata"],
            data=config_map["data"],
            opts=self._child(depends_on=[self._resource]),
        )
        self.register_outputs(self.summary)


_SUMMARY = (
    *("url", "urls", "grpc_address", "client_address", "dashboard_url", "token_secret"),
    *("forward_serve_command", "forward_dashboard_command", "read_token_command"),
)
