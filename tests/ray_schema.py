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
