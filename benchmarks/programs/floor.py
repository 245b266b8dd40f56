"""The least that a Pulumi program on Kubernetes can do."""

import os

import pulumi
import pulumi_kubernetes as k8s

cluster = k8s.Provider("cluster", context=os.environ["BENCH_CONTEXT"])
k8s.core.v1.ConfigMap("floor", data={"key": "value"}, opts=pulumi.ResourceOptions(provider=cluster))
