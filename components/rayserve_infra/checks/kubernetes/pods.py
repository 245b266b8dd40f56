"""Pods that Kubernetes would refuse or never place, which shows only once KubeRay makes them."""

import re
from collections import Counter
from collections.abc import Iterator

from rayserve_infra.checks.subject import CLUSTER, Pods, Subject, Unknown, get
from rayserve_infra.findings import Finding, Location, nearest
from rayserve_infra.manifests.offers import gpus_in, is_gpu
from rayserve_infra.spec.deferred import leaves
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.values import (
    DNS_LABEL,
    IMAGE,
    IMAGE_HELP,
    LABEL_HELP,
    LABEL_KEY,
    LABEL_VALUE,
    LEAST_MEMORY,
    MEMORY_HELP,
    amount,
)

_PORT_NAME = r"(?=.*[a-z])(?!.*--)[a-z0-9]([a-z0-9-]{0,13}[a-z0-9])?"
_HANDLERS = {"exec", "httpGet", "tcpSocket", "grpc"}
_NAMES_AN_OBJECT = {
    *((parent, "name") for parent in ("secretKeyRef", "configMapKeyRef", "secretRef", "configMapRef", "configMap")),
    *(("secret", "secretName"), ("persistentVolumeClaim", "claimName"), ("spec", "serviceAccountName")),
}


def _containers(subject: Subject, pods: Pods) -> list[tuple[Location, Json]]:
    """With the autoscaler, which runs the head's image unless it is given one."""
    has_autoscaler = pods.is_head and subject.cluster.get("enableInTreeAutoscaling")
    options = {"name": "autoscaler", "image": Unknown(), **subject.cluster.get("autoscalerOptions", {})}
    return pods.containers() + ([((*CLUSTER, "autoscalerOptions"), options)] if has_autoscaler else [])


def check_images(subject: Subject, pods: Pods) -> Iterator[Finding]:
    for at, container in _containers(subject, pods):
        image = container.get("image")
        if image is None:
            message = f"the container `{container['name']}` has no image"
            yield Finding("bad-image", at, message, "to change the Ray container, call it `ray`; else give it an image")
        elif isinstance(image, str) and not re.fullmatch(IMAGE, image, re.ASCII):
            yield Finding("bad-image", (*at, "image"), f"{image!r} is not an image reference", IMAGE_HELP)


def check_sizes(_: Subject, pods: Pods) -> Iterator[Finding]:
    for at, container in pods.containers():
        yield from sizes_of((*at, "resources"), container.get("resources", {}))


def sizes_of(at: Location, resources: Json) -> Iterator[Finding]:
    requests, limits = resources.get("requests", {}), resources.get("limits", {})
    for kind, sizes in (("requests", requests), ("limits", limits)):
        for name, size in sizes.items():
            where, number = (*at, kind, name), amount(str(size))
            if name == "memory" and 0 < number < LEAST_MEMORY:
                yield Finding("memory-unit", where, f"{size} means {number.normalize():f} bytes", MEMORY_HELP)
                return
            if "/" not in name and not re.fullmatch("cpu|memory|ephemeral-storage|hugepages-.+", name):
                meant = nearest(name, ["cpu", "memory", "ephemeral-storage"]) or "nvidia.com/gpu"
                yield Finding("invalid-field", where, "is not a resource of Kubernetes", f"did you mean `{meant}`?")
            elif is_gpu(name) and number != int(number):
                help = "give the pod whole GPUs, and the deployment a part of one in `num_gpus`"
                yield Finding("invalid-field", where, f"a pod cannot have {size} of a GPU", help)
    for name, size in requests.items():
        limit, where = limits.get(name), (*at, "limits" if name in limits else "requests", name)
        if limit is not None and amount(str(size)) > amount(str(limit)):
            message = f"the request of {size} {name} is over the limit of {limit}"
            yield Finding("request-over-limit", where, message, "raise the limit, or lower the request")
        elif (
            "/" in name and "kubernetes.io/" not in name and (limit is None or amount(str(size)) != amount(str(limit)))
        ):
            message = f"the request of {size} {name} needs an equal limit, and has {limit or 'none'}"
            yield Finding("request-over-limit", where, message, "give both the same value")


def _operators_volumes(subject: Subject, pods: Pods) -> list[str]:
    """KubeRay adds each only where nothing is mounted yet."""
    has_logs = "historyServerOptions" in subject.cluster or len(_containers(subject, pods)) > len(pods.containers())
    has_memory = all(mount["mountPath"] != "/dev/shm" for mount in pods.ray.get("volumeMounts", []))
    return ["ray-logs"] * has_logs + ["shared-mem"] * has_memory


def check_mounts(subject: Subject, pods: Pods) -> Iterator[Finding]:
    volumes = [volume["name"] for volume in pods.spec.get("volumes", [])] + _operators_volumes(subject, pods)
    for at, container in _containers(subject, pods):
        for index, mount in enumerate(container.get("volumeMounts", [])):
            if mount["name"] not in volumes:
                meant = nearest(mount["name"], volumes)
                help = f"did you mean `{meant}`?" if meant else "add it to the pod's `volumes`"
                message = f"the pod has no volume `{mount['name']}`"
                yield Finding("mount-without-volume", (*at, "volumeMounts", index, "name"), message, help)


def check_names(_: Subject, pods: Pods) -> Iterator[Finding]:
    yield from labels_of((*pods.at, "labels"), pods.group.get("labels", {}))
    yield from metadata_of((*pods.at, "template", "metadata"), get(pods.group, "template", "metadata"))
    yield from labels_of((*pods.spec_at, "nodeSelector"), pods.spec.get("nodeSelector", {}))
    if not re.fullmatch(LABEL_VALUE, pods.name, re.ASCII) or re.search("_|^$", pods.name):
        yield Finding(
            "bad-name",
            (*pods.at, "groupName"),
            f"{pods.name!r} cannot be part of a pod's name",
            "use letters, digits and '-', 63 at most",
        )
    volumes = [((*pods.spec_at, "volumes", index), volume) for index, volume in enumerate(pods.spec.get("volumes", []))]
    ports = [
        ((*at, "ports", n), port) for at, found in pods.containers() for n, port in enumerate(found.get("ports", []))
    ]
    for named, pattern, most in ((pods.containers(), DNS_LABEL, 63), (volumes, DNS_LABEL, 63), (ports, _PORT_NAME, 15)):
        seen = set()
        for at, name in ((at, item["name"]) for at, item in named if "name" in item):
            if not re.fullmatch(pattern, str(name)):
                help = f"use lower-case letters, digits and '-', {most} at most"
                yield Finding("bad-name", (*at, "name"), f"{name!r} is not a valid name", help)
            elif (key := (name, at[:-2] if named is ports else ())) in seen:
                yield Finding("duplicate-name", (*at, "name"), f"`{name}` is used twice in the pod", "rename one")
            else:
                seen.add(key)
    for at, container in pods.containers():
        for kind, part in (("volumeMounts", "mountPath"), ("env", "name")):
            for value, times in Counter(item[part] for item in container.get(kind, [])).items():
                if times > 1:
                    yield Finding("duplicate-name", (*at, kind), f"`{value}` is given {times} times", "keep one")


def metadata_of(at: Location, metadata: Json | None) -> Iterator[Finding]:
    yield from labels_of((*at, "labels"), get(metadata, "labels") or {})
    keys = get(metadata, "annotations") or {}
    yield from labels_of(
        (*at, "annotations"), {key: "" for key in keys if not re.fullmatch(LABEL_KEY, key.lower(), re.ASCII)}
    )


def labels_of(at: Location, labels: Json) -> Iterator[Finding]:
    for key, value in labels.items():
        for text, pattern, what in ((key, LABEL_KEY, "key"), (value, LABEL_VALUE, "value")):
            if isinstance(text, str) and not re.fullmatch(pattern, text, re.ASCII):
                yield Finding("bad-name", (*at, key), f"{text!r} is not a valid {what}", LABEL_HELP)


def check_references(_: Subject, pods: Pods) -> Iterator[Finding]:
    for at, value in leaves(pods.spec, pods.spec_at):
        is_object, is_key = at[-2:] in _NAMES_AN_OBJECT, at[-1] == "key" and str(at[-2]).endswith("KeyRef")
        pattern = r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?" if is_object else r"[\w.-]{1,253}"
        if (is_object or is_key) and isinstance(value, str) and value and not re.fullmatch(pattern, value, re.ASCII):
            help = f"use {'lower-case ' * is_object}letters, digits, '-' and '.'"
            yield Finding(
                "bad-name", at, f"{value!r} cannot be the name of {'an object' if is_object else 'a key'}", help
            )


def check_choices(_: Subject, pods: Pods) -> Iterator[Finding]:
    """Fields of which Kubernetes wants one."""
    for index, volume in enumerate(pods.spec.get("volumes", [])):
        if len(sources := sorted(volume.keys() - {"name"})) > 1:
            at = (*pods.spec_at, "volumes", index)
            yield Finding("invalid-field", at, f"has both `{sources[0]}` and `{sources[1]}`", "keep one")
    for index, toleration in enumerate(pods.spec.get("tolerations", [])):
        if toleration.get("operator") == "Exists" and toleration.get("value"):
            at = (*pods.spec_at, "tolerations", index)
            yield Finding("invalid-field", at, "has a `value` and the operator Exists", "remove one of them")
    for at, container in pods.containers():
        for index, entry in enumerate(container.get("env", [])):
            if "valueFrom" in entry and entry.get("value"):
                yield Finding("invalid-field", (*at, "env", index), "has both `value` and `valueFrom`", "keep one")
        for probe in ("readinessProbe", "livenessProbe", "startupProbe"):
            if probe in container and len(_HANDLERS & container[probe].keys()) != 1:
                help = "give one of exec, httpGet, tcpSocket and grpc: KubeRay does not add its own to a probe"
                yield Finding("invalid-field", (*at, probe), "needs exactly one way to probe", help)


def check_taints(_: Subject, pods: Pods) -> Iterator[Finding]:
    pool, spec = pods.pool, pods.spec
    if pool is None or "nodeName" in spec or not pool.selector.items() <= spec.get("nodeSelector", {}).items():
        return
    for taint in (taint for taint in pool.node_taints if taint.effect != "PreferNoSchedule"):
        if not any(tolerates(toleration, taint.model_dump()) for toleration in spec.get("tolerations", [])):
            what = "a GPU pod" if gpus_in(spec) else "the pod"
            message = (
                f"{what} does not tolerate {taint.key}={taint.value}:{taint.effect}, the taint of pool `{pool.name}`"
            )
            help = "do not remove the tolerations that the pool gives"
            yield Finding("taint-not-tolerated", (*pods.spec_at, "tolerations"), message, help)


def tolerates(toleration: Json, taint: Json) -> bool:
    same_value = toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", "")
    return same_value and all((toleration.get(key) or taint[key]) == taint[key] for key in ("key", "effect"))


POD_RULES = (check_images, check_sizes, check_mounts, check_names, check_references, check_choices, check_taints)
