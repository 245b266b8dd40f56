"""Mistakes in one service that show only across its settings."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from packaging.version import Version

from rayserve_infra.findings import Finding, Location
from rayserve_infra.manifests.addresses import HEAD_PORTS, serve_ports
from rayserve_infra.spec.groups import Group
from rayserve_infra.spec.operator import OperatorSpec
from rayserve_infra.spec.service import TOKENS_SINCE, ServiceSpec
from rayserve_infra.spec.values import amount, official_ray_version

_OLDEST_OPERATOR = Version("1.6.0")
_SUSPEND_SINCE = Version("1.7.0")
_LABELS_SINCE = Version("2.45.0")


def check_service(service: ServiceSpec, operator: OperatorSpec | None) -> Iterator[Finding]:
    yield from _check_names(service)
    yield from _check_reachable(service)
    yield from _check_versions(service)
    for location, group in service.groups():
        yield from (finding.under(*location) for finding in _check_pool(group))
    if operator is not None:
        yield from _check_operator(service, operator)


def _repeats(rule: str, location: Location, what: str, values: Iterable[object]) -> Iterator[Finding]:
    for value, count in Counter(values).items():
        if count > 1 and value is not None:
            yield Finding(rule, location, f"{count} of them have the {what} `{value}`", f"give each its own {what}")


def _check_names(service: ServiceSpec) -> Iterator[Finding]:
    apps = service.applications
    yield from _repeats("duplicate-name", ("applications",), "name", (app.name for app in apps))
    yield from _repeats("duplicate-route", ("applications",), "route_prefix", (app.route_prefix for app in apps))
    yield from _repeats("duplicate-name", ("workers",), "name", (group.name for group in service.workers))
    for index, app in enumerate(apps):
        names = (deployment.name for deployment in app.deployments)
        yield from _repeats("duplicate-name", ("applications", index, "deployments"), "name", names)


def _check_reachable(service: ServiceSpec) -> Iterator[Finding]:
    if service.proxy_location == "Disabled":
        message = "with no proxy, KubeRay never calls the service ready"
        yield Finding("no-proxy", ("proxy_location",), message, "use EveryNode or HeadOnly")
    if service.http_options.host in ("127.0.0.1", "localhost", "::1"):
        message = "a proxy on loopback cannot be reached from outside its pod"
        yield Finding("no-proxy", ("http_options", "host"), message, "remove `host`")
    if service.http_options.ssl_certfile:
        message = "KubeRay checks Serve's proxies over plain HTTP, so with TLS no pod gets traffic"
        help = "end TLS in front of the service, or give the workers a readinessProbe of your own in `pod_patch`"
        yield Finding("proxy-tls", ("http_options", "ssl_certfile"), message, help, "warning")
    ports = [*HEAD_PORTS.values(), 8080, *serve_ports(service).values()]
    for port in sorted({port for port in ports if ports.count(port) > 1}):
        message = f"port {port} is used twice; Ray itself takes 6379, 8080, 8265 and 10001"
        yield Finding("port-clash", (), message, "pick another port in http_options or grpc_options")
    if not service.workers and not service.head_runs_replicas:
        message = "there are no workers, so no replica could run"
        yield Finding("nowhere-to-run", ("head", "run_replicas"), message, "add workers, or remove this setting")


def _check_versions(service: ServiceSpec) -> Iterator[Finding]:
    images = {(): service.image, **{location: group.image for location, group in service.groups()}}
    for location, image in images.items():
        if (tagged := official_ray_version(image)) and Version(tagged) != service.ray:
            message = f"holds Ray {tagged}, but the service runs Ray {service.ray}"
            yield Finding(
                "ray-version", (*location, "image"), message, "use one version for ray_version and all images"
            )
    for location, group in service.groups():
        if group.labels and service.ray < _LABELS_SINCE:
            message = f"Ray {service.ray} does not start with labels as KubeRay passes them"
            help = f"use Ray {_LABELS_SINCE} or later, or pin deployments with `resources`"
            yield Finding("labels-unsupported", (*location, "labels"), message, help)
    if service.uses_token and service.ray < TOKENS_SINCE:
        message = f"Ray {service.ray} has no token authentication"
        yield Finding("token-unsupported", ("auth",), message, f"use Ray {TOKENS_SINCE} or later, or remove `auth`")


def _check_pool(group: Group) -> Iterator[Finding]:
    if isinstance(group.pool, str):
        help = "declare it under `pools` in a stack file; in Python, pass the pool itself"
        yield Finding("unknown-pool", ("pool",), f"there is no pool `{group.pool}`", help)
    pool = group.pool_description
    if pool is None or pool.machine is None:
        return
    sizes: Mapping[str, tuple[Any, Any]] = {
        "gpus": (group.gpu_count, pool.machine.gpus),
        "cpu": (group.cpu, pool.machine.cpu),
        "memory": (group.memory, pool.machine.memory),
    }
    for name, (wanted, offered) in sizes.items():
        if offered is not None and amount(str(wanted)) > amount(str(offered)):
            message = f"asks for {wanted}, but a node of pool `{pool.name}` has {offered}"
            yield Finding("pod-too-large", (name,), message, f"lower `{name}`, or use a pool of larger machines")


def _check_operator(service: ServiceSpec, operator: OperatorSpec) -> Iterator[Finding]:
    names = [service.namespace, *operator.watch_namespaces]
    if len(names) > 1 and all(isinstance(name, str) for name in names) and names[0] not in names[1:]:
        message = f"the operator watches {', '.join(map(str, names[1:]))}, but not {names[0]}"
        yield Finding("namespace-unwatched", ("namespace",), message, "add it to the operator's watch_namespaces")
    if Version(operator.version) < _SUSPEND_SINCE and service.suspended:
        message = f"KubeRay {operator.version} cannot suspend a service"
        help = f"use KubeRay {_SUSPEND_SINCE} or later, or take the service out of the stack"
        yield Finding("suspend-unsupported", ("suspended",), message, help)
    if Version(operator.version) < _OLDEST_OPERATOR and service.uses_token:
        message = f"KubeRay {operator.version} cannot take a token's Secret"
        help = f"use KubeRay {_OLDEST_OPERATOR} or later, or set auth.enabled to false"
        yield Finding("token-unsupported", ("auth",), message, help)
