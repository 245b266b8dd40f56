"""Two teams' services, each in its own namespace, on one operator and one pool."""

import pulumi
import pulumi_kubernetes as k8s

from rayserve_infra import (
    ActorOptions,
    Application,
    Cluster,
    Deployment,
    ExistingNodePool,
    KubeRay,
    Machine,
    RayService,
    WorkerGroup,
)

cluster = Cluster("prod", context="ml-prod")
l4 = ExistingNodePool("l4", cluster=cluster, nodes=["gpu-1", "gpu-2"], machine=Machine(gpus=4, accelerator_type="L4"))
kuberay = KubeRay("kuberay", cluster=cluster, opts=pulumi.ResourceOptions(depends_on=[l4]))

for team, replicas in {"search": 2, "speech": 1}.items():
    namespace = k8s.core.v1.Namespace(team, metadata={"name": team}, opts=pulumi.ResourceOptions(provider=cluster))
    model = Deployment(name="Model", num_replicas=replicas, ray_actor_options=ActorOptions(num_gpus=1))
    service = RayService(
        team,
        operator=kuberay,
        namespace=namespace.metadata["name"],
        image=f"registry.example.com/{team}:1.0.0",
        ray_version="2.61.0",
        workers=[WorkerGroup(name="gpu", pool=l4, replicas=replicas, memory="16Gi")],
        applications=[Application(import_path=f"{team}.app:app", deployments=[model])],
    )
    pulumi.export(team, service.url)
