"""Settings for production that contradict each other, or do less than they seem to."""

from collections.abc import Iterator

from rayserve_infra.checks.serve.applications import repeats
from rayserve_infra.findings import Finding, warning
from rayserve_infra.spec.operator import OperatorSpec
from rayserve_infra.spec.service import ServiceSpec


def check_production(service: ServiceSpec, operator: OperatorSpec | None) -> Iterator[Finding]:
    yield from _check_network(service, operator)
    yield from _check_mounts(service)
    if service.idle_timeout_s is not None and not service.scales_workers:
        message = "does nothing, as no worker group has a range"
        yield Finding("no-effect", ("idle_timeout_s",), message, "give a group `max_replicas`, or remove it")
    if service.fault_tolerance and (not service.workers or service.proxy_location == "HeadOnly"):
        message = "keeps only workers serving, and here every request needs the head"
        yield warning("no-effect", ("fault_tolerance",), message, "use workers, with `proxy_location: EveryNode`")
    for index, files in enumerate(service.model_files):
        if service.checks.production and files.can_move:
            message = "names a branch or a tag: a new commit starts no update, and pods come to differ"
            yield warning("moving-tag", ("model_files", index, "source"), message, "give the commit's 40 digits")


def _check_network(service: ServiceSpec, operator: OperatorSpec | None) -> Iterator[Finding]:
    policy, expose = service.network_policy, service.expose
    for key, route in expose.routes.items():
        if route.dashboard_host is not None and not service.uses_token:
            message = "opens Ray's dashboard, which runs any code that it is sent, with no token"
            yield warning("open-dashboard", ("expose", key, "dashboard_host"), message, "turn `auth` on")
        if route.dashboard_host is not None and policy and not policy.ray_clients:
            message = f"is empty, so the `{key}` cannot reach the dashboard"
            yield Finding("shut-out", ("network_policy", "ray_clients"), message, "name the controller's pods")
    if policy is None:
        return
    if not policy.clients and (expose.routes or expose.load_balancer):
        message = "is empty, so what `expose` publishes cannot be reached"
        help = "name the controller's pods, or the load balancer's clients by `cidr`"
        yield Finding("shut-out", ("network_policy", "clients"), message, help)
    elif not (policy.clients or policy.ray_clients):
        yield warning("shut-out", ("network_policy",), "names no client, so no pod can call", "add `clients`")
    if policy.operator is None and not (operator and operator.install):
        message = "is needed, as KubeRay is not installed from here and would be shut out"
        help = "give its `namespace`, and `labels: {app.kubernetes.io/component: kuberay-operator}`"
        yield Finding("shut-out", ("network_policy", "operator"), message, help)


def _check_mounts(service: ServiceSpec) -> Iterator[Finding]:
    shared = [
        *((("model_files", n, "path"), files.path) for n, files in enumerate(service.model_files)),
        *((("volumes", n, "path"), volume.path) for n, volume in enumerate(service.volumes)),
    ]
    for at, group in service.groups():
        own = [((*at, "volumes", n, "path"), volume.path) for n, volume in enumerate(group.volumes)]
        yield from repeats("duplicate-name", "path", [*shared, *own])
        for files in service.model_files:
            for place, path in (*shared, *own):
                if path.startswith(f"{files.path}/"):
                    message = f"is inside {files.path}, which holds the model's files and cannot be written"
                    yield Finding("model-path", place, message, "mount it beside that folder")
            for where, env in ((("env",), service.env), ((*at, "env"), group.env)):
                if files.variable in env:
                    message = f"would hide {files.path}, where `model_files` puts the files"
                    yield Finding("model-path", (*where, files.variable), message, "remove it, and set their `path`")
