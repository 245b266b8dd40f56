"""A pool of each cloud kind for tests to vary, and what it registers under Pulumi's mocks."""

from rayserve_infra import ServeStack
from tests.builders import APP, IMAGE, parse_stack
from tests.resources.conftest import Engine, Mocks

ROLE = "arn:aws:iam::111122223333:role/team/nodes"
GKE = {"kind": "gke", "cluster_name": "ml", "location": "us-east4", "machine_type": "g2-standard-8", "max_nodes": 4}
AUTOPILOT = {"kind": "gke_autopilot", "gpu_type": "nvidia-l4"}
_AWS = {"machine_type": "g6.2xlarge", "max_nodes": 4}
EKS = {"kind": "eks", "cluster_name": "ml", "node_identity": ROLE, "subnet_ids": ["subnet-1a"], **_AWS}
KARPENTER = {"kind": "karpenter", "cluster_name": "ml", "node_identity": ROLE, **_AWS}
AUTO_MODE = {"kind": "karpenter", "auto_mode": True, **_AWS}
AKS = {"kind": "aks", "cluster_name": "ml", "resource_group": "rg", "machine_type": "Standard_NC8as_T4_v3"}
AKS |= {"max_nodes": 4}
NODE_POOLS = {"gke": GKE, "eks": EKS, "karpenter": KARPENTER, "auto-mode": AUTO_MODE, "aks": AKS}

MARKS = {
    "labels": {"example.com/team": "ml"},
    "taints": [
        {"key": "example.com/a", "value": "x"},
        {"key": "example.com/b", "effect": "PreferNoSchedule"},
        {"key": "example.com/c", "value": "z", "effect": "NoExecute"},
    ],
}
_SHARED = {"time_slices": 2, "mig_profile": "1g.10gb"}
_BOTTLEROCKET_SHARED = {"os": "bottlerocket", "machine_type": "p5.48xlarge", **_SHARED}
VARIANTS = {
    **NODE_POOLS,
    **{f"{kind}-spot": pool | MARKS | {"spot": True} for kind, pool in NODE_POOLS.items()},
    **{f"{kind}-parked": NODE_POOLS[kind] | {"max_nodes": 0} for kind in ("gke", "karpenter", "aks")},
    "gke-shared": GKE | {"machine_type": "a3-ultragpu-8g", "mig_profile": "1g.18gb", "time_slices": 48},
    "gke-n1": GKE | {"machine_type": "n1-standard-8", "gpu_type": "nvidia-tesla-t4", "gpu_driver": "latest"},
    "gke-identity": GKE | {"node_identity": "nodes@acme.iam.gserviceaccount.com", "workload_identity": True},
    "gke-cpu": GKE
    | {"machine_type": "n2-highmem-8", "workload_identity": False, "min_nodes": 1, "zones": ["us-east4-a"]},
    "eks-shared": EKS | {"time_slices": 4, "workload_identity": False},
    "eks-bottlerocket": EKS | _BOTTLEROCKET_SHARED,
    **{
        f"eks-{os}-{size.replace('.', '-')}": EKS | {"os": os, "machine_type": size, "min_nodes": 4}
        for os in ("al2023", "bottlerocket")
        for size in ("r7i.xlarge", "r7g.xlarge", "g5g.xlarge")
    },
    "karpenter-bottlerocket": KARPENTER | _BOTTLEROCKET_SHARED | {"disk_gb": 16384},
    "karpenter-network": KARPENTER
    | {"subnet_ids": ["subnet-1a"], "security_group_ids": ["sg-1"], "zones": ["us-east-1a"]},
    "karpenter-cpu": KARPENTER | {"machine_type": "r8i.xlarge", "workload_identity": False},
    "auto-mode-class": AUTO_MODE | {"node_identity": ROLE, "cluster_name": "ml", "disk_gb": 300},
    "aks-shared": AKS | {"machine_type": "Standard_NC24ads_A100_v4", "zones": [1, "2"], **_SHARED},
    "aks-cpu": AKS | {"machine_type": "Standard_E8s_v5", "min_nodes": 1000, "max_nodes": 1000},
}


def stack(pools, **service):
    """With one service, which has a worker group on each pool."""
    workers = [
        {"name": name, "pool": name, "replicas": min(1, pool.get("max_nodes", 1))} for name, pool in pools.items()
    ]
    text = {"image": IMAGE, "applications": [APP], "workers": workers, **service}
    return parse_stack({"context": "kind", "pools": pools, "services": {"text": text}})


def pool_spec(settings, name="gpu"):
    return stack({name: settings}).pools[name]


class Clouds(Mocks):
    def __init__(self):
        self.transforms = {}

    def new_resource(self, args):
        identity, state = super().new_resource(args)
        self.transforms[args.typ.rpartition(":")[2]] = args.transforms
        if args.typ == "aws:ec2/launchTemplate:LaunchTemplate":
            state["latestVersion"] = 1
        if args.typ == "aws:eks/nodeGroup:NodeGroup":
            state["resources"] = [{"autoscalingGroups": [{"name": f"eks-{args.name}"}]}]
        return identity, state


def run(program, preview=False):
    engine = Engine()
    engine.mocks = Clouds()
    engine.run(program, preview)
    return engine


def deploy(pools, **service):
    return run(lambda: ServeStack("rayserve", stack(pools, **service)) and None)


def groups(engine):
    """The Ray cluster's groups by name, with the head as `head`."""
    cluster = engine.one("ray.io/v1:RayService").inputs["spec"]["rayClusterConfig"]
    return {"head": cluster["headGroupSpec"]} | {group["groupName"]: group for group in cluster["workerGroupSpecs"]}


def whole_numbers(data):
    """Pulumi's engine has only floats, and a provider turns them back."""
    if isinstance(data, dict):
        return {key: whole_numbers(value) for key, value in data.items()}
    if isinstance(data, list):
        return [whole_numbers(item) for item in data]
    return int(data) if isinstance(data, float) and data.is_integer() else data
