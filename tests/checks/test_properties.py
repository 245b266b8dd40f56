import pytest
import yaml
from ray.runtime_env import RuntimeEnv
from ray.serve.config import AutoscalingConfig

from rayserve_infra.checks.review import review_settings
from rayserve_infra.checks.rules import RULES
from rayserve_infra.findings import has_errors
from rayserve_infra.spec.service import Checks
from rayserve_infra.spec.values import NEWEST_RAY
from tests.checks.variations import passing_manifests, stacks
from tests.ray_schema import assert_ray_keeps


@pytest.mark.parametrize("seed", range(3))
def test_any_value_anywhere_gives_findings_and_never_a_traceback(seed):
    for stack in stacks(seed, 400):
        review = review_settings(stack, Checks(production=True))
        assert all(finding.rule in RULES and finding.help and str(finding) for finding in review.findings), stack
        assert (review.spec and not review.lost) or has_errors(review.findings), stack


def test_whatever_passes_is_taken_whole_by_ray():
    texts = {m["spec"]["serveConfigV2"] for service, m in passing_manifests(7, 1500) if service.ray == NEWEST_RAY}
    assert len(texts) > 50
    for text in texts:
        assert_ray_keeps(text)
        # Ray builds these only later, as it deploys.
        for app in yaml.safe_load(text)["applications"]:
            # A file of requirements is in the image, and not here.
            RuntimeEnv(
                **{
                    k: v
                    for k, v in app.get("runtime_env", {}).items()
                    if k not in ("pip", "uv") or not isinstance(v, str)
                }
            )
            for deployment in app.get("deployments", []):
                counts = {k: v for k, v in (deployment.get("autoscaling_config") or {}).items() if "_replicas" in k}
                AutoscalingConfig(
                    **({"max_replicas": 100} if deployment.get("num_replicas") == "auto" else {}) | counts
                )
