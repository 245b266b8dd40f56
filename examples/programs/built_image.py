"""An image from another resource: here the output of a stack that builds it. Any `Output` will do."""

import pulumi

from rayserve_infra import Application, Cluster, KubeRay, RayService

build = pulumi.StackReference("acme/summarizer-image/prod")
service = RayService(
    "summarizer",
    operator=KubeRay("kuberay", cluster=Cluster("prod", context="ml-prod")),
    image=build.require_output("image"),
    ray_version="2.61.0",
    applications=[Application(import_path="summarizer.app:app")],
)
pulumi.export("url", service.url)
