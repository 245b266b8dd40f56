"""A service's Secrets.

Pulumi names each with a random suffix and replaces it on change. Pods read a Secret once, so the new name is what
starts a cluster with the new value.
"""

import base64
import secrets
from collections.abc import Mapping
from typing import Any

import pulumi
import pulumi_kubernetes as k8s

from rayserve_infra.findings import Finding, Refusal, dotted
from rayserve_infra.manifests.addresses import TOKEN_KEY
from rayserve_infra.resources.reporting import refusals_end_the_run
from rayserve_infra.spec.deferred import is_deferred, leaves
from rayserve_infra.spec.parsing import parse
from rayserve_infra.spec.service import Auth, ServiceSpec


def secret(
    name: str, service: ServiceSpec, values: Mapping[str, Any], opts: pulumi.ResourceOptions
) -> k8s.core.v1.Secret:
    data = {key: pulumi.Output.secret(value).apply(_encoded) for key, value in values.items()}
    namespace: Any = service.namespace
    return k8s.core.v1.Secret(name, metadata={"namespace": namespace}, immutable=True, data=data, opts=opts)


def token_secret(service: ServiceSpec, opts: pulumi.ResourceOptions) -> k8s.core.v1.Secret:
    if service.auth.token is not None:

        def checked(token: str) -> object:
            with refusals_end_the_run(service.name, "auth"):
                return parse(Auth, {"token": token}).token

        supplied = pulumi.Output.secret(service.auth.token).apply(checked)  # type: ignore[arg-type]
        return secret(f"{service.name}-own-token", service, {TOKEN_KEY: supplied}, opts)
    # Each run draws a token, but only the first is used: after that Pulumi keeps the one in its state.
    keep_first = opts.merge(pulumi.ResourceOptions(ignore_changes=["data"]))
    name = f"{service.name}-token-{service.auth.rotation}"
    return secret(name, service, {TOKEN_KEY: secrets.token_hex(32)}, keep_first)


def token_in(holder: k8s.core.v1.Secret) -> pulumi.Output[str]:
    return pulumi.Output.secret(holder.data.apply(lambda data: base64.b64decode(data[TOKEN_KEY]).decode()))


def refuse_secrets_in(serve_config: dict[str, Any], service: str) -> pulumi.Output[None]:
    """KubeRay logs the whole Serve config, and anyone who may read the RayService sees it."""

    async def check() -> None:
        outputs: list[Any] = [(location, value) for location, value in leaves(serve_config) if is_deferred(value)]
        found = [dotted(location) for location, output in outputs if await output.is_secret()]
        with refusals_end_the_run(service):
            if found:
                message = f"{', '.join(found)} would put a secret in the Serve config, which KubeRay logs"
                help = "move it to the service's `env`, and read it from the environment"
                raise Refusal(Finding("secret-in-serve-config", (), message, help))

    return pulumi.Output.from_input(check())


def _encoded(value: object) -> str:
    return base64.b64encode(str(value).encode()).decode()
