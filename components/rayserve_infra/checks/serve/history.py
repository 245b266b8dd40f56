"""When Serve's fields came and went, by the minor version of Ray 2. Read from each release, 2.43 to 2.61."""

from collections.abc import Iterator

from packaging.version import Version

from rayserve_infra.checks.subject import Subject
from rayserve_infra.findings import Finding
from rayserve_infra.spec import deployment, llm, runtime, serve
from rayserve_infra.spec.runtime import ServeModel
from rayserve_infra.spec.suggestions import suggest_setting
from rayserve_infra.spec.values import NEWEST_RAY, OLDEST_RAY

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
# Those that end at 42 went at some time before the oldest supported version.
_REMOVED: dict[type[ServeModel], dict[str, tuple[int, int, str | None]]] = {
    deployment.AutoscalingConfig: {"target_num_ongoing_requests_per_replica": (0, 43, "target_ongoing_requests")},
    deployment.AutoscalingPolicy: {"name": (49, 50, "policy_function")},
    deployment.DeploymentOptions: {
        "request_router_class": (47, 47, "request_router_config"),
        "max_concurrent_queries": (0, 42, "max_ongoing_requests"),
        "route_prefix": (0, 42, None),
        "is_driver_deployment": (0, 42, None),
    },
    runtime.RuntimeEnv: {"docker": (0, 47, "image_uri"), "mpi": (0, 49, None)},
    llm.LlmConfig: {
        "resources_per_bundle": (45, 50, "placement_group_config"),
        "use_cpu": (54, 55, "accelerator_config"),
    },
}


def _removed_from(part: ServeModel) -> dict[str, tuple[int, int, str | None]]:
    return {key: span for kind in type(part).__mro__ for key, span in _REMOVED.get(kind, {}).items()}


def check_field_versions(subject: Subject) -> Iterator[Finding]:
    ray = subject.ray
    for at, part in subject.parts(ServeModel):
        for kind in type(part).__mro__:
            for key, since in _SINCE.get(kind, {}).items():
                if key in part.model_fields_set and ray.release < (2, since):
                    message = f"came with Ray 2.{since}, and Ray {ray} would drop or refuse it"
                    yield Finding("field-too-new", (*at, key), message, f"remove it, or use Ray 2.{since} or later")
        for key, (first, last, successor) in _removed_from(part).items() if part.extra else ():
            if key in part.extra and not (2, first) <= ray.release[:2] <= (2, last):
                is_gone = ray.release[:2] > (2, last)
                since_when = f"is gone from Ray 2.{last + 1} on" if is_gone else f"came with Ray 2.{first}"
                message = f"{since_when}, and Ray {ray} would drop or refuse it"
                help = f"use `{successor}`" if successor else "remove it"
                yield Finding("field-removed" if is_gone else "field-too-new", (*at, "extra", key), message, help)


def check_extras(subject: Subject) -> Iterator[Finding]:
    is_unknown = not isinstance(subject.ray, Version)
    if not is_unknown and subject.ray.release[:2] > NEWEST_RAY.release[:2]:
        return
    for at, part in subject.parts(ServeModel):
        # A runtime environment takes the keys of plugins, so only a likely slip counts there.
        removed = _removed_from(part)
        for key in (
            key for key in part.extra if key not in removed or (is_unknown and removed[key][1] < OLDEST_RAY.minor)
        ):
            _, advice = suggest_setting(type(part), {}, (key,))
            if isinstance(part, serve.Application) and key in ("host", "port"):
                message = "is refused by Ray on an application"
                yield Finding("extra-unknown", (*at, "extra", key), message, "move it to `http_options`")
            elif advice or not isinstance(part, runtime.RuntimeEnv):
                # These refuse a key that they do not know, and the others drop it.
                refuses = isinstance(
                    part, runtime.LoggingConfig | serve.ControllerOptions | llm.LlmArgs | llm.LlmConfig
                )
                span = f"2.{OLDEST_RAY.minor} to 2.{NEWEST_RAY.minor}"
                message = f"is no field here in Ray {span}, which {'refuses' if refuses else 'drops'} it"
                yield Finding(
                    "extra-unknown",
                    (*at, "extra", key),
                    message,
                    advice or "remove it",
                    "error" if refuses else "warning",
                )
