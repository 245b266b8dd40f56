"""NVIDIA's device plugin, once for all of a cluster's pools that share their GPUs in the same way."""

from weakref import WeakKeyDictionary, WeakValueDictionary

import pulumi
import pulumi_kubernetes as k8s

from rayserve_infra.manifests.pools.device_plugin import device_plugin
from rayserve_infra.resources.cluster import Access
from rayserve_infra.resources.component import child_options, this_stack
from rayserve_infra.spec.pools.base import DevicePlugin

# The provider keeps each of its children alive, and a strong reference from here would keep the provider.
_installed: WeakKeyDictionary[pulumi.ProviderResource, WeakValueDictionary[DevicePlugin, pulumi.Resource]]
_installed = WeakKeyDictionary()


def shared_device_plugin(plugin: DevicePlugin, access: Access, opts: pulumi.ResourceOptions | None) -> pulumi.Resource:
    """Its parent is the cluster, so that it outlasts the pool that first asked for it."""
    cluster = access.provider
    installed = _installed.setdefault(cluster, WeakValueDictionary())
    if plugin not in installed:
        manifest = device_plugin(plugin, this_stack(), access.registry)
        installed[plugin] = k8s.apps.v1.DaemonSet(
            f"{cluster.pulumi_resource_name}-{manifest['metadata']['name']}",
            metadata=manifest["metadata"],
            spec=manifest["spec"],
            opts=child_options(cluster, opts, access.context, provider=cluster),
        )
    return installed[plugin]
