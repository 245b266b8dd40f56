"""Pulumi components that put Ray Serve applications on Kubernetes."""

from importlib import import_module
from typing import TYPE_CHECKING

from rayserve_infra.spec.availability import Availability, FaultTolerance
from rayserve_infra.spec.deployment import (
    AutoscalingConfig,
    AutoscalingPolicy,
    BackpressureConfig,
    Deployment,
    DeploymentActor,
    DeploymentOptions,
    GangSchedulingConfig,
    RequestRouterConfig,
)
from rayserve_infra.spec.groups import Head, SecretKey, WorkerGroup
from rayserve_infra.spec.llm import (
    AcceleratorConfig,
    CallbackConfig,
    CloudMirrorConfig,
    ExtraFiles,
    IngressClsConfig,
    LlmArgs,
    LlmConfig,
    LoraConfig,
    ModelLoadingConfig,
    PlacementGroupConfig,
)
from rayserve_infra.spec.model_files import ModelFiles
from rayserve_infra.spec.monitoring import Monitoring
from rayserve_infra.spec.network import Expose, HttpRoute, Ingress, LoadBalancer, NetworkPolicy, Peer
from rayserve_infra.spec.operator import OperatorResources, OperatorSpec
from rayserve_infra.spec.pods import Security, ServiceAccount, Volume
from rayserve_infra.spec.pools import (
    AksPoolSpec,
    AutopilotPoolSpec,
    EksPoolSpec,
    ExistingNodesSpec,
    GkePoolSpec,
    KarpenterPoolSpec,
    Machine,
    PoolDescription,
    Taint,
)
from rayserve_infra.spec.registry import Registry
from rayserve_infra.spec.runtime import ActorOptions, Fallback, LoggingConfig, Pip, RuntimeEnv, RuntimeEnvConfig, Uv
from rayserve_infra.spec.serve import (
    Application,
    ControllerOptions,
    GrpcOptions,
    HttpOptions,
    LlmApplication,
    TracingConfig,
)
from rayserve_infra.spec.service import Auth, Checks, ServiceSpec, Wait
from rayserve_infra.spec.stack import StackSpec
from rayserve_infra.spec.trust import CaBundle

if TYPE_CHECKING:
    from rayserve_infra.resources.cluster import Cluster
    from rayserve_infra.resources.config import read_stack_settings
    from rayserve_infra.resources.operator import KubeRay
    from rayserve_infra.resources.pools.aks import AksPool
    from rayserve_infra.resources.pools.autopilot import AutopilotPool
    from rayserve_infra.resources.pools.eks import EksPool
    from rayserve_infra.resources.pools.existing_nodes import ExistingNodePool
    from rayserve_infra.resources.pools.gke import GkePool
    from rayserve_infra.resources.pools.karpenter import KarpenterPool
    from rayserve_infra.resources.pools.pool import Pool
    from rayserve_infra.resources.pools.referenced import ReferencedPool
    from rayserve_infra.resources.service import RayService
    from rayserve_infra.resources.stack import ServeStack
else:
    # Loaded on first use, so that the models can be used without starting Pulumi's SDK.
    _RESOURCES = {
        "Cluster": "cluster",
        "read_stack_settings": "config",
        "KubeRay": "operator",
        "ExistingNodePool": "pools.existing_nodes",
        "AksPool": "pools.aks",
        "AutopilotPool": "pools.autopilot",
        "EksPool": "pools.eks",
        "GkePool": "pools.gke",
        "KarpenterPool": "pools.karpenter",
        "Pool": "pools.pool",
        "ReferencedPool": "pools.referenced",
        "RayService": "service",
        "ServeStack": "stack",
    }

    def __getattr__(name: str) -> object:
        if name not in _RESOURCES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.resources.{_RESOURCES[name]}"), name)


__all__ = [
    "AcceleratorConfig",
    "ActorOptions",
    "AksPool",
    "AksPoolSpec",
    "Application",
    "Auth",
    "AutopilotPool",
    "AutopilotPoolSpec",
    "AutoscalingConfig",
    "AutoscalingPolicy",
    "Availability",
    "BackpressureConfig",
    "CaBundle",
    "CallbackConfig",
    "Checks",
    "CloudMirrorConfig",
    "Cluster",
    "ControllerOptions",
    "Deployment",
    "DeploymentActor",
    "DeploymentOptions",
    "EksPool",
    "EksPoolSpec",
    "ExistingNodePool",
    "ExistingNodesSpec",
    "Expose",
    "ExtraFiles",
    "Fallback",
    "FaultTolerance",
    "GangSchedulingConfig",
    "GkePool",
    "GkePoolSpec",
    "GrpcOptions",
    "Head",
    "HttpOptions",
    "HttpRoute",
    "Ingress",
    "IngressClsConfig",
    "KarpenterPool",
    "KarpenterPoolSpec",
    "KubeRay",
    "LlmApplication",
    "LlmArgs",
    "LlmConfig",
    "LoadBalancer",
    "LoggingConfig",
    "LoraConfig",
    "Machine",
    "ModelFiles",
    "ModelLoadingConfig",
    "Monitoring",
    "NetworkPolicy",
    "OperatorResources",
    "OperatorSpec",
    "Peer",
    "Pip",
    "PlacementGroupConfig",
    "Pool",
    "PoolDescription",
    "RayService",
    "ReferencedPool",
    "Registry",
    "RequestRouterConfig",
    "RuntimeEnv",
    "RuntimeEnvConfig",
    "SecretKey",
    "Security",
    "ServeStack",
    "ServiceAccount",
    "ServiceSpec",
    "StackSpec",
    "Taint",
    "TracingConfig",
    "Uv",
    "Volume",
    "Wait",
    "WorkerGroup",
    "read_stack_settings",
]
