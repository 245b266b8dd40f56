"""Whether requests can reach Serve."""

from collections.abc import Iterator

from rayserve_infra.checks.subject import Pods, Subject, get
from rayserve_infra.findings import Finding, warning
from rayserve_infra.manifests.addresses import HEAD_PORTS

_RAYS_OWN = {**HEAD_PORTS, "metrics": 8080}
_SELECTED_ON = ("app.kubernetes.io/name", "app.kubernetes.io/created-by")


def check_proxies(subject: Subject) -> Iterator[Finding]:
    config = subject.config
    if config.proxy_location == "Disabled":
        message = "with no proxy, KubeRay never calls the service ready"
        yield Finding("no-proxy", ("proxy_location",), message, "use EveryNode or HeadOnly")
    if config.http_options.host in ("127.0.0.1", "localhost", "::1"):
        message = f"a proxy on {config.http_options.host} cannot be reached from outside its pod"
        yield Finding("no-proxy", ("http_options", "host"), message, "remove `host`")
    if config.applications and all(app.route_prefix is None for app in config.applications):
        message = "no application has a route, and a proxy with none never calls itself healthy"
        yield Finding("no-proxy", ("applications", 0, "route_prefix"), message, "give one a `route_prefix`")
    if config.http_options.ssl_certfile:
        message = "KubeRay checks Serve's proxies over plain HTTP, so with TLS no pod gets traffic"
        help = "end TLS in front of the service, or give the workers a readinessProbe of your own in `pod_patch`"
        yield warning("proxy-tls", ("http_options", "ssl_certfile"), message, help)
    head_only = config.proxy_location == "HeadOnly" or len(subject.groups) == 1
    if head_only and subject.manifest["spec"].get("excludeHeadPodFromServeSvc"):
        message = "the head has the only proxy, so the serve Service would lead nowhere"
        help = "remove it, or use workers and `proxy_location: EveryNode`"
        yield Finding("no-proxy", ("spec", "excludeHeadPodFromServeSvc"), message, help)


def _listening(subject: Subject) -> dict[str, int]:
    grpc = subject.config.grpc_options
    return {"http_options": subject.config.http_options.port} | (
        {"grpc_options": grpc.port} if grpc.grpc_servicer_functions else {}
    )


def check_port_clashes(subject: Subject) -> Iterator[Finding]:
    taken = {port: f"Ray's {name} port" for name, port in _RAYS_OWN.items()}
    for options, port in _listening(subject).items():
        if port in taken:
            yield Finding("port-clash", (options, "port"), f"{port} is already {taken[port]}", "pick another port")
        taken[port] = "Serve's HTTP port"


def check_pod_ports(subject: Subject, pods: Pods) -> Iterator[Finding]:
    at, http = (*pods.ray_at, "ports"), subject.config.http_options.port
    ports = {port.get("name"): port["containerPort"] for port in pods.ray.get("ports", [])}
    help = "leave the ports to `http_options.port` and `grpc_options.port`, which set them all"
    # With no port at all the head gets KubeRay's defaults, and a worker's probe always falls back on 8000.
    serve = ports.get("serve", None if ports and pods.is_head else 8000)
    if serve != http and (pods.is_head or "readinessProbe" not in pods.ray):
        has = "names no port `serve`" if serve is None else f"has {serve} as its port `serve`"
        yield Finding(
            "serve-unpublished",
            at,
            f"the Ray container {has}, but Serve listens on {http}",
            help,
            "error" if pods.is_head else "warning",
        )
    if pods.is_head and ports and "dashboard" not in ports:
        message = "naming any port drops KubeRay's defaults, and it finds no port `dashboard` to send the config to"
        yield Finding("serve-unpublished", at, message, f"add `dashboard` with {HEAD_PORTS['dashboard']}")


def check_services(subject: Subject) -> Iterator[Finding]:
    listening = _listening(subject)
    for index, port in enumerate(get(subject.manifest, "spec", "serveService", "spec", "ports") or []):
        own = {"serve": listening["http_options"], "serve-grpc": listening.get("grpc_options")}.get(port.get("name"))
        if own and (target := port.get("targetPort", port["port"])) not in (own, port["name"]):
            message = f"leads to port {target} of the pods, but Serve listens on {own}"
            yield Finding(
                "serve-unpublished",
                ("spec", "serveService", "spec", "ports", index),
                message,
                f"set `targetPort: {own}`",
            )
    labels = get(subject.head.group, "template", "metadata", "labels") or {}
    for key, default in zip(_SELECTED_ON, ("kuberay", "kuberay-operator"), strict=True):
        if labels.get(key, default) != default:
            message = f"the head's Service selects on `{key}={default}`, and would lead nowhere"
            at = (*subject.head.at, "template", "metadata", "labels", key)
            yield Finding("head-label", at, message, "use a label of another name")
