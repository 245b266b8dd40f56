import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rayserve_infra import Application, Deployment, ExistingNodesSpec, Machine, PoolDescription, SecretKey, Taint
from rayserve_infra.manifests.addresses import Addresses
from rayserve_infra.manifests.stamps import pod_groups
from tests.builders import cluster, manifest, service
from tests.ray_schema import assert_ray_keeps

L4 = ExistingNodesSpec(name="l4", nodes=["n"], machine=Machine(gpus=4, accelerator_type="L4"))
GPU_TOLERATION = {"key": "nvidia.com/gpu", "operator": "Equal", "value": "present", "effect": "NoSchedule"}


def worker(**settings):
    return cluster(workers=[{"name": "w", **settings}])["workerGroupSpecs"][0]


def head_container(**settings):
    return cluster(**settings)["headGroupSpec"]["template"]["spec"]["containers"][0]


def serve_text(**settings):
    return manifest(**settings)["spec"]["serveConfigV2"]


def test_a_group_gets_its_placement_and_gpus_from_its_pool():
    group = worker(pool=L4, cpu="1500m", resources={"fast": 2}, labels={"tier": "gold"})
    pod = group["template"]["spec"]
    assert (pod["nodeSelector"], pod["tolerations"]) == ({"rayserve-infra/pool": "l4"}, [GPU_TOLERATION])
    assert pod["containers"][0]["resources"]["limits"] == {"memory": "4Gi", "nvidia.com/gpu": "1"}
    assert group["resources"] == {"CPU": "2", "GPU": "1", "accelerator_type:L4": "1", "fast": "2"}
    assert group["labels"] == {"tier": "gold"}


def test_a_pool_without_gpus_has_no_taint_and_gives_no_gpu():
    group = worker(pool=ExistingNodesSpec(name="big", nodes=["n"], machine=Machine(gpus=0)))
    assert "tolerations" not in group["template"]["spec"]
    assert group["resources"] == {"CPU": "1"}


@pytest.mark.parametrize(
    ("node_labels", "allowed"),
    [({}, True), (L4.node_labels, False), ({"a": "1", "b": "2"}, False), ({"a": "1"}, True), ({"c": "3"}, False)],
)
def test_the_head_stays_off_gpu_pools_even_those_with_no_taint(node_labels, allowed):
    soft = [Taint(key="k", effect="PreferNoSchedule")]
    pools = [
        PoolDescription(name="x", selector={"a": "1", "b": "2"}, taints=[]),
        PoolDescription(name="y", selector={"c": "3"}, taints=soft),
    ]
    head = cluster(workers=[{"name": p.name, "pool": p} for p in pools])["headGroupSpec"]["template"]["spec"]
    terms = head["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]

    def holds(rule):
        value = node_labels.get(rule["key"])
        return value is None if rule["operator"] == "DoesNotExist" else value not in rule["values"]

    assert any(all(map(holds, term["matchExpressions"])) for term in terms) == allowed
    assert "tolerations" not in head


@pytest.mark.parametrize(
    ("workers", "head", "cpus"),
    [(1, {}, "0"), (0, {}, "1"), (1, {"run_replicas": True}, "1"), (1, {"resources": {"a": 1}}, "1")],
)
def test_the_head_runs_replicas_only_when_asked_or_alone(workers, head, cpus):
    assert cluster(workers=[{"name": "w"}] * workers, head=head)["headGroupSpec"]["resources"]["CPU"] == cpus


def test_a_range_of_workers_turns_the_autoscaler_on():
    assert "enableInTreeAutoscaling" not in cluster(workers=[{"name": "w", "replicas": 2}])
    ranged = cluster(workers=[{"name": "w", "max_replicas": 4}])
    assert (ranged["enableInTreeAutoscaling"], ranged["autoscalerOptions"]["version"]) == (True, "v2")
    assert [ranged["workerGroupSpecs"][0][key] for key in ("minReplicas", "maxReplicas")] == [0, 4]


def test_a_ray_whose_autoscaler_cannot_read_group_resources_gets_start_parameters():
    workers = [{"name": "w", "pool": L4, "resources": {"index": 2}, "max_replicas": 1}]
    head, worker = pod_groups(cluster(image="rayproject/ray:2.50.1", workers=workers))
    custom = """'{"accelerator_type:L4": 1, "index": 2}'"""
    assert head["rayStartParams"] == {"num-cpus": "0"}
    assert worker["rayStartParams"] == {"num-cpus": "1", "num-gpus": "1", "resources": custom}
    assert "resources" not in head | worker  # KubeRay refuses the two together.
    assert "rayStartParams" not in cluster(image="rayproject/ray:2.51.0")["headGroupSpec"]


@pytest.mark.parametrize("ray", ["2.43.0", "2.61.0"])
def test_no_mapping_is_rendered_empty_since_an_update_to_one_is_refused(ray):
    rendered = manifest(image=f"rayproject/ray:{ray}", workers=[{"name": "w", "max_replicas": 4}])
    assert "{}" not in json.dumps(rendered)


def test_tokens_are_on_where_ray_has_them_and_turned_off_in_words():
    assert cluster(image="rayproject/ray:2.52.0")["authOptions"] == {"mode": "token", "secretName": "token"}
    assert "authOptions" not in cluster(image="rayproject/ray:2.51.1")
    off = {"auth": {"enabled": False}, "workers": [{"name": "w", "max_replicas": 1}]}
    disabled = [{"name": "RAY_AUTH_MODE", "value": "disabled"}]
    assert head_container(**off)["env"][1:] == cluster(**off)["autoscalerOptions"]["env"] == disabled


def test_variables_stay_text_and_a_group_overrides_the_service():
    settings = {"env": {"A": "$(B)", "C": "all"}, "env_from_secrets": ["keys"]}
    container = head_container(**settings, head={"env": {"C": SecretKey(secret="s", key="k")}})
    assert container["env"][1:] == [
        {"name": "A", "value": "$$(B)"},
        {"name": "C", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
    ]
    assert container["envFrom"] == [{"secretRef": {"name": "keys"}}]


def test_one_port_setting_feeds_the_proxy_the_pods_and_the_addresses():
    settings = {"http_options": {"port": 8100}, "grpc_options": {"grpc_servicer_functions": ["a.add"]}}
    ports = {port["name"]: port["containerPort"] for port in head_container(**settings)["ports"]}
    assert ports == {"gcs-server": 6379, "dashboard": 8265, "client": 10001, "serve": 8100, "serve-grpc": 9000}
    assert yaml.safe_load(serve_text(**settings))["http_options"] == {"port": 8100}
    addresses = Addresses(service(**settings), "ml")
    assert addresses.urls == {"app": "http://text-serve-svc.ml.svc:8100/"}
    assert addresses.grpc_address == "text-serve-svc.ml.svc:9000"


def test_a_context_stays_one_word_in_a_command():
    command = Addresses(service(), "ml", "my $(id) context").forward_dashboard_command
    assert command == "kubectl '--context=my $(id) context' --namespace=ml port-forward service/text-head-svc 8265"


def test_patches_merge_by_name_and_keep_the_pools_toleration():
    extra = {"key": "spot", "operator": "Exists"}
    pod_patch = {"spec": {"tolerations": [extra], "containers": [{"name": "ray", "resources": {"limits": {"cpu": 2}}}]}}
    patch = {
        "spec": {"rayClusterConfig": {"authOptions": None, "workerGroupSpecs": [{"groupName": "w", "priority": 1}]}}
    }
    patched = cluster(workers=[{"name": "w", "pool": L4, "pod_patch": pod_patch}, {"name": "x"}], patch=patch)
    first, second = patched["workerGroupSpecs"]
    assert (first["priority"], second["groupName"], "authOptions" in patched) == (1, "x", False)
    assert first["template"]["spec"]["tolerations"] == [GPU_TOLERATION, extra]
    [container] = first["template"]["spec"]["containers"]
    assert container["resources"]["limits"] == {"memory": "4Gi", "nvidia.com/gpu": "1", "cpu": 2}


def test_a_port_that_a_patch_publishes_under_another_number_is_the_one_in_the_addresses():
    patch = {"spec": {"serveService": {"spec": {"ports": [{"name": "serve", "port": 80, "targetPort": 8000}]}}}}
    addresses = Addresses(service(patch=patch), "ml")
    assert addresses.url == "http://text-serve-svc.ml.svc:80"
    assert addresses.forward_serve_command.endswith(" 8000:80")


def test_only_what_was_set_is_rendered():
    deployments = [Deployment(name="D", num_replicas=None, autoscaling_config=None, extra={"later": 1})]
    text = serve_text(
        image="rayproject/ray:2.60.0", applications=[Application(import_path="a:b", deployments=deployments)]
    )
    assert yaml.safe_load(text) == {
        "applications": [{"import_path": "a:b", "deployments": [{"name": "D", "autoscaling_config": None, "later": 1}]}]
    }


@pytest.mark.parametrize("word", ["y", "N", "1e3", "0o7", "on", "Null", "2.10", "<<", "1_0"])
def test_words_that_some_yaml_parser_converts_are_quoted(word):
    text = serve_text(applications=[Application(import_path="a:b", args={"key": word})])
    assert f'key: "{word}"' in text or f"key: '{word}'" in text


@given(st.dictionaries(st.text(), st.text() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)))
def test_any_arguments_arrive_unchanged(args):
    text = serve_text(applications=[Application(import_path="a:b", args=args)])
    assert yaml.safe_load(text)["applications"][0]["args"] == args
    assert_ray_keeps(text)
