"""How KubeRay starts Ray in a pod: the parameters of `ray start`, and what the autoscaler makes of them."""

import json
import re
import shlex
from collections.abc import Iterator

from rayserve_infra.checks.subject import Pods, Subject, get
from rayserve_infra.findings import Finding, nearest, warning

_NUMBERS = (
    *("num-cpus", "num-gpus", "memory", "object-store-memory", "port", "dashboard-port", "metrics-export-port"),
    *("node-manager-port", "object-manager-port", "min-worker-port", "max-worker-port", "ray-client-server-port"),
    *("dashboard-agent-grpc-port", "dashboard-agent-listen-port", "runtime-env-agent-port"),
)
# Of Ray 2.61.
PARAMETERS = {
    *_NUMBERS,
    *("address", "autoscaling-config", "block", "cgroup-path", "dashboard-host", "disable-usage-stats", "head"),
    *("enable-object-reconstruction", "enable-resource-isolation", "include-dashboard", "include-log-monitor"),
    *("labels", "labels-file", "log-color", "log-style", "no-monitor", "no-redirect-output", "node-ip-address"),
    *("node-name", "object-spilling-directory", "plasma-directory", "proxy-server-url", "ray-debugger-external"),
    *("redis-password", "redis-shard-ports", "redis-username", "resources", "system-config", "system-reserved-cpu"),
    *("system-reserved-memory", "temp-dir", "tracing-startup-hook", "verbose", "worker-port-list"),
}
_QUOTED = r"""'[^']*'|"(\\.|[^"$`\\])*["]"""
_UNREACHABLE = {"include-dashboard": ("false",), "dashboard-host": ("127.0.0.1", "localhost")}


def check_start_parameters(_: Subject, pods: Pods) -> Iterator[Finding]:
    for name, value in pods.group.get("rayStartParams", {}).items():
        at = (*pods.at, "rayStartParams", name)
        if name not in PARAMETERS:
            is_slip = name.lstrip("-").replace("_", "-") in PARAMETERS
            help = f"did you mean `{meant}`?" if (meant := nearest(name, PARAMETERS)) else "see `ray start --help`"
            yield Finding("start-parameter", at, "is no option of `ray start`", help, "error" if is_slip else "warning")
        elif not isinstance(value, str) or re.fullmatch(r"\$(\w+|\{\w+\}|\([A-Z_]+\))", value):
            continue
        elif name in _NUMBERS and not re.fullmatch(r"""["']?\d+["']?""", value):
            yield Finding("start-parameter", at, f"{value!r} is not a whole number", "give one")
        elif name == "resources" and "$" not in value and not _reaches_ray_as_json(value):
            help = """quote it for bash too, as in "'{\\"index\\": 1}'", or use the group's `resources`"""
            yield Finding("start-parameter", at, "is no JSON mapping once bash has read it", help)
        elif pods.is_head and value.lower() in _UNREACHABLE.get(name, ()):
            yield Finding("start-parameter", at, "leaves KubeRay no dashboard to send the config to", "remove it")
        elif re.search(r"[\s;&|<>`]|\$\((?![A-Z_]+\))", re.sub(_QUOTED, "", value)):
            yield warning(
                "start-parameter", at, "goes into a bash command unquoted", "put it in single quotes for bash"
            )


def _reaches_ray_as_json(value: str) -> bool:
    try:
        [word] = shlex.split(value)
        return isinstance(json.loads(word), dict)
    except (ValueError, RecursionError):
        return False


def check_autoscalers_view(subject: Subject, pods: Pods) -> Iterator[Finding]:
    if not subject.cluster.get("enableInTreeAutoscaling"):
        return
    declared = {*pods.group.get("resources", {}), *pods.group.get("rayStartParams", {})}
    limits, requests = (get(pods.ray, "resources", kind) or {} for kind in ("limits", "requests"))
    at = (*pods.ray_at, "resources")
    if not ({"CPU", "num-cpus"} & declared or "cpu" in limits or "cpu" in requests):
        yield Finding("autoscaler-fails", at, "gives no CPU, and Ray's autoscaler then crashes", "add a CPU request")
    is_idle = not pods.is_head and not pods.group.get("minReplicas")
    if is_idle and any("/mig-" in name for name in limits) and not {"GPU", "num-gpus"} & declared:
        message = "Ray's autoscaler does not count a MIG slice as a GPU, and starts no pod here for one"
        yield warning("no-scale-from-zero", at, message, "add `GPU` to the group's `resources`")
