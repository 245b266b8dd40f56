"""The node that each cloud would start for what we send it: our labels and taints, and the cloud's own."""

from dataclasses import dataclass

EFFECTS = {"NO_SCHEDULE": "NoSchedule", "PREFER_NO_SCHEDULE": "PreferNoSchedule", "NO_EXECUTE": "NoExecute"}
GPU_TAINT = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}


@dataclass
class Marks:
    labels: dict
    taints: list


def with_taint(taints, added):
    return taints if added in taints else [*taints, added]


def in_kubernetes_spelling(taints):
    return [taint | {"effect": EFFECTS[taint["effect"]]} for taint in taints]


def gke(engine):
    pool = engine.one("NodePool")
    config = pool.inputs["nodeConfig"]
    marks = Marks(
        config["labels"] | {"cloud.google.com/gke-nodepool": pool.name}, in_kubernetes_spelling(config["taints"])
    )
    if config["spot"]:
        marks.labels["cloud.google.com/gke-spot"] = "true"
    for cards in config.get("guestAccelerators", []):
        marks.labels["cloud.google.com/gke-accelerator"] = cards["type"]
        marks.taints = with_taint(marks.taints, GPU_TAINT)
    return marks


def gke_autopilot(_):
    """A spot node with one L4."""
    labels = {"gke-accelerator": "nvidia-l4", "gke-accelerator-count": "1", "gke-spot": "true"}
    spot = {"key": "cloud.google.com/gke-spot", "value": "true", "effect": "NoSchedule"}
    return Marks({f"cloud.google.com/{key}": value for key, value in labels.items()}, [GPU_TAINT, spot])


def eks(engine):
    group = engine.one("NodeGroup")
    own = {"eks.amazonaws.com/nodegroup": group.name, "eks.amazonaws.com/capacityType": group.inputs["capacityType"]}
    return Marks(group.inputs["labels"] | own, in_kubernetes_spelling(group.inputs["taints"]))


def of_node_pool(pool):
    template = pool["spec"]["template"]
    chosen = {rule["key"]: rule["values"][0] for rule in template["spec"]["requirements"]}
    labels = template["metadata"]["labels"] | chosen | {"karpenter.sh/nodepool": pool["metadata"]["name"]}
    return Marks(labels, template["spec"].get("taints", []))


def karpenter(engine):
    return of_node_pool(engine.one("NodePool").inputs)


def aks(engine):
    pool = engine.one("AgentPool").inputs
    marks = Marks(pool["nodeLabels"] | {"kubernetes.azure.com/agentpool": pool["agentPoolName"]}, [])
    for taint in pool["nodeTaints"]:
        marks.taints.append(dict(zip(("key", "value", "effect"), taint.replace("=", ":").split(":"), strict=True)))
    if pool.get("scaleSetPriority") == "Spot":
        marks.labels["kubernetes.azure.com/priority"] = "spot"
        spot = {"key": "kubernetes.azure.com/scalesetpriority", "value": "spot", "effect": "NoSchedule"}
        marks.taints = with_taint(marks.taints, spot)
    return marks


CLOUDS = {cloud.__name__: cloud for cloud in (gke, gke_autopilot, eks, karpenter, aks)}
