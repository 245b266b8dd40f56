"""All that the live tests change in the committed stack files: where things come from, and their sizes."""

from sandbox.cluster.layout import CPU_NODE, GPU_NODE
from sandbox.parts.images import BAKED_IMAGE
from sandbox.project import local_sources

SMALL = {"cpu": "100m", "memory": "3Gi"}


def dev():
    return [local_sources("embedder")]


def prod():
    return [
        local_sources("embedder", "search"),
        {
            "rayserve:pools": {"gpu": {"nodes": [GPU_NODE.name]}, "high-memory": {"nodes": [CPU_NODE.name]}},
            "rayserve:services": {
                "embedder": {"image": BAKED_IMAGE, "head": SMALL, "workers": [{"name": "gpu", **SMALL}]},
                "search": {"image": BAKED_IMAGE, "head": SMALL, "workers": [{"name": "index", **SMALL}]},
            },
        },
    ]
