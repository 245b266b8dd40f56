"""A service with production's settings, in a namespace that enforces `restricted`, as those around it meet it."""

import json
import subprocess
from urllib.parse import quote

import yaml

from rayserve_infra.manifests.companions.monitoring import monitoring_objects
from sandbox.parts.neighbours import MIRROR, PROMTOOL
from sandbox.system import run, wait_for
from tests.builders import service
from tests.e2e.neighbours import BUCKET_KEY, STORE
from tests.e2e.trial import NAMESPACE

CALLS = """
import os, grpc, ray, requests
from ray import serve
from ray.serve.generated.serve_pb2 import UserDefinedMessage
from ray.serve.generated.serve_pb2_grpc import UserDefinedServiceStub
url = os.environ["RAY_SERVE_URL"]
print("http:", requests.get(url).json()["pod"])
stub = UserDefinedServiceStub(grpc.insecure_channel(os.environ["RAY_SERVE_GRPC_ADDRESS"]))
print("grpc:", stub.Method1(UserDefinedMessage()).greeting)
ray.init(os.environ["RAY_ADDRESS"], log_to_driver=False)
print("task:", ray.get(ray.remote(num_cpus=0)(lambda: os.uname().nodename).remote()))
greeter = serve.deployment(lambda request: "hello", name="Greeter", ray_actor_options={"num_cpus": 0})
serve.run(greeter.bind(), name="scratch", route_prefix="/scratch")
print("notebook:", requests.get(f"{url}/scratch").text)
serve.delete("scratch")
"""


def test_a_pod_with_one_env_from_calls_by_http_and_grpc_and_works_as_a_notebook(on_call):
    said = yaml.safe_load(on_call.in_caller(CALLS))
    assert {said["http"], said["grpc"]} <= on_call.pods("worker").keys()
    assert said["task"].startswith("trial-")
    assert said["notebook"] == "hello"


def test_the_pods_have_their_files_trust_and_identity(on_call):
    trial = on_call.trial
    pod = on_call.pods("worker")[trial.ask()["pod"]]

    def inside(*command):
        return trial.kubectl("exec", pod["metadata"]["name"], "--container=ray", "--", *command)

    files = inside("bash", "-c", "touch /scratch/file; cat $MODEL_PATH/weights.txt $CLAIMED/weights.txt")
    assert files == "from the bucket\nfrom the claim\n"
    assert int(inside("python", "-c", f"import requests; print(requests.get('https://{STORE}').status_code)")) < 500
    assert (pod["spec"]["serviceAccountName"], pod["spec"]["priority"]) == ("trial", 1000)
    password = trial.kubectl("exec", "trial-redis-0", "--", "printenv", "PASSWORD").strip()
    on_call.live.assert_hidden(BUCKET_KEY, password)


def test_every_image_comes_from_the_mirror_and_is_listed(on_call):
    pods = on_call.live.get("pods", "--all-namespaces", "--selector=!app,!run")["items"]
    ours = [pod["spec"] for pod in pods if pod["metadata"]["namespace"] != "default"]
    ours = [spec for spec in ours if {"name": "registry"} in spec.get("imagePullSecrets", [])]
    pulled = {found["image"] for spec in ours for found in (*spec["containers"], *spec.get("initContainers", []))}
    assert pulled == set(on_call.trial.command("images", "stacks/Pulumi.dev.yaml").stdout.split())
    assert [image.startswith(f"{MIRROR}/") for image in pulled] == [True] * 4


def test_an_ingress_a_route_and_a_load_balancer_lead_to_serve_and_nothing_else(on_call):
    published = {
        found["metadata"]["name"]: {port["name"]: port["nodePort"] for port in found["spec"]["ports"]}
        for found in on_call.trial.get("services")["items"]
        if found["spec"]["type"] != "ClusterIP"
    }
    assert {name: set(ports) for name, ports in published.items()} == {"trial-serve-svc": {"serve", "serve-grpc"}}
    at_node = f"http://{on_call.trial.get('pod', 'caller')['status']['hostIP']}:{published['trial-serve-svc']['serve']}"

    def get(url):
        return on_call.in_caller(f"import requests; print(requests.get('{url}', verify='/tls/tls.crt').text)")

    for url in (on_call.outputs["external_url"], "http://front.default", at_node):
        wait_for(f"an answer at {url}", lambda url=url: '"pod"' in get(url), 30)
        assert '"pod"' in get(f"{url}/api/version")  # The dashboard has that path too.


def test_prometheus_scrapes_with_the_token_and_finds_what_the_alerts_read(on_call):
    address = on_call.trial.get("pod", "prometheus")["status"]["podIP"]

    def api(path):
        return json.loads(on_call.live.fetch(f"http://{address}:9090/api/v1/{path}").stdout or "{}").get("data", {})

    def value(query):
        return [float(found["value"][1]) for found in api(f"query?query={quote(query)}").get("result", [])]

    # The former cluster may still be there.
    cluster = on_call.trial.get("rayservice", "trial")["status"]["activeServiceStatus"]["rayClusterName"]
    own = f'{{namespace="{NAMESPACE}",ray_service="trial",ray_io_cluster="{cluster}"}}'
    wait_for("the replicas' health", lambda: value(f"sum(ray_serve_deployment_replica_healthy{own})") == [2], 90, 2)
    for metric in (
        "deployment_status",
        "deployment_queued_queries",
        "num_http_requests_total",
        "num_grpc_requests_total",
    ):
        wait_for(metric, lambda metric=metric: value(f"ray_serve_{metric}{own}"), 60, 2)
    assert value(f"ray_node_cpu_count{own}")
    head = next(pod for pod in on_call.pods("head").values() if pod["metadata"]["name"].startswith(cluster))
    assert "401" in on_call.live.fetch(f"http://{head['status']['podIP']}:8080/metrics").stderr

    def states():
        return {(rule["health"], rule["state"]) for group in api("rules")["groups"] for rule in group["rules"]}

    wait_for("every alert to be quiet", lambda: states() == {("ok", "inactive")}, 30, 2)


def test_the_prometheus_operators_crds_take_our_objects(on_call, tmp_path):
    objects = monitoring_objects(service(monitoring=True), "token")
    (tmp_path / "objects.yaml").write_text(yaml.safe_dump_all(objects))
    said = on_call.live.kubectl(
        "create", "--dry-run=server", "--validate=strict", f"--filename={tmp_path}/objects.yaml"
    )
    assert said.count("created (server dry run)") == 2


def test_the_alerts_pass_promtool_and_fire_only_when_they_should(tmp_path):
    [files] = monitoring_objects(service(monitoring={"prometheus": "plain"}, auth={"enabled": False}), None)
    for name, text in files["data"].items():
        (tmp_path / name).write_text(text)
    promtool = PROMTOOL.get() / "bin" / "promtool"
    run(promtool, "check", "rules", tmp_path / "rules.yaml")

    well = {
        'up{ray_node_type="head",': "1x20",
        "ray_serve_deployment_replica_healthy{": "1x20",
        'ray_serve_num_http_requests_total{status_code="200",': "0+100x20",
    }
    healthy, queued = "ray_serve_deployment_replica_healthy{", "ray_serve_deployment_queued_queries{"
    cases = [
        ({}, None),
        ({'up{ray_node_type="head",': "0x20"}, "RayServeHeadDown"),
        ({healthy: "_x20", "ray_serve_deployment_status{": "2x20"}, "RayServeNoHealthyReplica"),
        ({healthy: "_x20", queued: "1x20"}, "RayServeNoHealthyReplica"),
        ({healthy: "_x20", "ray_serve_deployment_status{": "6x20"}, None),
        ({"ray_serve_deployment_status{": "2x20"}, None),
        ({queued: "11x20"}, "RayServeRequestsQueue"),
        ({queued: "10x20"}, None),
        ({'ray_serve_num_http_requests_total{status_code="503",': "0+6x20"}, "RayServeHttpErrors"),
        ({'ray_serve_num_http_requests_total{status_code="404",': "0+60x20"}, None),
        ({'ray_serve_num_grpc_requests_total{status_code="StatusCode.INTERNAL",': "0+6x20"}, "RayServeGrpcErrors"),
    ]
    labels = 'namespace="default",ray_service="text",application="app",deployment="Model"}'
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": start + labels, "values": values} for start, values in (well | series).items()],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "15m",
                    "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
                }
            ],
        }
        for series, alert in cases
    ]
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": tests}))
    done = subprocess.run([promtool, "test", "rules", "tests.yaml"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
