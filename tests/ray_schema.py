"""Ray drops unknown keys without a word, so parsing alone proves little."""

import json

import yaml
from ray.serve.schema import ServeDeploySchema

from rayserve_infra.spec.deferred import leaves


def assert_ray_keeps(serve_config_text):
    sent = json.dumps(yaml.safe_load(serve_config_text))
    parsed = ServeDeploySchema.model_validate(json.loads(sent)).model_dump(mode="json", exclude_unset=True)
    kept = dict(leaves(parsed))
    lost = [location for location, value in leaves(json.loads(sent)) if kept.get(location, ...) != value]
    assert lost == [], f"Ray dropped or changed {lost}"


def rays_account(config):
    """What Ray's REST API says of a config that it has taken."""
    parsed = ServeDeploySchema.model_validate(json.loads(json.dumps(config)))
    applications = {}
    for app in parsed.applications:
        if app.logging_config is None and parsed.logging_config:
            app.logging_config = parsed.logging_config
        echo = app.model_dump(mode="json", exclude_unset=True)
        applications[app.name] = {"status": "RUNNING", "deployed_app_config": echo, "deployments": {}}
    return {
        "applications": applications,
        "target_capacity": parsed.target_capacity,
        "applied_config_id": parsed.config_id,
    }
