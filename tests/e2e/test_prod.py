"""The prod stack, on a GPU node that someone else has marked too."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox.cluster.layout import CPU_NODE, GPU_NODE
from tests.e2e import sources

THEIR_TAINT = {"key": "example.com/theirs", "value": "yes", "effect": "PreferNoSchedule"}
GPU_TAINT = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}
TOKEN = "a-supplied-token-4f1c9d"
API_KEY = "an $(API) key with ünïcode 7b20e3"
PLAIN = "$(HOME) $$ 'quoted' ü"


@pytest.fixture(scope="module")
def untouched(live):
    live.kubectl("taint", "node", GPU_NODE.name, "{key}={value}:{effect}".format(**THEIR_TAINT))
    live.project.configure("prod", *sources.prod())
    assert "[no-storage]" in live.pulumi("prod", "preview", succeeds=False)
    live.add_volume("prod-redis")
    return live.inventory()


@pytest.fixture(scope="module")
def prod(live, untouched):
    live.project.configure("prod", *sources.prod(), {"rayserve:services": {"search": {"env": {"PLAIN": PLAIN}}}})
    for path, value in (("auth.token", TOKEN), ("env.API_KEY", API_KEY)):
        live.pulumi("prod", "config", "set", "--secret", "--path", f"rayserve:services.search.{path}", value)
    live.pulumi("prod", "preview", "--diff")
    live.up("prod")
    return live.project.outputs("prod")["services"]


def taints(live):
    return live.get("node", GPU_NODE.name)["spec"]["taints"]


def test_the_committed_file_names_each_unfilled_value(live):
    live.project.configure("prod")
    refusal = live.pulumi("prod", "preview", succeeds=False)
    unfilled = ["context", "pools.gpu.cluster_name", "pools.gpu.zones[0]", "pools.high-memory.location"]
    for path in [*unfilled, "services.embedder.image", "services.search.image"]:
        assert f"{path}: is not filled in yet" in refusal


def test_only_the_gpu_replicas_run_on_the_tainted_node(live, prod):
    assert taints(live) == [THEIR_TAINT, GPU_TAINT]
    on_node = live.get("pods", "--all-namespaces", f"--field-selector=spec.nodeName={GPU_NODE.name}")["items"]
    assert [pod["metadata"]["labels"].get("ray.io/group") for pod in on_node] == ["gpu", "gpu"]

    seen = {}
    for _ in range(60):  # Ray picks a replica at random.
        replica = live.ask(prod["embedder"]["urls"]["ranker"])["replica"]
        seen[replica["pod"]] = replica["gpus"]
        if len(seen) == 2:
            break
    assert seen == {pod["metadata"]["name"]: "0" for pod in on_node}


def test_the_second_service_answers_from_its_own_group(live, prod):
    answer = live.ask(prod["search"]["urls"]["search"], {"query": "When will my package get here?"})
    assert answer["ranking"][0]["sentence"] == "Parcels arrive within three working days."
    pod = live.get("pod", answer["replica"]["pod"], "--namespace=ray-prod")
    assert (pod["metadata"]["labels"]["ray.io/group"], pod["spec"]["nodeName"]) == ("index", CPU_NODE.name)


def test_secrets_and_text_reach_the_pods_unchanged_and_secrets_show_nowhere(live, prod):
    pod = live.ask(prod["search"]["urls"]["search"], {"query": "hello"})["replica"]["pod"]
    printed = live.kubectl("exec", pod, "--namespace=ray-prod", "--", "printenv", "API_KEY", "PLAIN", "RAY_AUTH_TOKEN")
    assert printed.splitlines() == [API_KEY, PLAIN, TOKEN]
    live.assert_hidden(TOKEN, API_KEY, "7b20e3")


def test_up_changes_nothing_but_restores_a_taint_removed_by_hand(live, prod):
    live.up("prod", "--expect-no-changes")
    live.kubectl("taint", "node", GPU_NODE.name, "nvidia.com/gpu-")
    live.up("prod")
    assert taints(live) == [THEIR_TAINT, GPU_TAINT]


def test_protection_stops_a_destroy_and_a_replacement(live, prod):
    pods = live.kubectl("get", "pods", "--namespace=ray-prod", "--output=name")
    assert "protect" in live.pulumi("prod", "destroy", "--yes", "--skip-preview", succeeds=False)
    assert live.kubectl("get", "pods", "--namespace=ray-prod", "--output=name") == pods
    assert taints(live) == [THEIR_TAINT, GPU_TAINT]
    assert live.ask(prod["embedder"]["urls"]["ranker"])["ranking"]

    live.pulumi("prod", "config", "set", "--path", "rayserve:services.search.namespace", "elsewhere")
    assert "protect" in live.pulumi("prod", "preview", succeeds=False)
    live.pulumi("prod", "config", "rm", "--path", "rayserve:services.search.namespace")


def test_destroy_takes_only_our_marks_off_the_nodes_and_lets_redis_be_cleared_first(live, prod, untouched):
    live.pulumi("prod", "config", "set", "rayserve:protect", "false")
    live.up("prod")
    with ThreadPoolExecutor() as threads:
        # It ends with the operator.
        log = threads.submit(live.kubectl, "logs", "--follow", "deployment/kuberay-operator", "-n", "kuberay-system")
        live.destroy("prod")
    assert "The Redis cleanup Job has been completed" in log.result()
    assert taints(live) == [THEIR_TAINT]
    live.assert_only_crds_added_to(untouched)
