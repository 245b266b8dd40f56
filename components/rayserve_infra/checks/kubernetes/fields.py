"""The fields of a RayService, as of KubeRay 1.8. Those of Kubernetes' own types come from `lightkube`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, Union, get_args, get_origin, get_type_hints


@dataclass(frozen=True)
class Field:
    shape: Any
    required: bool = False
    since: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class MapOf:
    shape: Any


class Quantity:
    pass


class IntOrText:
    pass


# A shape is a type, a set of words, a range, a list of one shape, a mapping of fields, or a Kubernetes type's name.
_TEXTS = MapOf(str)
_NATURAL, _POSITIVE = range(2**31), range(1, 2**31)
_PULL_POLICY = {"Always", "IfNotPresent", "Never"}
_SERVICE_TYPE = {"ClusterIP", "NodePort", "LoadBalancer", "ExternalName"}
_MANAGER = {"ray.io/kuberay-operator", "kueue.x-k8s.io/multikueue"}
_METADATA = {"annotations": _TEXTS, "labels": _TEXTS, "finalizers": [str], "name": str, "namespace": str}
_SIDECAR = {"image": str, "imagePullPolicy": _PULL_POLICY, "env": ["EnvVar"], "resources": "ResourceRequirements"}
_CREDENTIAL = {"value": str, "valueFrom": "EnvVarSource"}
_RULES = {
    "ingressRules": ["networking_v1.NetworkPolicyIngressRule"],
    "egressRules": ["networking_v1.NetworkPolicyEgressRule"],
}
_GROUP = {
    "labels": _TEXTS,
    "rayStartParams": _TEXTS,
    "resources": _TEXTS,
    "template": Field({"metadata": _METADATA, "spec": Field("PodSpec", required=True)}, required=True),
}
_INGRESS = {
    "host": str,
    "path": str,
    "pathType": {"Exact", "Prefix", "ImplementationSpecific"},
    "tls": ["networking_v1.IngressTLS"],
}
_HEAD = _GROUP | {
    "enableIngress": bool,
    "headService": "Service",
    "ingressOptions": Field(_INGRESS, since=(1, 7)),
    "serviceType": _SERVICE_TYPE,
}
_WORKER = _GROUP | {
    "groupName": Field(str, required=True),
    **dict.fromkeys(("replicas", "minReplicas", "maxReplicas", "numOfHosts", "idleTimeoutSeconds"), _NATURAL),
    "labelRefs": Field([{"name": str, "valueFrom": Field(object, required=True)}], since=(1, 8)),
    "priority": Field(int, since=(1, 7)),
    "scaleStrategy": {"workersToDelete": [str], "scaleGate": Field([{"type": str}], since=(1, 8))},
    "suspend": bool,
}
_AUTOSCALER = _SIDECAR | {
    "args": Field([str], since=(1, 7)),
    "command": Field([str], since=(1, 7)),
    "envFrom": ["EnvFromSource"],
    "idleTimeoutSeconds": _NATURAL,
    "securityContext": "SecurityContext",
    "upscalingMode": {"Default", "Aggressive", "Conservative"},
    "version": {"v1", "v2"},
    "volumeMounts": ["VolumeMount"],
}
_LEASE = dict.fromkeys(("leaseDurationSeconds", "renewDeadlineSeconds", "retryPeriodSeconds"), _POSITIVE)
_STORAGE = {
    **dict.fromkeys(("claimName", "storageClassName", "subPath"), str),
    "accessModes": [str],
    "deletionPolicy": {"DeleteWithCluster", "Retain"},
    "size": Quantity,
}
_FAULT_TOLERANCE = {
    "activePassiveHeadOptions": Field({"enabled": bool, **_LEASE}, since=(1, 8)),
    "backend": Field({"redis", "rocksdb"}, since=(1, 7)),
    "externalStorageNamespace": str,
    "redisAddress": str,
    "redisPassword": _CREDENTIAL,
    "redisUsername": _CREDENTIAL,
    "storage": Field(_STORAGE, since=(1, 7)),
}
_NETWORK_POLICY = {
    "mode": {"DenyAll", "DenyAllIngress", "DenyAllEgress"},
    "head": _RULES,
    "worker": _RULES,
    "workerGroups": [_RULES | {"groupName": Field(str, required=True)}],
}
_COLLECTOR = _SIDECAR | {"securityContext": Field("SecurityContext", since=(1, 8))}
_CLUSTER = {
    "authOptions": {
        "mode": {"disabled", "token"},
        "secretName": Field(str, since=(1, 6)),
        "enableK8sTokenAuth": Field(bool, since=(1, 6)),
    },
    "autoscalerOptions": _AUTOSCALER,
    "enableInTreeAutoscaling": bool,
    "gcsFaultToleranceOptions": _FAULT_TOLERANCE,
    "headGroupSpec": Field(_HEAD, required=True),
    "headServiceAnnotations": _TEXTS,
    "historyServerOptions": Field({"collectorOptions": Field(_COLLECTOR, required=True)}, since=(1, 7)),
    "idleSuspend": Field(bool, since=(1, 8)),
    "idleTerminationOptions": Field(object, since=(1, 8)),
    "managedBy": _MANAGER,
    "networkPolicy": Field(_NETWORK_POLICY, since=(1, 7)),
    "rayVersion": str,
    "suspend": bool,
    "tlsOptions": Field({"enabled": bool}, since=(1, 7)),
    "upgradeStrategy": Field({"type": {"Recreate", "None"}}, since=(1, 6)),
    "workerGroupSpecs": [_WORKER],
}
_GATEWAY = {"name": Field(str, required=True), "namespace": str, "port": range(1, 2**16), "sectionName": str}
_STEPS = {
    "gatewayClassName": str,
    "gatewayRef": Field(_GATEWAY, since=(1, 8)),
    "intervalSeconds": Field(_POSITIVE, required=True),
    "maxSurgePercent": range(101),
    "stepSizePercent": Field(range(101), required=True),
}
_SPEC = {
    "deploymentUnhealthySecondThreshold": int,
    "excludeHeadPodFromServeSvc": bool,
    "managedBy": Field(_MANAGER, since=(1, 6)),
    "rayClusterConfig": Field(_CLUSTER, required=True),
    "rayClusterDeletionDelaySeconds": _NATURAL,
    "serveConfigV2": str,
    "serveService": "Service",
    "serviceUnhealthySecondThreshold": int,
    "suspend": Field(bool, since=(1, 7)),
    "upgradeStrategy": {
        "type": {"NewCluster", "NewClusterWithIncrementalUpgrade", "None"},
        "clusterUpgradeOptions": _STEPS,
    },
}
RAY_SERVICE = {"apiVersion": str, "kind": str, "metadata": "meta_v1.ObjectMeta", "spec": Field(_SPEC, required=True)}

_PORT = range(1, 2**16)
# What the generated types leave as plain text or mappings.
_NARROWER: dict[str, Any] = {
    **dict.fromkeys(("limits", "requests", "overhead"), MapOf(Quantity)),
    **dict.fromkeys(("sizeLimit", "divisor"), Quantity),
    **dict.fromkeys(("containerPort", "ServicePort.port"), _PORT),
    "metadata": _METADATA,
    "imagePullPolicy": _PULL_POLICY,
    "protocol": {"TCP", "UDP", "SCTP"},
    "PodSpec.restartPolicy": {"Always", "OnFailure", "Never"},
    "ServiceSpec.type": _SERVICE_TYPE,
    "Toleration.operator": {"Equal", "Exists", "Lt", "Gt", ""},
    "Toleration.effect": {"NoSchedule", "PreferNoSchedule", "NoExecute", ""},
}


def fields_of(shape: Any) -> Mapping[str, Field]:
    """Empty for a shape that has none."""
    if isinstance(shape, str):
        return _kubernetes_fields(shape)
    if isinstance(shape, list):
        return fields_of(shape[0])
    given = shape.items() if isinstance(shape, dict) else ()
    return {name: inner if isinstance(inner, Field) else Field(inner) for name, inner in given}


@cache
def _kubernetes_fields(name: str) -> dict[str, Field]:
    module, _, kind = name.rpartition(".")
    # Imported only for a service with a patch, as it takes a tenth of a second.
    hints = get_type_hints(getattr(import_module(f"lightkube.models.{module or 'core_v1'}"), kind))
    fields = {}
    for attribute, hint in hints.items():
        key = attribute.rstrip("_")
        shape = _NARROWER.get(f"{kind}.{key}") or _NARROWER.get(key) or _shape_of(hint)
        fields[key] = Field(shape, required=type(None) not in get_args(hint))
    return fields


def _shape_of(hint: Any) -> Any:
    choices = [choice for choice in get_args(hint) if choice is not type(None)]
    if get_origin(hint) is Union:
        return _shape_of(choices[0]) if len(choices) == 1 else IntOrText
    if get_origin(hint) is list:
        return [_shape_of(choices[0])]
    if hint.__module__.startswith("lightkube"):
        return f"{hint.__module__.rpartition('.')[2]}.{hint.__name__}"
    return _TEXTS if hint is dict else hint if hint in (str, int, bool) else object
