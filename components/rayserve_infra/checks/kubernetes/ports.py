"""Whether requests can reach Serve."""

from collections.abc import Iterator

from rayserve_infra.checks.subject import Pods, Subject, Unknown, get
from rayserve_infra.findings import Finding, warning
from rayserve_infra.manifests.addresses import HEAD_PORTS

_RAYS_OWN = {
    "GCS": ("port", HEAD_PORTS["gcs-server"]),
    "dashboard": ("dashboard-port", HEAD_PORTS["dashboard"]),
    "client": ("ray-client-server-port", HEAD_PORTS["client"]),
    "metrics": ("metrics-export-port", 8080),
}
_PROTOCOLS = {"http_options": ("HTTP", "serve"), "grpc_options": ("gRPC", "serve-grpc")}
_SERVICE_PORTS = ("spec", "serveService", "spec", "ports")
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
    http, grpc = subject.config.http_options, subject.config.grpc_options
    return {"http_options": http.port} | ({"grpc_options": grpc.port} if grpc.grpc_servicer_functions else {})


def _rays_own(subject: Subject) -> dict[str, object]:
    given = {} if isinstance(subject.manifest, Unknown) else subject.head.group.get("rayStartParams", {})
    return {name: str(given.get(flag, default)) for name, (flag, default) in _RAYS_OWN.items()}


def check_port_clashes(subject: Subject) -> Iterator[Finding]:
    taken = {port: f"Ray's {name} port" for name, port in _rays_own(subject).items()}
    for options, port in _listening(subject).items():
        if str(port) in taken:
            yield Finding("port-clash", (options, "port"), f"{port} is already {taken[str(port)]}", "pick another port")
        taken[str(port)] = "Serve's HTTP port"


def _named_ports(pods: Pods) -> dict[str, int]:
    return {str(port.get("name")): port["containerPort"] for port in pods.ray.get("ports", [])}


def check_worker_probe(subject: Subject, pods: Pods) -> Iterator[Finding]:
    probed, http = _named_ports(pods).get("serve", 8000), subject.config.http_options.port
    if probed != http and not pods.is_head and "readinessProbe" not in pods.ray:
        message = f"KubeRay probes port {probed}, but Serve listens on {http}, so these pods get no traffic"
        yield warning("serve-unpublished", (*pods.ray_at, "ports"), message, f"name port {http} `serve` here")


def check_head_ports(subject: Subject) -> Iterator[Finding]:
    """Naming any port drops KubeRay's defaults."""
    head, at = subject.head, (*subject.head.ray_at, "ports")
    ports = _named_ports(head) or {**HEAD_PORTS, "serve": 8000}
    more = {port.get("name"): port["port"] for port in get(head.group, "headService", "spec", "ports") or []}
    dashboard = _rays_own(subject)["dashboard"]
    if str(dashboard).isdecimal() and str((more | ports).get("dashboard")) != dashboard:
        message = "KubeRay sends the config to the head's port `dashboard`, which is missing or has another number"
        yield Finding("serve-unpublished", at, message, f"name port {dashboard} `dashboard`")
    own = {name: port for name, port in ports.items() if name == "serve" or name.startswith("serve-")}
    targets: dict[object, object] = dict(own.items())
    for index, port in enumerate(get(subject.manifest, "spec", "serveService", "spec", "ports") or []):
        name, target, where = port.get("name"), port.get("targetPort", port["port"]), (*_SERVICE_PORTS, index)
        if own and name not in own:
            message = "has a name that no serve port of the head has, so KubeRay drops it"
            yield Finding("serve-unpublished", where, message, f"name it one of: {', '.join(own)}")
            continue
        targets[name] = ports.get(target, target)
        if name in own and targets[name] != own[name]:
            message = f"leads to port {target} of the pods, and not to their `{name}`"
            yield Finding("serve-unpublished", where, message, f"set `targetPort: {own[name]}`")
            targets[name] = own[name]
    for options, port in _listening(subject).items():
        if port not in targets.values():
            message = f"Serve listens on {port} for {_PROTOCOLS[options][0]}, and the serve Service does not lead there"
            yield Finding("serve-unpublished", at, message, f"name port {port} `{_PROTOCOLS[options][1]}` on the head")


def check_head_labels(subject: Subject) -> Iterator[Finding]:
    labels = get(subject.head.group, "template", "metadata", "labels") or {}
    for key, default in zip(_SELECTED_ON, ("kuberay", "kuberay-operator"), strict=True):
        if labels.get(key, default) != default:
            message = f"the head's Service selects on `{key}={default}`, and would lead nowhere"
            at = (*subject.head.at, "template", "metadata", "labels", key)
            yield Finding("head-label", at, message, "use a label of another name")
