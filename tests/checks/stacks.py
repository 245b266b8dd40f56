"""A valid stack's settings, and the edits that the tests of the checks make to it."""

from rayserve_infra.checks.review import review_settings
from rayserve_infra.manifests.patch import merged
from rayserve_infra.spec.service import Checks

OWN_IMAGE = "registry.example.com/model:1.4.0"
SERVICE = {
    "image": OWN_IMAGE,
    "ray_version": "2.61.0",
    "applications": [{"name": "app", "import_path": "app:model"}],
}
L4 = {"cpu": 8, "memory": "32Gi", "gpus": 1, "accelerator_type": "L4"}


def settings(*edits):
    """An edit's keys are the service's, or after `rayserve:` the stack's."""
    stack = {"context": "kind", "services": {"text": SERVICE}}
    for edit in edits:
        own = {key: value for key, value in edit.items() if not key.startswith("rayserve:")}
        top = {key.removeprefix("rayserve:"): value for key, value in edit.items() if key not in own}
        stack = merged(merged(stack, {"services": {"text": own}}), top)
    return stack


def findings(*edits):
    return review_settings(settings(*edits), Checks()).findings


def rules(*edits):
    return [finding.rule for finding in findings(*edits)]


def app(**fields):
    return {"applications": [{"name": "app", **fields}]}


def routes(*prefixes, name=None):
    listed = [{"import_path": "a:b", "route_prefix": prefix} for prefix in prefixes]
    return {"applications": [entry | ({"name": name or f"a{n}"} if n else {}) for n, entry in enumerate(listed)]}


def env(**fields):
    return app(runtime_env=fields)


def deployments(*entries):
    return app(deployments=[{"name": f"D{index}", **entry} for index, entry in enumerate(entries)])


def model(**fields):
    return deployments(fields)


def takes(replicas=1, **options):
    return {"num_replicas": replicas, "ray_actor_options": options}


def llm(*configs, **args):
    entries = [{"model_loading_config": {"model_id": f"m{n}"}, **config} for n, config in enumerate(configs)]
    return app(import_path="ray.serve.llm:build_openai_app", args={"llm_configs": entries, **args})


def parallel(tensor, pipeline=1):
    return {"engine_kwargs": {"tensor_parallel_size": tensor, "pipeline_parallel_size": pipeline}}


def worker(**fields):
    return {"workers": [{"name": "w", **fields}]}


def pool(nodes=None, **machine):
    return {
        "rayserve:pools": {
            "p": {"kind": "reference", "selector": {"a": "b"}, "machine": L4 | machine, "max_nodes": nodes}
        }
    }


def pooled(nodes=None, **fields):
    return pool(nodes) | worker(pool="p", **fields)


def pod(**spec):
    return worker(pod_patch={"spec": spec})


def container(**fields):
    return pod(containers=[{"name": "ray", **fields}])


def head_container(**fields):
    return {"head": {"pod_patch": {"spec": {"containers": [{"name": "ray", **fields}]}}}}


def spec(**fields):
    return {"patch": {"spec": fields}}


def cluster(**fields):
    return spec(rayClusterConfig=fields)


def head_group(**fields):
    return cluster(headGroupSpec=fields)


def worker_group(**fields):
    return worker() | cluster(workerGroupSpecs=[{"groupName": "w", **fields}])


def annotated(annotations):
    return {"patch": {"metadata": {"annotations": annotations}}}


def ray(version):
    return {"ray_version": version}


def official(version, suffix=""):
    return {"image": f"rayproject/ray:{version}{suffix}", "ray_version": None} | env(working_dir="s3://a/b.zip")


def operator(**fields):
    return {"rayserve:operator": fields}


def gate(name):
    return operator(feature_gates={name: True})
