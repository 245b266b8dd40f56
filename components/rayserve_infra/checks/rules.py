"""Every rule that a check can report. `docs/rules.md` is made from this."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from rayserve_infra.findings import Finding, nearest
from rayserve_infra.spec.service import Checks

ERROR, WARNING, EITHER = "error", "warning", "error or warning"


@dataclass(frozen=True)
class Rule:
    severity: str
    finds: str
    relies_on: frozenset[str] = frozenset()
    """It says nothing while a setting under one of these keys cannot be read."""
    can_be_silenced: bool = True


def _fixed(finds: str, *relies_on: str) -> Rule:
    """Nothing can be rendered or deployed while it holds."""
    return Rule(ERROR, finds, frozenset(relies_on), can_be_silenced=False)


def _rule(severity: str, finds: str, *relies_on: str) -> Rule:
    return Rule(severity, finds, frozenset(relies_on))


_SIZES = (
    *("head", "workers", "pools", "patch", "ray_actor_options", "autoscaling_config", "args", "target_capacity"),
    *("placement_group_bundles", "gpus", "num_gpus", "pool"),
)
_POOLS = ("head", "workers", "pools", "patch", "upgrade_strategy", "suspended")

FAMILIES: dict[str, dict[str, Rule]] = {
    "Reading the settings": {
        "unreadable-file": _fixed(
            "A file that is missing, is not YAML, has a duplicate key or a tab, or is past a limit"
        ),
        "unquoted-text": Rule(
            EITHER,
            "An unquoted date or very long number, which Pulumi changes. A warning for `y` or `n` in a RayService.",
            can_be_silenced=False,
        ),
        "unread-key": _rule(WARNING, "A setting outside `config:`, or without its `rayserve:`"),
        "unfilled": _fixed("A `<fill: ...>` that is still there"),
        "unknown-setting": _fixed("A misspelt or misplaced key, with the nearest name or the place where it belongs"),
        "missing-setting": _fixed("A required key that is absent"),
        "invalid-setting": _fixed("A value of the wrong kind, or settings that exclude each other"),
        "unknown-rule": _fixed("A name under `checks.ignore` that is no rule, or one that cannot be silenced"),
        "unknown-pool": _fixed("A `pool` that the stack does not declare", "pools"),
        "chart-path": _fixed("An operator chart that cannot be read"),
        "chart-version": _fixed("An operator `version` that differs from its local chart's"),
        "plain-secret": _fixed("A token or Redis's password in a stack file, in plain text"),
        "exposed-secret": _fixed(
            "A secret in the Serve config or a patch, which anyone who reads the RayService would see"
        ),
        "code-folder": _fixed("A `code` folder that is missing, empty or unreadable"),
        "code-link": _fixed("A link that leads out of a `code` folder"),
        "code-too-large": _fixed("A `code` folder that does not fit a ConfigMap"),
        "code-secret": _rule(WARNING, "Files of a `code` folder that look like secrets, and stay behind"),
    },
    "Fit": {
        "not-offered": _rule(ERROR, "A GPU, accelerator type, label or custom resource that no group offers", *_SIZES),
        "replica-too-large": _rule(ERROR, "A replica or a bundle that fits into no pod", *_SIZES),
        "replicas-do-not-fit": _rule(
            EITHER,
            "Minimum replicas that cannot be packed into the groups at their ceiling. "
            "A warning if it takes one replica of a deployment whose count is left to the code.",
            *_SIZES,
        ),
        "fit-undecided": _rule(WARNING, "A packing so tight that the search was given up", *_SIZES),
        "maximum-unreachable": _rule(
            WARNING, "A `max_replicas`, of a deployment or a group, that can never be reached", *_SIZES
        ),
        "no-room-to-surge": _rule(WARNING, "`max_surge_percent` with no room for one more replica", *_SIZES),
        "update-stuck": _rule(
            ERROR,
            "More replicas, or a surge, of a new size, with no room beside the running ones. It needs the cluster.",
        ),
        "gpu-unclaimed": _rule(
            WARNING,
            "GPUs that no deployment asks for, where the config sizes every one that it lists",
            *_SIZES,
            "deployments",
        ),
        "no-scale-from-zero": _rule(
            WARNING,
            "An accelerator type or a MIG slice that Ray's autoscaler cannot know an empty group to have",
            *_SIZES,
        ),
        "nowhere-to-run": _rule(
            EITHER, "No workers, and a head that runs no replicas. A warning if no pod offers a CPU.", *_SIZES
        ),
        "pod-too-large": _rule(ERROR, "A pod that its pool's machine cannot hold, with its sidecars", *_POOLS),
        "pod-tight": _rule(WARNING, "A pod within a tenth of its machine's CPU or memory", *_POOLS),
        "pool-too-small": _rule(ERROR, "More pods, over all services, than a pool's nodes can hold", *_POOLS),
        "no-room-to-upgrade": _rule(
            EITHER, "No room on a pool for a second cluster. An error when the change in hand starts one.", *_POOLS
        ),
    },
    "Pools": {
        "node-taken": _fixed("A node that is in two pools"),
        "unknown-machine": _rule(WARNING, "A machine type that is not in the table, with no `machine`", "pools"),
        "zones-unset": _rule(WARNING, "A GKE pool with GPUs or a minimum, and no `zones`", "pools"),
        "needs-autoscaler": _rule(WARNING, "A pool that only Cluster Autoscaler or Karpenter would grow", "pools"),
        "head-on-spot": _rule(WARNING, "A head on a spot pool", *_POOLS),
        "shared-gpu": _rule(ERROR, "More than one GPU of a time-sliced card", *_POOLS),
        "gpu-required": _rule(ERROR, "A pod with no GPU on a GPU pool of Autopilot", *_POOLS),
    },
    "Serve": {
        "duplicate-name": _rule(
            ERROR, "Two applications, deployments, models, groups, containers or volumes of one name", "name"
        ),
        "duplicate-route": _rule(ERROR, "Two applications on one route", "route_prefix", "import_path"),
        "nested-route": _rule(
            WARNING, "A route under another, with which application gets what", "route_prefix", "import_path"
        ),
        "import-path": _fixed("An import path that is a file's name, or has no attribute"),
        "module-missing": _rule(
            EITHER,
            "A module or attribute that Ray's own image or the shipped folder lacks. "
            "A warning if your image or a package may still have it.",
            *("code", "runtime_env", "working_dir", "pip", "image", "pod_patch", "patch", "env"),
        ),
        "replicas-with-autoscaling": _rule(ERROR, "A fixed `num_replicas`, or an external scaler, beside autoscaling"),
        "replica-bounds": _rule(
            ERROR,
            "A minimum over a maximum, also over Ray's default maximum of 1",
            "autoscaling_config",
            "num_replicas",
        ),
        "gang-size": _rule(ERROR, "A replica count that is no multiple of the gang's size"),
        "bad-bundle": _rule(
            ERROR, "An empty bundle, or a first bundle that does not hold the replica", "ray_actor_options"
        ),
        "local-path": _rule(ERROR, "A local path as `working_dir`, in `py_modules`, or as `pip`"),
        "bad-archive": _rule(ERROR, "A `working_dir` or module at an address that Ray cannot fetch or unpack"),
        "runtime-env-clash": _rule(ERROR, "Keys of a `runtime_env` that exclude each other, such as `pip` and `uv`"),
        "ray-pinned": _rule(ERROR, "`ray` pinned to another version in `pip` or `uv`", "ray_version"),
        "no-proxy": _rule(
            EITHER,
            "Proxy settings that leave the service never ready. A warning for a RayService with no application.",
            "route_prefix",
            "workers",
        ),
        "proxy-tls": _rule(WARNING, "TLS on Serve's proxies, which KubeRay probes over plain HTTP"),
        "port-clash": _rule(ERROR, "A port of Serve that Ray or Serve already uses", "port"),
    },
    "Versions": {
        "bad-version": _fixed("A version that is none, or no `ray_version` for an image of your own"),
        "ray-version": _rule(
            EITHER,
            "An official image with another Ray than the service's, or another Python than the head's. "
            "A warning for a RayService's `rayVersion`.",
        ),
        "version-unsupported": _rule(
            EITHER, "Ray outside 2.43 to 2.61, or KubeRay outside 1.6 to 1.8. An error only for Ray 1."
        ),
        "field-too-new": _rule(ERROR, "A field or an address that is newer than the Ray or KubeRay in use"),
        "field-removed": _rule(
            ERROR,
            "A field under `extra` that this Ray no longer has, or a RayService's old `serveConfig`",
            "ray_version",
        ),
        "extra-unknown": _rule(
            EITHER, "A field under `extra` that no supported Ray has. A warning where Ray drops it.", "ray_version"
        ),
        "token-unsupported": _rule(ERROR, "A token before Ray 2.52 or KubeRay 1.6"),
        "token-default": _rule(
            ERROR, "Ray 2.61 with no token and nothing that turns tokens off", "ray_version", "auth"
        ),
    },
    "Kubernetes": {
        "bad-patch": _fixed("A patch that breaks the RayService, or changes what the wait relies on", "workers"),
        "unknown-field": _rule(ERROR, "A misspelt or misplaced field in a patch"),
        "invalid-field": _rule(
            ERROR, "A field of a patch that is of the wrong kind, or a required one that is absent", "workers"
        ),
        "operator-refuses": _rule(ERROR, "What KubeRay rejects once the API server has accepted the object", "workers"),
        "start-parameter": _rule(
            EITHER, "A `rayStartParams` entry that Ray refuses. A warning if it is unknown, or bash may take it apart."
        ),
        "autoscaler-fails": _rule(ERROR, "A group with no CPU at all beside Ray's autoscaler"),
        "feature-gate": _rule(ERROR, "A field whose feature gate is off in the operator", "operator"),
        "namespace-unwatched": _rule(ERROR, "A namespace that the operator does not watch", "namespace"),
        "bad-name": _rule(ERROR, "A name or label that is too long, or has a character that Kubernetes refuses"),
        "bad-image": _rule(ERROR, "An image reference with a space or a capital, say, or a container with none"),
        "memory-unit": _rule(ERROR, "Memory such as `512m`, which is half a byte"),
        "request-over-limit": _rule(
            ERROR, "A request over its limit, or a GPU request that differs from it", "cpu", "memory", "gpus"
        ),
        "serve-unpublished": _rule(
            EITHER, "Ports that leave Serve or the dashboard out of their Service. A warning for a worker's.", "port"
        ),
        "head-label": _rule(ERROR, "A label that takes the head out of its Service"),
        "mount-without-volume": _rule(ERROR, "A mount of a volume that the pod lacks", "pod_patch"),
        "taint-not-tolerated": _rule(ERROR, "A pod that cannot get past its pool's taint", "pools"),
    },
    "Production": {
        "shut-out": _rule(
            EITHER,
            "A network policy that keeps out KubeRay, or what `expose` lets in. A warning if it names no client.",
            "network_policy",
            "operator",
        ),
        "no-effect": _rule(
            EITHER, "`idle_timeout_s` with no range. A warning for Redis with no worker that serves.", "workers"
        ),
        "model-path": _rule(ERROR, "A variable or a volume that would hide what `model_files` gives", "model_files"),
        "missing-api": _rule(ERROR, "An HTTPRoute or a PodMonitor whose CRD is not installed. It needs the cluster."),
        "redis-emptied": _rule(ERROR, "Another volume for the Redis of a running service. It needs the cluster."),
        "no-storage": _rule(ERROR, "No StorageClass or free volume for Redis. It needs the cluster."),
    },
    "Risks": {
        "small-head": _rule(WARNING, "A head with under 2 GiB"),
        "moving-tag": _rule(WARNING, "In production, an image tag such as `latest` or none, or a model's branch"),
        "install-at-start": _rule(WARNING, "In production, `pip`, `uv` or `conda` packages"),
        "open-dashboard": _rule(WARNING, "A LoadBalancer, NodePort or Ingress to the head"),
        "secret-in-plain": _rule(WARNING, "A value in `env` or the Serve config that looks like a secret"),
        "fixed-redis-namespace": _rule(WARNING, "A fixed `externalStorageNamespace`, which two clusters would share"),
    },
}
RULES = {name: rule for family in FAMILIES.values() for name, rule in family.items()}


def judged(findings: Iterable[Finding], checks: Checks) -> list[Finding]:
    """Less the silenced ones, and with warnings as errors if the checks are strict."""
    kept = [f for f in findings if f.rule not in checks.ignore or not RULES[f.rule].can_be_silenced]
    return [replace(finding, severity="error") for finding in kept] if checks.strict else kept


def check_ignored(checks: Checks) -> Iterator[Finding]:
    for index, name in enumerate(checks.ignore):
        at = ("checks", "ignore", index)
        if name not in RULES:
            meant = nearest(name, RULES)
            help = f"did you mean `{meant}`?" if meant else "use the name in brackets at the end of a finding"
            yield Finding("unknown-rule", at, f"there is no rule `{name}`", help)
        elif not RULES[name].can_be_silenced:
            yield Finding("unknown-rule", at, f"`{name}` cannot be silenced", "correct what it finds")
