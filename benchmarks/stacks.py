"""The stack settings that only the benchmarks use."""

from typing import Any

from sandbox.parts.images import RAY_VERSION, STOCK_IMAGE
from sandbox.system import CHECKOUT

TRIAL_APP = CHECKOUT / "tests" / "e2e" / "trial_app"
TRIAL_NAMESPACE = "ray-trial"
Settings = dict[str, Any]
_OWN_IMAGE = {"image": "registry.example.com/apps:1", "ray_version": RAY_VERSION}


def trial(edit: str = "none", edition: str = "first") -> Settings:
    """The twin of programs/by_hand.yaml. An `edit` is applied in place, and an `edition` starts a new cluster."""
    deployment = {"name": "Model", "user_config": {"edit": edit}}
    service = {
        "image": STOCK_IMAGE,
        "env": {"EDITION": edition},
        "head": {"cpu": "100m", "memory": "3Gi"},
        "applications": [
            {"name": "app", "import_path": "trial:app", "code": str(TRIAL_APP), "deployments": [deployment]}
        ],
    }
    return {"rayserve:namespace": TRIAL_NAMESPACE, "rayserve:services": {"trial": service}}


def many_services(count: int) -> Settings:
    """Its applications are short, since Pulumi passes all settings in one variable, which Linux holds to 128 KiB."""
    applications = [{"name": f"a{n}", "import_path": f"apps:a{n}", "route_prefix": f"/a{n}"} for n in range(10)]
    service = {**_OWN_IMAGE, "workers": [{"name": "cpu", "cpu": 10}], "applications": applications}
    return {"rayserve:namespace": "ray-many", "rayserve:services": {f"s{n}": service for n in range(count)}}


def many_replicas(count: int) -> Settings:
    """Four sizes of replica on a pool with a ceiling, so that they have to be packed into pods and nodes."""
    deployments = [
        {"name": f"Model{n}", "num_replicas": count // 4, "ray_actor_options": {"num_gpus": gpus, "num_cpus": 1}}
        for n, gpus in enumerate((1, 0.5, 0.3, 0.2))
    ]
    pool = {"kind": "gke", "cluster_name": "ml", "location": "europe-west4-a", "machine_type": "g2-standard-8"}
    service = {
        **_OWN_IMAGE,
        "workers": [{"name": "gpu", "pool": "gpu", "replicas": count // 2}],
        "applications": [{"name": "app", "import_path": "apps:app", "deployments": deployments}],
    }
    return {"rayserve:pools": {"gpu": pool | {"max_nodes": count}}, "rayserve:services": {"large": service}}
