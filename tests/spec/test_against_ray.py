"""Our Serve models, held against Ray's own schema."""

import pytest
from ray.runtime_env import RuntimeEnv as RayRuntimeEnv
from ray.runtime_env import RuntimeEnvConfig as RayRuntimeEnvConfig
from ray.scripts.scripts import start
from ray.serve import config as ray_config
from ray.serve import schema

import rayserve_infra as ours
from rayserve_infra.checks.kubernetes.start import PARAMETERS
from rayserve_infra.manifests.serve.config import serve_config, serve_config_text
from rayserve_infra.spec.deferred import leaves
from rayserve_infra.spec.serve import ServeConfig
from tests.builders import service
from tests.every_field import EVERY_FIELD, models_under
from tests.ray_schema import assert_ray_keeps

COUNTERPARTS = {
    schema.ServeDeploySchema: ServeConfig,
    schema.HTTPOptionsSchema: ours.HttpOptions,
    schema.gRPCOptionsSchema: ours.GrpcOptions,
    schema.LoggingConfig: ours.LoggingConfig,
    schema.TracingConfig: ours.TracingConfig,
    schema.ServeApplicationSchema: ours.Application,
    schema.DeploymentSchema: ours.Deployment,
    schema.RayActorOptionsSchema: ours.ActorOptions,
    ray_config.ControllerOptions: ours.ControllerOptions,
    ray_config.AutoscalingConfig: ours.AutoscalingConfig,
    ray_config.AutoscalingPolicy: ours.AutoscalingPolicy,
    ray_config.BackpressureConfig: ours.BackpressureConfig,
    ray_config.RequestRouterConfig: ours.RequestRouterConfig,
    ray_config.GangSchedulingConfig: ours.GangSchedulingConfig,
    ray_config.DeploymentActorConfig: ours.DeploymentActor,
}
# We set the id ourselves, and Ray refuses an application's host and port in a config of several.
NOT_FOR_USERS = {ServeConfig: {"config_id"}, ours.Application: {"host", "port"}}


def test_every_model_in_rays_schema_has_one_of_ours():
    assert models_under(schema.ServeDeploySchema, set()) == COUNTERPARTS.keys()


@pytest.mark.parametrize(("theirs", "model"), COUNTERPARTS.items())
def test_we_have_exactly_rays_fields(theirs, model):
    assert model.model_fields.keys() - {"extra", "code"} == theirs.model_fields.keys() - NOT_FOR_USERS.get(model, set())


def test_we_have_exactly_rays_public_runtime_environment():
    public = {name for name in RayRuntimeEnv.known_fields if not name.startswith("_")}
    assert ours.RuntimeEnv.model_fields.keys() - {"extra"} == public
    assert ours.RuntimeEnvConfig.model_fields.keys() - {"extra"} == RayRuntimeEnvConfig.known_fields


def test_every_field_is_rendered_as_written_and_kept_by_ray():
    written = {step for location, _ in leaves(EVERY_FIELD) for step in location}
    assert {name for model in models_under(ServeConfig, set()) for name in model.model_fields} - written == {
        "extra",
        "code",
    }
    spec = service(**EVERY_FIELD)
    assert serve_config(spec, {}) == EVERY_FIELD
    assert_ray_keeps(serve_config_text(serve_config(spec, {}), spec.ray))


def test_the_comparison_notices_a_field_that_ray_drops():
    spec = service(extra={"of_a_later_ray": 1})
    with pytest.raises(AssertionError, match="of_a_later_ray"):
        assert_ray_keeps(serve_config_text(serve_config(spec, {}), spec.ray))


def test_we_know_exactly_the_options_of_ray_start():
    assert {option[2:] for parameter in start.params for option in parameter.opts if option[:2] == "--"} == PARAMETERS
