import pytest

from rayserve_infra import StackSpec
from rayserve_infra.checks.review import review_stack
from rayserve_infra.rollout.refusals import check_change
from tests.checks.stacks import app, settings, takes, worker
from tests.rollout.recorded import recorded


@pytest.mark.parametrize(("replicas", "rules"), [(3, ["update-stuck"]), (1, [])])
def test_an_update_is_held_against_the_replicas_that_run_though_the_config_gives_no_count(replicas, rules):
    snapshot = recorded("serving")
    smaller = app(deployments=[{"name": "Model", "max_surge_percent": 0, **takes(replicas, num_cpus=0, num_gpus=0.33)}])
    stack = StackSpec(**settings(worker(gpus=1), smaller))
    found = check_change(stack.services["text"], review_stack(stack).services["text"], snapshot.spec, snapshot)
    assert [finding.rule for finding in found] == rules
