import pytest

from rayserve_infra import StackSpec
from rayserve_infra.checks.fit.updates import check_update
from rayserve_infra.checks.review import review_stack
from rayserve_infra.manifests.companions.budgets import disruption_budgets
from tests.builders import service
from tests.checks.stacks import SERVICE, deployments, llm, model, pooled, ray, settings, takes, worker

NEIGHBOUR = {"rayserve:services": {"other": SERVICE | worker(pool="p")}}
ROOMY = worker(cpu=100)


def review(*edits):
    return review_stack(StackSpec(**settings(*edits))).services["text"]


def scales(least, most):
    return {"autoscaling_config": {"min_replicas": least, "max_replicas": most}, "ray_actor_options": {}}


@pytest.mark.parametrize(
    ("edits", "percents"),
    [
        ([worker(cpu=2), model(**takes(1))], [20]),
        ([worker(cpu=1), model(**takes(1))], []),
        ([worker(max_replicas=2), model(**takes(1))], [20]),
        ([pooled(1, max_replicas=2), model(**takes(1, num_gpus=1))], []),
        ([pooled(3, max_replicas=2), model(**takes(1, num_gpus=1)), NEIGHBOUR], [20]),
        ([pooled(2, max_replicas=2), model(**takes(1, num_gpus=1)), NEIGHBOUR], []),
        ([worker(cpu=11), model(**takes(10))], [1]),
        ([worker(cpu=4), model(**scales(0, 4))], []),
        ([worker(cpu=5), model(**scales(0, 4))], [20]),
        ([worker(cpu=3), deployments(takes(1), takes(1))], [20, 20]),
        ([worker(cpu=4), deployments(takes(1), takes(1, num_cpus=2))], [20]),
        ([ROOMY, model(**takes(1), max_surge_percent=0)], []),
        ([ROOMY, model(**takes(1)), ray("2.59.0")], []),
        ([ROOMY, model(**takes(1)), {"availability": {"surge": False}}], []),
        ([ROOMY, model(num_replicas=1)], []),
        ([ROOMY, model(ray_actor_options={})], []),
        ([ROOMY, model(**takes(1)), {"applications": [{"name": "b", "import_path": "a:b", "route_prefix": None}]}], []),
        ([worker(cpu=100, gpus=8), llm({})], []),
    ],
)
def test_a_deployment_surges_only_where_the_room_is_proved(edits, percents):
    assert list(review(*edits).surges.values()) == percents


@pytest.mark.parametrize(("gpus", "rules"), [(1, ["update-stuck"]), (2, [])])
def test_a_surge_needs_room_beside_replicas_of_the_old_size(gpus, rules):
    running = review(worker(gpus=gpus), model(**takes(num_gpus=1))).cluster.demands
    smaller = review(worker(gpus=gpus), model(**takes(num_cpus=0, num_gpus=0.33))).cluster
    assert [finding.rule for finding in check_update(smaller, running)] == rules


@pytest.mark.parametrize(
    ("edits", "kept"),
    [
        ([worker(replicas=2), model(**takes(2))], [1]),
        ([worker(replicas=9), model(**takes(3))], [2]),
        ([worker(replicas=2, cpu=2), model(**takes(2))], []),
        ([worker(replicas=2, cpu=2), model(**takes(2), max_replicas_per_node=1)], [1]),
        ([worker(max_replicas=4), model(**scales(0, 4))], []),
        ([worker(replicas=2)], []),
    ],
)
def test_a_budget_asks_for_one_pod_less_than_is_sure_to_be_ready(edits, kept):
    budgets = disruption_budgets(service(), review(*edits).busy_pods)
    assert [budget["spec"]["minAvailable"] for budget in budgets] == kept
