"""How a node on AWS is set up, whether a node group or Karpenter starts it."""

from rayserve_infra.spec.pools.aws import AwsPoolSpec


def pod_disk(pool: AwsPoolSpec) -> str:
    """The device that holds images and pods' files."""
    return "/dev/xvdb" if pool.os == "bottlerocket" else "/dev/xvda"


def metadata_hops(pool: AwsPoolSpec) -> int:
    """A pod is one hop further from the instance's credentials than its node."""
    return 1 if pool.workload_identity else 2


def user_data(pool: AwsPoolSpec) -> str | None:
    """The settings of Bottlerocket's own device plugin, as TOML."""
    if pool.os != "bottlerocket":
        return None
    lines = []
    if pool.time_slices:
        lines += [
            'device-sharing-strategy = "time-slicing"',
            f"time-slicing.replicas = {pool.time_slices}",
            # Or the node would offer `nvidia.com/gpu.shared`, which Ray does not take for a GPU.
            "time-slicing.rename-by-default = false",
        ]
    if pool.mig_profile and pool.card:
        lines += [
            'device-partitioning-strategy = "mig"',
            f'mig.profile."{pool.card.ray.lower()}.{pool.card.memory_gb}gb" = "{pool.mig_profile}"',
        ]
    return "\n".join(["[settings.kubelet-device-plugins.nvidia]", *lines, ""]) if lines else None
