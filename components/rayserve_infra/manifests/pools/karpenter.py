"""Karpenter's NodePool, and the node class that it starts nodes from."""

from collections.abc import Mapping, Sequence

from rayserve_infra.manifests.patch import merged
from rayserve_infra.manifests.pools.aws_nodes import metadata_hops, pod_disk, user_data
from rayserve_infra.spec.deferred import when_known
from rayserve_infra.spec.model import Json, Text
from rayserve_infra.spec.pools import KarpenterPoolSpec

_CLASSES = {False: ("karpenter.k8s.aws", "EC2NodeClass"), True: ("eks.amazonaws.com", "NodeClass")}


def node_class(pool: KarpenterPoolSpec) -> Json | None:
    """None when Auto Mode's `default` serves."""
    if pool.node_identity is None:
        return None
    spec = {
        "role": when_known(pool.node_identity, lambda role: role.rpartition("/")[2]),
        "subnetSelectorTerms": _found_by(pool.subnet_ids, pool),
        "securityGroupSelectorTerms": _found_by(pool.security_group_ids, pool),
        **({"ephemeralStorage": {"size": f"{pool.disk_gb}Gi"}} if pool.auto_mode else _instance(pool)),
    }
    group, kind = _CLASSES[pool.auto_mode]
    return _named(pool, f"{group}/v1", kind, merged(spec, pool.node_class_args))


def node_pool(pool: KarpenterPoolSpec, labels: Mapping[str, Text]) -> Json:
    group, kind = _CLASSES[pool.auto_mode]
    taints = [{key: value for key, value in taint if value} for taint in pool.node_taints]
    node = {
        "nodeClassRef": {
            "group": group,
            "kind": kind,
            "name": "default" if pool.node_identity is None else pool.pool_id,
        },
        **({"taints": taints} if taints else {}),
        # An expired node is drained whatever runs on it. Auto Mode insists on its own limit.
        **({} if pool.auto_mode else {"expireAfter": "Never"}),
    }
    # Older versions do not hold to a limit on nodes.
    cpus = {"cpu": str(pool.max_nodes * pool.listed_type.vcpus)} if pool.listed_type else {}
    spec = {
        "template": {"metadata": {"labels": dict(labels)}, "spec": node},
        "limits": {"nodes": str(pool.max_nodes), **cpus},
        # By default Karpenter evicts a model to pack nodes tighter, and for each new machine image.
        "disruption": {
            "consolidationPolicy": "WhenEmpty",
            "consolidateAfter": "5m",
            "budgets": [{"nodes": "0", "reasons": ["Drifted"]}],
        },
    }
    spec = merged(spec, pool.provider_args)
    node = spec["template"]["spec"]
    node["requirements"] = _requirements(pool, node.get("requirements", []))
    return _named(pool, "karpenter.sh/v1", "NodePool", spec)


def _named(pool: KarpenterPoolSpec, api_version: str, kind: str, spec: Json) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": pool.pool_id}, "spec": spec}


def _found_by(ids: Sequence[Text], pool: KarpenterPoolSpec) -> list[Json]:
    return [{"id": one} for one in ids] or [{"tags": {"karpenter.sh/discovery": pool.cluster_name}}]


def _instance(pool: KarpenterPoolSpec) -> Json:
    # Listing one disk drops the default for Bottlerocket's system disk.
    sizes = ({"/dev/xvda": 4} if pool.os == "bottlerocket" else {}) | {pod_disk(pool): pool.disk_gb}
    settings = user_data(pool)
    return {
        "amiSelectorTerms": [{"alias": f"{pool.os}@latest"}],
        "blockDeviceMappings": [
            {"deviceName": device, "ebs": {"volumeSize": f"{size}Gi", "volumeType": "gp3", "encrypted": True}}
            for device, size in sizes.items()
        ],
        "metadataOptions": {"httpTokens": "required", "httpPutResponseHopLimit": metadata_hops(pool)},
        **({"userData": settings} if settings else {}),
    }


def _requirements(pool: KarpenterPoolSpec, given: list[Json]) -> list[Json]:
    """One from `provider_args` takes the place of ours with the same key."""
    ours = {
        "node.kubernetes.io/instance-type": [pool.machine_type],
        "karpenter.sh/capacity-type": ["spot" if pool.spot else "on-demand"],
        "topology.kubernetes.io/zone": sorted(set(pool.zones)),
    }
    taken = [requirement.get("key") for requirement in given]
    kept = [{"key": key, "operator": "In", "values": ours[key]} for key in ours if ours[key] and key not in taken]
    return [*kept, *given]
