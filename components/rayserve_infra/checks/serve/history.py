"""When Serve's fields came and went, by the minor version of Ray 2. Read from each release, 2.43 to 2.61."""

from collections.abc import Iterator

from rayserve_infra.checks.subject import Subject
from rayserve_infra.findings import Finding, warning
from rayserve_infra.spec import deployment, llm, runtime, serve
from rayserve_infra.spec.runtime import ServeModel
from rayserve_infra.spec.suggestions import suggest_setting
from rayserve_infra.spec.values import NEWEST_RAY

_SINCE: dict[type[ServeModel], dict[str, int]] = {
    serve.ServeConfig: {"controller_options": 56, "tracing_config": 59},
    serve.HttpOptions: dict.fromkeys(("ssl_keyfile", "ssl_certfile", "ssl_keyfile_password", "ssl_ca_certs"), 50),
    serve.GrpcOptions: {"request_timeout_s": 45, "enable_reflection": 60},
    serve.Application: {"autoscaling_policy": 51, "external_scaler_enabled": 53},
    runtime.LoggingConfig: {"additional_log_standard_attrs": 44},
    runtime.RuntimeEnv: {"preload_modules": 61},
    runtime.ActorOptions: {"label_selector": 54, "fallback_strategy": 54},
    deployment.DeploymentOptions: {
        "request_router_config": 48,
        "placement_group_bundle_label_selector": 54,
        "deployment_actors": 55,
        "gang_scheduling_config": 55,
        "rolling_update_percentage": 56,
        "backpressure_config": 58,
        "max_surge_percent": 60,
    },
    deployment.AutoscalingConfig: {"downscale_to_zero_delay_s": 50, "policy": 50, "aggregation_function": 51},
    deployment.AutoscalingPolicy: {"policy_function": 51, "policy_kwargs": 55},
    deployment.RequestRouterConfig: dict.fromkeys(("initial_backoff_s", "backoff_multiplier", "max_backoff_s"), 55),
    llm.LlmArgs: {"ingress_cls_config": 51, "ingress_deployment_config": 51},
    llm.LlmConfig: {
        "experimental_configs": 46,
        "log_engine_metrics": 47,
        "callback_config": 51,
        "placement_group_config": 51,
        "server_cls": 54,
        "accelerator_config": 56,
    },
    llm.PlacementGroupConfig: {"bundle_per_worker": 55},
}
# These are given through `extra`: the first and last version, and what took their place.
_REMOVED: dict[type[ServeModel], dict[str, tuple[int, int, str | None]]] = {
    deployment.AutoscalingConfig: {"target_num_ongoing_requests_per_replica": (0, 43, "target_ongoing_requests")},
    deployment.AutoscalingPolicy: {"name": (49, 50, "policy_function")},
    deployment.DeploymentOptions: {
        "request_router_class": (47, 47, "request_router_config"),
        "max_concurrent_queries": (0, 42, "max_ongoing_requests"),
    },
    runtime.RuntimeEnv: {"docker": (0, 47, "image_uri"), "mpi": (0, 49, None)},
    llm.LlmConfig: {
        "resources_per_bundle": (45, 50, "placement_group_config"),
        "use_cpu": (54, 55, "accelerator_config"),
    },
}


def check_field_versions(subject: Subject) -> Iterator[Finding]:
    ray = subject.ray
    for at, part in subject.parts(ServeModel):
        for kind in type(part).__mro__:
            for key, since in _SINCE.get(kind, {}).items():
                if key in part.model_fields_set and ray.release < (2, since):
                    message = f"came with Ray 2.{since}, and Ray {ray} would drop or refuse it"
                    yield Finding("field-too-new", (*at, key), message, f"remove it, or use Ray 2.{since} or later")
        removed = {key: span for kind in type(part).__mro__ for key, span in _REMOVED.get(kind, {}).items()}
        for key in part.extra:
            where = (*at, "extra", key)
            if key in removed:
                first, last, successor = removed[key]
                if not (2, first) <= ray.release[:2] <= (2, last):
                    rule = "field-removed" if ray.release[:2] > (2, last) else "field-too-new"
                    message = f"is in Ray {f'from 2.{first} ' * bool(first)}up to 2.{last}, and this is {ray}"
                    yield Finding(rule, where, message, f"use `{successor}`" if successor else "remove it")
            # A runtime environment takes the keys of plugins.
            elif ray.release[:2] <= NEWEST_RAY.release[:2] and not isinstance(part, runtime.RuntimeEnv):
                _, advice = suggest_setting(type(part), {}, (key,))
                message = f"no Ray up to {ray} has this field, and Ray would drop or refuse it"
                yield warning("extra-unknown", where, message, advice or "remove it, or use the Ray that has it")
