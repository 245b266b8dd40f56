"""NVIDIA's device plugin, which makes a node offer its GPUs to Kubernetes."""

import json

from rayserve_infra.manifests.images import in_mirror, pull_secrets
from rayserve_infra.manifests.ownership import OWNER_LABEL
from rayserve_infra.spec.digest import digest
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.pools.base import NVIDIA_GPU, DevicePlugin
from rayserve_infra.spec.registry import Registry

PLUGIN_LABEL = "rayserve-infra/device-plugin"
PLUGIN_IMAGE = "nvcr.io/nvidia/k8s-device-plugin:v0.20.0"
_CONFIG_ANNOTATION = "rayserve-infra/device-plugin-config"
_SOCKETS = "/var/lib/kubelet/device-plugins"


def plugin_label(plugin: DevicePlugin | None, owner: str) -> dict[str, str]:
    """For a pool's nodes. A node holds one value, so it never gets two plugins."""
    if plugin is None:
        return {}
    mode = ["mig"] * plugin.mig + [f"shared-{plugin.time_slices}"] * bool(plugin.time_slices)
    return {PLUGIN_LABEL: "-".join([*(mode or ["whole"]), digest([owner, plugin.runtime_class])])}


def device_plugin(plugin: DevicePlugin, owner: str, registry: Registry) -> Json:
    label = plugin_label(plugin, owner)
    # With `single`, a MIG instance is offered as an ordinary GPU.
    config: Json = {"version": "v1", "flags": {"migStrategy": "single" if plugin.mig else "none"}}
    if plugin.time_slices:
        config["sharing"] = {"timeSlicing": {"resources": [{"name": NVIDIA_GPU, "replicas": plugin.time_slices}]}}
    env = {"CONFIG_FILE": "/config/config.json"} | ({"NVIDIA_MIG_MONITOR_DEVICES": "all"} if plugin.mig else {})
    unprivileged = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    container = {
        "name": "device-plugin",
        "image": in_mirror(PLUGIN_IMAGE, registry),
        "command": ["nvidia-device-plugin"],
        "env": [{"name": name, "value": value} for name, value in env.items()],
        # Listing MIG instances takes this capability.
        "securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}} if plugin.mig else unprivileged,
        "volumeMounts": [{"name": "sockets", "mountPath": _SOCKETS}, {"name": "config", "mountPath": "/config"}],
    }
    config_file = {"path": "config.json", "fieldRef": {"fieldPath": f"metadata.annotations['{_CONFIG_ANNOTATION}']"}}
    pod = {
        "nodeSelector": label,
        # Any taint, so that a pool that is on its way out keeps its plugin too.
        "tolerations": [{"operator": "Exists"}],
        "priorityClassName": "system-node-critical",
        "automountServiceAccountToken": False,
        **({"runtimeClassName": plugin.runtime_class} if plugin.runtime_class else {}),
        **pull_secrets(*registry.pull_secrets),
        "containers": [container],
        "volumes": [
            {"name": "sockets", "hostPath": {"path": _SOCKETS, "type": "Directory"}},
            {"name": "config", "downwardAPI": {"items": [config_file]}},
        ],
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {
            "name": f"nvidia-device-plugin-{label[PLUGIN_LABEL]}",
            "namespace": "kube-system",
            "labels": {OWNER_LABEL: owner},
            # Nodes come and go under it. A service's own wait covers the GPUs that it needs.
            "annotations": {"pulumi.com/skipAwait": "true"},
        },
        "spec": {
            "selector": {"matchLabels": label},
            "template": {
                "metadata": {"labels": label, "annotations": {_CONFIG_ANNOTATION: json.dumps(config)}},
                "spec": pod,
            },
        },
    }
