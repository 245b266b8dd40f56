"""What will deploy, and may hurt later."""

import re
from collections.abc import Iterable, Iterator, Mapping

from rayserve_infra.checks.secrets import looks_secret
from rayserve_infra.checks.serve.runtime_env import requirements
from rayserve_infra.checks.subject import CLUSTER, Pods, Subject, get
from rayserve_infra.findings import Finding, Location, warning
from rayserve_infra.spec.deferred import leaves
from rayserve_infra.spec.runtime import RuntimeEnv, ServeModel
from rayserve_infra.spec.serve import ServeConfig
from rayserve_infra.spec.values import IMAGE, LEAST_MEMORY, amount

_LEAST_FOR_HEAD = "2Gi"
_MOVING_TAG = r"(latest|nightly|main|master|dev|develop|stable|edge)([._-](py\d+|cu\d+|gpu|cpu|aarch64))*"


def check_head(subject: Subject) -> Iterator[Finding]:
    head = subject.head
    doors = {
        ("serviceType",): head.group.get("serviceType") in ("LoadBalancer", "NodePort"),
        ("headService", "spec", "type"): get(head.group, "headService", "spec", "type") in ("LoadBalancer", "NodePort"),
        ("enableIngress",): head.group.get("enableIngress"),
    }
    for path in filter(doors.get, doors):
        guard = (
            "with only a token as its guard"
            if get(subject.cluster, "authOptions", "mode") == "token"
            else "with no token"
        )
        message = f"opens Ray's dashboard, which runs any code that it is sent, to the outside, {guard}"
        help = "remove it; to publish Serve alone, set `spec.serveService.spec.type`"
        yield warning("open-dashboard", (*head.at, *path), message, help)
    fixed = {
        (*CLUSTER, "gcsFaultToleranceOptions", "externalStorageNamespace"): get(
            subject.cluster, "gcsFaultToleranceOptions", "externalStorageNamespace"
        ),
        ("metadata", "annotations", key := "ray.io/external-storage-namespace"): get(
            subject.manifest, "metadata", "annotations", key
        ),
    }
    for at in filter(fixed.get, fixed):
        message = f"both clusters of an upgrade would use `{fixed[at]}` in Redis, and the old one erases it"
        yield warning("fixed-redis-namespace", at, message, "remove it: KubeRay gives each cluster its own")
    memory = get(head.ray, "resources", "limits", "memory")
    if memory is not None and LEAST_MEMORY <= amount(str(memory)) < amount(_LEAST_FOR_HEAD):
        message = f"the head has {memory} for GCS, the dashboard and Serve, and may be killed for memory"
        at = (*head.ray_at, "resources", "limits", "memory")
        yield warning("small-head", at, message, f"give it {_LEAST_FOR_HEAD} at least, and more in production")


def check_pod_risks(subject: Subject, pods: Pods) -> Iterator[Finding]:
    for at, container in pods.containers():
        entries = enumerate(container.get("env", []))
        yield from _secrets_among(((*at, "env", n), entry["name"], entry.get("value")) for n, entry in entries)
        image = container.get("image")
        parts = re.fullmatch(IMAGE, image) if subject.production and isinstance(image, str) else None
        if parts and not parts["digest"] and re.fullmatch(_MOVING_TAG, parts["tag"] or "latest"):
            message = f"{image} can change under the service: a new image starts no update, and pods come to differ"
            yield warning("moving-tag", (*at, "image"), message, "use a version's tag, or a digest")


def check_runtime_risks(subject: Subject) -> Iterator[Finding]:
    for at, part in subject.parts(ServeModel):
        values = leaves(
            {key: _plain(value) for key, value in part.given().items() if at or key in ServeConfig.model_fields}
        )
        yield from _secrets_among(((*at, *where), str(where[-1]), value) for where, value in values)
    for at, env in subject.parts(RuntimeEnv):
        installs = [where[0] for where, _ in requirements(env)]
        if subject.production and installs:
            message = "every new pod installs these as it starts, which is slow and fails when the index is down"
            yield warning("install-at-start", (*at, installs[0]), message, "build them into the image")


def _plain(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else list(value) if isinstance(value, tuple) else value


def _secrets_among(entries: Iterable[tuple[Location, str, object]]) -> Iterator[Finding]:
    for at, name, value in entries:
        if looks_secret(name, value):
            message = "looks like a secret, and would stand in the RayService in plain text"
            help = "put it in the service's `env` with `pulumi config set --secret`, or as `{secret: NAME, key: KEY}`"
            yield warning("secret-in-plain", at, message, help)
