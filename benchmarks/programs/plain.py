"""KubeRay and a RayService, as one writes them without the library."""

import os
from pathlib import Path

import pulumi
import pulumi_kubernetes as k8s
import yaml

cluster = k8s.Provider("cluster", context=os.environ["BENCH_CONTEXT"])
chart = k8s.helm.v4.Chart(
    "kuberay-operator",
    chart=os.environ["BENCH_CHART"],
    namespace="default",
    values=yaml.safe_load(os.environ["BENCH_VALUES"]),
    opts=pulumi.ResourceOptions(provider=cluster),
)
service = yaml.safe_load(Path(os.environ["BENCH_SERVICE"]).read_bytes())
k8s.apiextensions.CustomResource(
    "service",
    api_version=service["apiVersion"],
    kind=service["kind"],
    metadata=service["metadata"],
    spec=service["spec"],
    opts=pulumi.ResourceOptions(provider=cluster, depends_on=[chart]),
)
