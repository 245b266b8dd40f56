"""The local cluster's nodes and addresses. None of them exists outside its network namespace."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Node:
    name: str
    address: str
    pod_subnet: str
    gpus: int = 0


CPU_NODE = Node("cpu-node", "10.200.0.11", "10.244.1.0/24")
# Enough for two replicas and for the second cluster of an upgrade.
GPU_NODE = Node("gpu-node", "10.200.0.12", "10.244.2.0/24", gpus=4)
NODES = (CPU_NODE, GPU_NODE)

CONTROL_ADDRESS = "10.200.0.10"
API_PORT = 6443
POD_RANGE = "10.244.0.0/16"
SERVICE_RANGE = "10.96.0.0/16"
API_SERVICE_ADDRESS = "10.96.0.1"
FILE_SERVER_PORT = 8081
MODEL_URL = f"http://{CONTROL_ADDRESS}:{FILE_SERVER_PORT}"
CONTEXT = "rayserve-sandbox"
