"""A Serve config that sets every field of our models."""

from typing import get_args

import yaml
from pydantic import BaseModel

from rayserve_infra.spec.llm import LlmArgs

EVERY_FIELD = yaml.safe_load("""
proxy_location: HeadOnly
target_capacity: 50
http_options:
  {host: 0.0.0.0, port: 8001, root_path: /api, request_timeout_s: 1.5, keep_alive_timeout_s: 5,
   ssl_keyfile: /k, ssl_certfile: /c, ssl_keyfile_password: p, ssl_ca_certs: /ca}
grpc_options: {port: 9001, grpc_servicer_functions: [a.add], request_timeout_s: 2, enable_reflection: false}
logging_config: &logs
  {encoding: JSON, log_level: DEBUG, logs_dir: /l, enable_access_log: false, additional_log_standard_attrs: [name]}
controller_options: {runtime_env: {env_vars: {A: b}}}
tracing_config: {enabled: true, exporter_import_path: "a:b", sampling_ratio: 0.5}
applications:
- name: all
  import_path: a.b:c
  route_prefix: null
  args: {nested: [1, {a: null}]}
  logging_config: *logs
  autoscaling_policy: {policy_function: "a:b", policy_kwargs: {a: 1}}
  external_scaler_enabled: false
  runtime_env:
    working_dir: https://example.com/a.zip
    py_modules: [s3://a/b.zip]
    pip: {packages: [a], pip_check: true, pip_version: "==25", pip_install_options: [--no-deps]}
    env_vars: {A: b}
    excludes: [a]
    java_jars: [s3://a/b.zip]
    py_executable: python
    preload_modules: [torch]
    worker_process_setup_hook: a.b
    config: {setup_timeout_seconds: 5, eager_install: false, log_files: [a]}
  deployments:
  - name: Scaled
    num_replicas: auto
    max_ongoing_requests: 3
    max_queued_requests: -1
    backpressure_config: {status_code: 429, retry_after_s: 1}
    user_config: {a: [1]}
    graceful_shutdown_wait_loop_s: 1
    graceful_shutdown_timeout_s: 2
    health_check_period_s: 3
    health_check_timeout_s: 4
    max_replicas_per_node: 2
    logging_config: *logs
    rolling_update_percentage: 0.5
    max_surge_percent: 100
    deployment_actors:
    - {name: a, actor_class: "a:B", init_args: [1], init_kwargs: {a: 1}, actor_options: {num_cpus: 0}}
    request_router_config:
      {request_router_class: "ray.serve._private.request_router:PowerOfTwoChoicesRequestRouter",
       request_router_kwargs: {a: 1}, request_routing_stats_period_s: 1,
       request_routing_stats_timeout_s: 2, initial_backoff_s: 0.1, backoff_multiplier: 3, max_backoff_s: 1}
    autoscaling_config:
      {min_replicas: 0, initial_replicas: 1, max_replicas: 2, target_ongoing_requests: 2.5, upscale_delay_s: 1,
       downscale_delay_s: 2, downscale_to_zero_delay_s: 3, upscaling_factor: 1, downscaling_factor: 1,
       look_back_period_s: 30, aggregation_function: max,
       policy: {policy_function: "ray.serve.autoscaling_policy:default_autoscaling_policy"},
       metrics_interval_s: 5, smoothing_factor: 1, upscale_smoothing_factor: 1, downscale_smoothing_factor: 1}
    ray_actor_options:
      {num_cpus: 0.5, num_gpus: 0.25, memory: 1000000000, resources: {a: 1}, accelerator_type: L4,
       label_selector: {a: b}, fallback_strategy: [{label_selector: {a: c}}],
       runtime_env: {uv: {packages: [a], uv_check: true, uv_version: "==1", uv_pip_install_options: [-q]}}}
  - name: Bundled
    num_replicas: 2
    placement_group_bundles: [{CPU: 1}, {GPU: 1}]
    placement_group_strategy: STRICT_PACK
    placement_group_bundle_label_selector: [{a: b}]
    ray_actor_options: {runtime_env: {conda: env, container: {image: a}, image_uri: a}}
  - name: Ganged
    gang_scheduling_config: {gang_size: 2, gang_placement_strategy: SPREAD, runtime_failure_policy: RESTART_GANG}
""")


def models_under(annotation, found):
    """An LLM's arguments are an application's `args` to Ray, and have tests of their own."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel) and annotation not in {*found, LlmArgs}:
        found.add(annotation)
        for field in annotation.model_fields.values():
            models_under(field.annotation, found)
    for argument in get_args(annotation):
        models_under(argument, found)
    return found
