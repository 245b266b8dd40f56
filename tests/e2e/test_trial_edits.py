"""Edits that KubeRay alone would ignore, or never finish."""

from tests.e2e.trial import application, ignoring, model, worker

NOTEBOOK = """
import ray
from ray import serve

ray.init("{address}")
print(ray.get(ray.remote(num_cpus=0)(lambda: "a task ran").remote()))
greeter = serve.deployment(lambda request: {{"from": "notebook"}}, name="Greeter", ray_actor_options={options})
serve._run(greeter.bind(), name="scratch", route_prefix="/scratch", _blocking=False)
"""
REPLACE_CONFIG = """
import os, requests
url = "http://127.0.0.1:8265/api/serve/applications/"
headers = {"Authorization": "Bearer " + os.environ["RAY_AUTH_TOKEN"]}
account = requests.get(url, headers=headers).json()
app = account["applications"]["app"]["deployed_app_config"]
app["deployments"][0]["user_config"] = "by hand"
config = {"applications": [app], "config_id": account["applied_config_id"]}
requests.put(url, headers=headers, json=config).raise_for_status()
"""
SCALING = {"min_replicas": 0, "max_replicas": 2, "initial_replicas": 0}


def test_a_replaced_serve_config_is_restored_and_a_notebooks_stuck_application_is_no_obstacle(trial):
    trial.up(model(user_config="declared"))
    trial.on_head("python", "-c", NOTEBOOK.format(address="auto", options={"num_gpus": 9}))
    trial.on_head("python", "-c", REPLACE_CONFIG)
    assert "deployments[0].user_config" in trial.diagnose().stdout
    assert "restoring the Serve config" in trial.up(model(user_config="declared"))
    assert trial.ask()["config"] == "declared"
    trial.on_head("python", "-c", "from ray import serve; serve.delete('scratch')")


def test_counts_and_the_serve_services_settings_change_in_place(trial):
    before, pods = trial.ask(), trial.names("pods")
    settings = {"metadata": {"annotations": {"example.com/lb": "internal"}}, "spec": {"type": "NodePort"}}
    edits = [worker(replicas=2), {"patch": {"spec": {"serveService": settings}}}]
    assert "nothing restarts" in trial.preview(*edits)
    trial.up(*edits)
    service = trial.get("service", "trial-serve-svc")
    assert (service["spec"]["type"], service["metadata"]["annotations"]["example.com/lb"]) == ("NodePort", "internal")
    assert len(trial.names("pods") - pods) == 1

    trial.up()
    service = trial.get("service", "trial-serve-svc")
    assert (service["spec"]["type"], service["metadata"].get("annotations")) == ("ClusterIP", None)
    assert (trial.names("pods"), trial.ask()["pid"]) == (pods, before["pid"])


def test_with_no_spare_gpu_recreate_gets_through_and_a_ceiling_then_rises_in_place(trial):
    whole_pool = [worker(gpus=4, min_replicas=0, max_replicas=1), {"env": {"EDITION": "next"}}]
    refusal = trial.preview(*whole_pool, model(num_replicas=1), succeeds=False)
    assert "this change starts a second cluster, but pool `gpu`" in refusal
    assert "a second cluster starts" in trial.preview(*whole_pool)
    recreate = {"upgrade_strategy": "recreate"}
    assert "downtime" in trial.preview(*whole_pool, recreate)
    trial.up(*whole_pool, recreate)
    assert trial.ask()["edition"] == "next"

    pods, clusters = trial.names("pods"), trial.names("rayclusters")
    small = {"workers": [{"name": "small", "cpu": "100m", "memory": "2Gi", "max_replicas": 0}]}
    idle = application(deployments=[{"name": "Model", "autoscaling_config": SCALING}])
    trial.up(*whole_pool, small, idle)
    two_on_cpus = model(num_replicas=2, ray_actor_options={"num_gpus": 0})
    assert "there is room for 1" in trial.up(
        *whole_pool, small, two_on_cpus, ignoring("replicas-do-not-fit"), succeeds=False
    )
    trial.up(*whole_pool, small, two_on_cpus, {"workers": [{"name": "small", "max_replicas": 1}]})
    assert (trial.names("rayclusters"), len(trial.names("pods") - pods), pods - trial.names("pods")) == (
        clusters,
        1,
        set(),
    )


def test_a_suspended_service_has_no_pod_and_can_resume_as_a_cluster_for_notebooks(trial):
    trial.up({"suspended": True})
    assert trial.get("pods")["items"] == []

    # gRPC's fork handlers now and then abort the server that Ray forks for a client.
    trial.up({"applications": [], "env": {"GRPC_ENABLE_FORK_SUPPORT": "0"}})
    outputs = trial.live.service("dev", "trial")
    assert outputs["urls"] == {}
    assert "a task ran" in trial.on_head("python", "-c", NOTEBOOK.format(address=outputs["client_address"], options={}))
    trial.up({"upgrade_strategy": "recreate"})
    assert trial.ask()["args"] == {}
