"""Every kind of pool."""

from typing import Annotated, get_args

from pydantic import Field

from rayserve_infra.spec.pools.aks import AksPoolSpec
from rayserve_infra.spec.pools.aws import EksPoolSpec, KarpenterPoolSpec
from rayserve_infra.spec.pools.base import GPU_LABEL, POOL_LABEL, Machine, PoolBase, PoolDescription, Taint
from rayserve_infra.spec.pools.existing_nodes import ExistingNodesSpec
from rayserve_infra.spec.pools.gke import AutopilotPoolSpec, GkePoolSpec

_AnyPool = (
    ExistingNodesSpec
    | PoolDescription
    | GkePoolSpec
    | AutopilotPoolSpec
    | EksPoolSpec
    | KarpenterPoolSpec
    | AksPoolSpec
)
PoolSpec = Annotated[_AnyPool, Field(discriminator="kind")]
POOL_KINDS: tuple[str, ...] = tuple(model.model_fields["kind"].default for model in get_args(_AnyPool))

__all__ = [
    "GPU_LABEL",
    "POOL_KINDS",
    "POOL_LABEL",
    "AksPoolSpec",
    "AutopilotPoolSpec",
    "EksPoolSpec",
    "ExistingNodesSpec",
    "GkePoolSpec",
    "KarpenterPoolSpec",
    "Machine",
    "PoolBase",
    "PoolDescription",
    "PoolSpec",
    "Taint",
]
