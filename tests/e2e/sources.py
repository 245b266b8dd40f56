"""All that the live tests change in the committed stack files: where things come from, the pools, and sizes."""

from sandbox.cluster.layout import CPU_NODE, GPU_NODE
from sandbox.parts.images import BAKED_IMAGE
from sandbox.project import local_sources

SMALL = {"cpu": "100m", "memory": "3Gi"}


def dev():
    return [local_sources("embedder")]


def on(node, **machine):
    return {"kind": "existing_nodes", "nodes": [node.name], "machine": machine}


def prod():
    """The local nodes take the place of the GKE pools. The services stay as they are."""
    clients = {"network_policy": {"clients": [{"namespace": "default"}]}}
    return [
        local_sources("embedder", "search"),
        {"rayserve:pools": None},
        {
            "rayserve:pools": {
                "gpu": on(GPU_NODE, gpus=GPU_NODE.gpus, accelerator_type="L4"),
                "high-memory": on(CPU_NODE, gpus=0),
            },
            "rayserve:services": {
                "embedder": {**clients, "image": BAKED_IMAGE, "head": SMALL, "workers": [{"name": "gpu", **SMALL}]},
                "search": {**clients, "image": BAKED_IMAGE, "head": SMALL, "workers": [{"name": "index", **SMALL}]},
            },
        },
    ]
