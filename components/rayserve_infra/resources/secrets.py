"""A service's Secrets.

Pulumi names each with a random suffix and replaces it on change. Pods read a Secret once, so the new name is what
starts a cluster with the new value.
"""

import base64
import secrets
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import pulumi
import pulumi_kubernetes as k8s

from rayserve_infra.checks.secrets import exposed_secret, exposed_values
from rayserve_infra.findings import Finding, Refusal, refuse_errors
from rayserve_infra.manifests.addresses import TOKEN_KEY
from rayserve_infra.manifests.companions.redis import PASSWORD_KEY
from rayserve_infra.manifests.serve.config import CodeByFolder
from rayserve_infra.resources.reporting import refusals_end_the_run
from rayserve_infra.spec.groups import SecretKey
from rayserve_infra.spec.parsing import parse
from rayserve_infra.spec.service import Auth, ServiceSpec


def secret(
    name: str, service: ServiceSpec, values: Mapping[str, Any], opts: pulumi.ResourceOptions
) -> k8s.core.v1.Secret:
    def encoded(key: str, value: object) -> str:
        with refusals_end_the_run(service.name):
            if not isinstance(value, str):
                message = f"the Output for {key} gave {'nothing' if value is None else type(value).__name__}, not text"
                raise Refusal(Finding("invalid-setting", (), message, "check its source, or add `.apply(str)`"))
        return base64.b64encode(value.encode()).decode()

    data = {key: pulumi.Output.secret(value).apply(partial(encoded, key)) for key, value in values.items()}
    namespace: Any = service.namespace
    return k8s.core.v1.Secret(name, metadata={"namespace": namespace}, immutable=True, data=data, opts=opts)


def token_secret(service: ServiceSpec, opts: pulumi.ResourceOptions) -> k8s.core.v1.Secret:
    if service.auth.token is not None:

        def checked(token: str) -> object:
            with refusals_end_the_run(service.name, "auth"):
                return parse(Auth, {"token": token}).token

        supplied = pulumi.Output.secret(service.auth.token).apply(checked)  # type: ignore[arg-type]
        return secret(f"{service.name}-own-token", service, {TOKEN_KEY: supplied}, opts)
    return _drawn(f"{service.name}-token-{service.auth.rotation}", service, TOKEN_KEY, opts)


def redis_secret(service: ServiceSpec, opts: pulumi.ResourceOptions) -> k8s.core.v1.Secret | None:
    settings = service.fault_tolerance
    if settings and settings.deploys_redis:
        return _drawn(f"{service.name}-redis", service, PASSWORD_KEY, opts)
    if settings is None or settings.password is None or isinstance(settings.password, SecretKey):
        return None
    return secret(f"{service.name}-own-redis", service, {PASSWORD_KEY: settings.password}, opts)


def _drawn(name: str, service: ServiceSpec, key: str, opts: pulumi.ResourceOptions) -> k8s.core.v1.Secret:
    """Each run draws a value, but only the first is used: after that Pulumi keeps the one in its state."""
    keep_first = opts.merge(pulumi.ResourceOptions(ignore_changes=["data"]))
    return secret(name, service, {key: secrets.token_hex(32)}, keep_first)


def token_in(holder: k8s.core.v1.Secret) -> pulumi.Output[str]:
    return pulumi.Output.secret(holder.data.apply(lambda data: base64.b64decode(data[TOKEN_KEY]).decode()))


def refuse_exposed_secrets(service: ServiceSpec, code: CodeByFolder) -> pulumi.Output[None]:
    exposed = exposed_values(service, code)

    async def check() -> None:
        found = [at for at, value in exposed if isinstance(value, pulumi.Output) and await value.is_secret()]
        with refusals_end_the_run(service.name):
            refuse_errors(map(exposed_secret, found))

    return pulumi.Output.from_input(check())


async def secret_texts(values: Iterable[object]) -> list[str]:
    """Those that are secret, in clear, for masking what the cluster says."""
    outputs = (value for value in values if isinstance(value, pulumi.Output))
    return [str(await output.future()) for output in outputs if await output.is_secret()]
