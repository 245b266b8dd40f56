"""Versions of Ray and KubeRay that do not go together."""

import re
from collections.abc import Iterator
from dataclasses import replace

from packaging.version import Version

from rayserve_infra.checks.subject import CLUSTER, Pods, Subject, get, variables
from rayserve_infra.findings import Finding, Location, warning
from rayserve_infra.spec.service import TOKENS_SINCE
from rayserve_infra.spec.values import NEWEST_KUBERAY, NEWEST_RAY, OLDEST_KUBERAY, OLDEST_RAY, official_ray_version

_AUTH_MODE = "RAY_AUTH_MODE"


def _untested(at: Location, name: str, version: Version, oldest: Version, newest: Version) -> Iterator[Finding]:
    if not oldest.release[:2] <= version.release[:2] <= newest.release[:2]:
        span = f"{oldest.major}.{oldest.minor} to {newest.major}.{newest.minor}"
        message = f"{name} {version} is outside the supported {span}, so the checks may miss or misjudge a setting"
        yield warning("version-unsupported", at, message, f"use {name} {span}")


def check_kuberay_version(version: Version) -> Iterator[Finding]:
    return _untested(("version",), "KubeRay", version, OLDEST_KUBERAY, NEWEST_KUBERAY)


def check_ray_version(subject: Subject) -> Iterator[Finding]:
    for finding in _untested(("ray_version",), "Ray", subject.ray, OLDEST_RAY, NEWEST_RAY):
        # Ray 1 lacks the API that KubeRay sends the config to.
        yield (
            finding
            if subject.ray.major > 1
            else replace(finding, message=f"KubeRay cannot run Serve on Ray {subject.ray}", severity="error")
        )


def check_token(subject: Subject) -> Iterator[Finding]:
    if get(subject.cluster, "authOptions", "mode") == "token":
        at = (*CLUSTER, "authOptions")
        if not subject.claims_ray(*TOKENS_SINCE.release[:2]):
            message = f"needs Ray {TOKENS_SINCE}, and the version given is {subject.cluster.get('rayVersion', 'none')}"
            yield Finding("token-unsupported", at, message, f"use Ray {TOKENS_SINCE} or later, or remove `auth`")
        elif subject.has_kuberay(1, 6) is False and "secretName" in subject.cluster["authOptions"]:
            message = f"KubeRay {subject.kuberay} cannot take a token's Secret"
            help = f"use KubeRay {OLDEST_KUBERAY} or later, or set auth.enabled to false"
            yield Finding("token-unsupported", at, message, help)
    elif subject.ray.release >= (2, 61):
        yield from _check_token_default(subject)


def _check_token_default(subject: Subject) -> Iterator[Finding]:
    containers = [(pods.ray_at, pods.ray) for pods in subject.groups]
    if subject.cluster.get("enableInTreeAutoscaling"):
        containers.append(((*CLUSTER, "autoscalerOptions"), subject.cluster.get("autoscalerOptions", {})))
    for at, container in containers:
        env = variables(container)
        has_token = any(name.startswith("RAY_AUTH_TOKEN") for name in env) or container.get("envFrom")
        wants_token = (
            get(env, _AUTH_MODE, "value") == "token" if _AUTH_MODE in env else subject.has_kuberay(1, 8) is False
        )
        if wants_token and not has_token:
            why = (
                f"{_AUTH_MODE} asks for one"
                if _AUTH_MODE in env
                else f"KubeRay {subject.kuberay} does not turn that off"
            )
            message = f"Ray {subject.ray} does not start without a token, and {why}"
            yield Finding("token-default", (*at, "env"), message, f"turn `auth` on, or set {_AUTH_MODE} to disabled")
            return


def check_group_versions(subject: Subject, pods: Pods) -> Iterator[Finding]:
    image, at = pods.ray.get("image"), (*pods.ray_at, "image")
    if (tagged := official_ray_version(image)) and Version(tagged).release != subject.ray.release:
        message = f"holds Ray {tagged}, but the service runs Ray {subject.ray}"
        yield Finding("ray-version", at, message, "use one version for ray_version and all images")
    own, heads = _python_of(image), _python_of(subject.head.ray.get("image"))
    if own and heads and own != heads:
        message = f"holds Python 3.{own}, and the head's image 3.{heads}; Ray refuses a worker that differs"
        yield Finding("ray-version", at, message, f"use a tag with -py3{heads}")
    if pods.group.get("labels") and subject.ray.release < (2, 45):
        message = f"Ray {subject.ray} does not start with labels as KubeRay passes them"
        help = "use Ray 2.45 or later, or pin deployments with `resources`"
        yield Finding("field-too-new", (*pods.at, "labels"), message, help)


def _python_of(image: object) -> str | None:
    found = re.search(r"-py3(\d+)", str(image)) if official_ray_version(image) else None
    return found[1] if found else None
