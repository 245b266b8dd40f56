"""What KubeRay checks only after the API server has accepted a RayService."""

import re
from collections.abc import Iterator

from rayserve_infra.checks.kubernetes.pods import metadata_of, sizes_of
from rayserve_infra.checks.subject import CLUSTER, Pods, Subject, get, variables
from rayserve_infra.findings import Finding, Location
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.values import DNS_LABEL

_V2_SWITCH = "RAY_enable_autoscaler_v2"
_DURATION = r"\+?(\d+|((\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h))+)"
_FAULT_TOLERANCE: Location = (*CLUSTER, "gcsFaultToleranceOptions")
_TLS_VARIABLES = {"RAY_USE_TLS", "RAY_TLS_SERVER_CERT", "RAY_TLS_SERVER_KEY", "RAY_TLS_CA_CERT"}
_COLLECTORS_OWN = {
    *("POD_IP", "FQ_RAY_IP", "RAY_CLUSTER_NAME", "RAY_CLUSTER_NAMESPACE"),
    *("RAY_ROLE", "OWNER_KIND", "OWNER_NAME", "EVENTS_PORT"),
}
_AZURE = {"connection_string": ["AZURE_STORAGE_CONNECTION_STRING"]} | {
    mode: ["AZURE_STORAGE_ACCOUNT_URL"] for mode in ("workload_identity", "default")
}
_STORAGE_NEEDS = {"GCS": ["GCS_BUCKET"], "S3": ["S3_REGION"], "ALIYUNOSS": ["OSS_BUCKET", "OSS_ENDPOINT", "OSS_REGION"]}


def _refused(at: Location, what: str, help: str = "remove it") -> Finding:
    return Finding("operator-refuses", at, f"KubeRay refuses {what}", help)


def _variable_at(pods: Pods, name: str) -> Location:
    return (*pods.ray_at, "env", [entry["name"] for entry in pods.ray["env"]].index(name))


def _annotations(subject: Subject) -> Json:
    return get(subject.manifest, "metadata", "annotations") or {}


def check_top(subject: Subject) -> Iterator[Finding]:
    spec, cluster = subject.manifest["spec"], subject.cluster
    yield from metadata_of(("metadata",), subject.manifest["metadata"])
    yield from metadata_of(("spec", "serveService", "metadata"), get(spec, "serveService", "metadata"))
    for path in (
        ("headGroupSpec", "headService", "metadata", "name"),
        ("authOptions", "enableK8sTokenAuth"),
        ("upgradeStrategy", "type"),
    ):
        if get(cluster, *path):
            yield _refused((*CLUSTER, *path), f"`{'.'.join(path)}` in a RayService's cluster")
    if "idleTerminationOptions" in cluster:
        yield _refused((*CLUSTER, "idleTerminationOptions"), "`idleTerminationOptions` in a RayService")
    if (timeout := _annotations(subject).get(key := "ray.io/initializing-timeout")) and not (
        re.fullmatch(_DURATION, timeout) and re.search("[1-9]", timeout)
    ):
        yield _refused(("metadata", "annotations", key), f"the timeout {timeout!r}", "use a positive one, as in 30m")
    steps = get(spec, "upgradeStrategy", "clusterUpgradeOptions")
    if steps and ("gatewayRef" in steps) == bool(steps.get("gatewayClassName")):
        at = ("spec", "upgradeStrategy", "clusterUpgradeOptions")
        yield _refused(at, "both or neither of `gatewayClassName` and `gatewayRef`", "give one of them")


def check_group(subject: Subject, pods: Pods) -> Iterator[Finding]:
    group, parameters = pods.group, pods.group.get("rayStartParams", {})
    if not pods.spec["containers"]:
        yield _refused((*pods.spec_at, "containers"), "a group with no container", "do not empty the list")
    for name in ("num-cpus", "num-gpus", "memory", "resources") if group.get("resources") else ():
        if parameters.get(name):
            help = "use the group's `ray_cpus`, `gpus`, `memory` or `resources`"
            yield _refused((*pods.at, "rayStartParams", name), f"`{name}` in rayStartParams beside `resources`", help)
    if "labels" in parameters:
        yield _refused((*pods.at, "rayStartParams", "labels"), "labels in rayStartParams", "use the group's `labels`")
    if (least := group.get("minReplicas", 0)) > (most := group.get("maxReplicas", least)):
        at = (*pods.at, "minReplicas")
        yield Finding("replica-bounds", at, f"minReplicas {least} is over maxReplicas {most}", "swap them")
    if group.get("suspend") and subject.cluster.get("enableInTreeAutoscaling"):
        yield _refused((*pods.at, "suspend"), "a suspended group beside the autoscaler", "set its max_replicas to 0")


def check_autoscaler(subject: Subject) -> Iterator[Finding]:
    cluster, head, at = subject.cluster, subject.head, (*CLUSTER, "autoscalerOptions")
    options, is_on = cluster.get("autoscalerOptions", {}), cluster.get("enableInTreeAutoscaling")
    yield from sizes_of((*at, "resources"), options.get("resources", {}))
    by_variable = get(head.env, _V2_SWITCH, "value") in ("1", "true")
    if by_variable and not is_on:
        yield _refused(_variable_at(head, _V2_SWITCH), f"{_V2_SWITCH} with no autoscaler")
    if is_on and "version" in options and _V2_SWITCH in head.env:
        yield _refused(_variable_at(head, _V2_SWITCH), f"{_V2_SWITCH} beside `autoscalerOptions.version`")
    if "KUBERAY_GEN_AUTOSCALER_START_CMD" in variables(options):
        yield _refused((*at, "env"), "KUBERAY_GEN_AUTOSCALER_START_CMD, which it sets itself")
    is_v2 = options.get("version") == "v2"
    may_restart = subject.claims_ray(2, 56) and subject.has_kuberay(1, 8) is not False
    for pods in subject.groups:
        for key in ("idleTimeoutSeconds", "priority"):
            if key in pods.group and (pods.group[key] or key != "priority") and not (is_v2 or by_variable):
                yield _refused(
                    (*pods.at, key),
                    f"a group's `{key}` without autoscaler v2",
                    "turn the autoscaler on, with `autoscalerOptions.version: v2`",
                )
        if is_on and is_v2 and not may_restart and pods.spec.get("restartPolicy", "Never") != "Never":
            what = "a restartPolicy other than Never with autoscaler v2, before Ray 2.56 and KubeRay 1.8"
            yield _refused((*pods.spec_at, "restartPolicy"), what)
        for key, since in (("priority", (2, 56)), ("labelRefs", (2, 45))):
            if pods.group.get(key) and not subject.claims_ray(*since):
                yield _refused((*pods.at, key), f"`{key}` without a rayVersion of {since[0]}.{since[1]} or later")


def check_fault_tolerance(subject: Subject) -> Iterator[Finding]:
    options, head, annotations = subject.cluster.get("gcsFaultToleranceOptions"), subject.head, _annotations(subject)
    help, beside = "give it in `gcsFaultToleranceOptions`", options is not None
    by_annotation = str(annotations.get("ray.io/ft-enabled", "")).lower() == "true"
    names = ["REDIS_USERNAME", *["REDIS_PASSWORD"] * beside, *["RAY_REDIS_ADDRESS"] * (beside or not by_annotation)]
    for name in (name for name in names if name in head.env):
        yield _refused(_variable_at(head, name), f"{name} on the head", help)
    for name in ("redis-username", *["redis-password"] * beside):
        if get(head.group, "rayStartParams", name):
            yield _refused((*head.at, "rayStartParams", name), f"`{name}` in rayStartParams", help)
    if options is None:
        return
    for key in filter(annotations.get, ("ray.io/ft-enabled", "ray.io/external-storage-namespace")):
        yield _refused(("metadata", "annotations", key), "this annotation beside `gcsFaultToleranceOptions`")
    lease = {"leaseDurationSeconds": 15, "renewDeadlineSeconds": 10, "retryPeriodSeconds": 2}
    first, second, third = (options.get("activePassiveHeadOptions", {}).get(key, value) for key, value in lease.items())
    if not first > second > third:
        help = f"make each less than the one before: {', '.join(lease)}"
        yield _refused(
            (*_FAULT_TOLERANCE, "activePassiveHeadOptions"), f"the times {first}, {second} and {third}", help
        )
    if options.get("backend") == "rocksdb":
        yield from _check_rocksdb(options, head)
    elif "storage" in options:
        yield _refused((*_FAULT_TOLERANCE, "storage"), "`storage` for Redis", "remove it, or set `backend: rocksdb`")
    elif not options.get("redisAddress"):
        yield _refused(_FAULT_TOLERANCE, "fault tolerance with no Redis", "add `redisAddress`")


def _check_rocksdb(options: Json, head: Pods) -> Iterator[Finding]:
    for key in filter(options.get, ("redisAddress", "redisUsername", "redisPassword", "externalStorageNamespace")):
        yield _refused((*_FAULT_TOLERANCE, key), f"`{key}` with the backend rocksdb")
    if get(options, "activePassiveHeadOptions", "enabled"):
        yield _refused((*_FAULT_TOLERANCE, "activePassiveHeadOptions"), "a passive head with the backend rocksdb")
    storage = options.get("storage", {})
    for key in filter(storage.get, ("size", "storageClassName", "accessModes") if storage.get("claimName") else ()):
        yield _refused((*_FAULT_TOLERANCE, "storage", key), f"`{key}` beside `claimName`")
    volumes = {volume["name"] for volume in head.spec.get("volumes", [])} & {"gcs-storage"}
    taken = _takes(head.ray, {"RAY_gcs_storage", "RAY_gcs_storage_path", "gcs-storage", "/data/gcs"})
    for name in sorted(volumes | taken):
        yield _refused(head.spec_at, f"`{name}` on the head, as it sets that itself for rocksdb")


def _takes(container: Json, reserved: set[str]) -> set[str]:
    mounts = {mount[key] for mount in container.get("volumeMounts", []) for key in ("name", "mountPath")}
    return reserved & {*variables(container), *mounts}


def check_tls(subject: Subject) -> Iterator[Finding]:
    if get(subject.cluster, "tlsOptions", "enabled"):
        autoscaler = ((*CLUSTER, "autoscalerOptions"), subject.cluster.get("autoscalerOptions", {}))
        for at, container in (*((pods.ray_at, pods.ray) for pods in subject.groups), autoscaler):
            for name in sorted(_takes(container, {*_TLS_VARIABLES, "ray-tls", "/etc/ray/tls"})):
                yield _refused(at, f"`{name}` beside `tlsOptions`, as it sets that itself")


def check_network_policy(subject: Subject) -> Iterator[Finding]:
    if (policy := subject.cluster.get("networkPolicy")) is None:
        return
    at, names = (*CLUSTER, "networkPolicy"), [pods.name for pods in subject.groups[1:]]
    idle = {"DenyAllEgress": "ingressRules", "DenyAllIngress": "egressRules"}.get(policy.get("mode"))
    targets: list[tuple[Location, Json]] = [((*at, key), policy.get(key, {})) for key in ("head", "worker")]
    targets += [((*at, "workerGroups", index), rules) for index, rules in enumerate(policy.get("workerGroups", []))]
    for where, rules in targets:
        if idle and rules.get(idle):
            yield _refused((*where, idle), f"`{idle}` in the mode {policy['mode']}, which leaves that way open")
        if "groupName" in rules and rules["groupName"] not in names:
            yield _refused(
                (*where, "groupName"),
                f"rules for `{rules['groupName']}`, which is no group",
                f"use one of: {', '.join(names)}",
            )
    for pods in (pods for pods in subject.groups if not re.fullmatch(DNS_LABEL, pods.name)):
        yield _refused(
            (*pods.at, "groupName"), f"the name {pods.name!r} beside `networkPolicy`", "use lower case and '-'"
        )


def check_history_server(subject: Subject) -> Iterator[Finding]:
    if (collector := get(subject.cluster, "historyServerOptions", "collectorOptions")) is None:
        return
    at, env = (*CLUSTER, "historyServerOptions", "collectorOptions", "env"), variables(collector)
    for name in sorted(_COLLECTORS_OWN & env.keys()):
        yield _refused(at, f"{name} for the collector, as it sets that itself")
    given = {name for name, entry in env.items() if entry.get("value") or "valueFrom" in entry}
    backend = (get(env, "STORAGE_BACKEND", "value") or "").upper()
    needs = _STORAGE_NEEDS.get(backend, []) if backend else ["STORAGE_BACKEND"]
    if backend == "AZUREBLOB":
        either = [] if given & {"AZURE_STORAGE_CONNECTION_STRING"} else _AZURE["default"]
        needs = _AZURE.get((get(env, "AZURE_STORAGE_AUTH_MODE", "value") or "").strip().lower(), either)
    for name in (name for name in needs if name not in given or not backend):
        yield _refused(at, f"a collector with no value for {name}", "add it to the collector's `env`")
    for pods in subject.groups:
        if any(container["name"] == "ray-history-collector" for container in pods.spec["containers"]):
            yield _refused((*pods.spec_at, "containers"), "a container named `ray-history-collector`", "rename it")


def check_gates(subject: Subject) -> Iterator[Finding]:
    cluster, tolerance = subject.cluster, subject.cluster.get("gcsFaultToleranceOptions", {})
    uses: dict[str, list[Location]] = {
        "RayClusterNetworkPolicy": [(*CLUSTER, "networkPolicy")] * ("networkPolicy" in cluster),
        "RayClusterMTLS": [(*CLUSTER, "tlsOptions")] * ("tlsOptions" in cluster),
        "RayClusterHistoryServer": [(*CLUSTER, "historyServerOptions")] * ("historyServerOptions" in cluster),
        "GCSFaultToleranceEmbeddedStorage": [(*_FAULT_TOLERANCE, "backend")] * (tolerance.get("backend") == "rocksdb"),
        "GCSFaultToleranceActivePassiveHead": [(*_FAULT_TOLERANCE, "activePassiveHeadOptions")]
        * bool(get(tolerance, "activePassiveHeadOptions", "enabled")),
        "NodeLabelDelivery": [(*pods.at, "labelRefs") for pods in subject.groups if pods.group.get("labelRefs")],
        "RayJobDeletionPolicy": [(*pods.at, "suspend") for pods in subject.groups if pods.group.get("suspend")],
    }
    for gate, places in uses.items() if subject.gates is not None else ():
        for at in () if (subject.gates or {}).get(gate, gate == "RayJobDeletionPolicy") else places:
            help = f"add `{gate}: true` to the operator's `feature_gates`"
            yield Finding("feature-gate", at, f"needs the feature gate {gate}, which is off", help)


OPERATOR_RULES = (
    *(check_top, check_autoscaler, check_fault_tolerance),
    *(check_tls, check_network_policy, check_history_server, check_gates),
)
