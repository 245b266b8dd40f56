"""A Serve deployment's overrides. Ray's documentation of each field applies."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from rayserve_infra.spec.model import UNQUOTED, Data, invalid
from rayserve_infra.spec.runtime import ActorOptions, LoggingConfig, ServeModel


class AutoscalingPolicy(ServeModel):
    policy_function: str | None = None
    policy_kwargs: Mapping[str, Data] | None = None


class AutoscalingConfig(ServeModel):
    min_replicas: NonNegativeInt | None = None
    initial_replicas: NonNegativeInt | None = None
    max_replicas: PositiveInt | None = None
    target_ongoing_requests: PositiveFloat | None = None
    upscale_delay_s: NonNegativeFloat | None = None
    downscale_delay_s: NonNegativeFloat | None = None
    downscale_to_zero_delay_s: NonNegativeFloat | None = None
    upscaling_factor: PositiveFloat | None = None
    downscaling_factor: PositiveFloat | None = None
    look_back_period_s: PositiveFloat | None = None
    aggregation_function: Literal["mean", "max", "min", "MEAN", "MAX", "MIN"] | None = None
    policy: AutoscalingPolicy | None = None
    metrics_interval_s: PositiveFloat | None = None
    smoothing_factor: PositiveFloat | None = None
    upscale_smoothing_factor: PositiveFloat | None = None
    downscale_smoothing_factor: PositiveFloat | None = None

    @model_validator(mode="after")
    def _counts_ascend(self) -> Self:
        counts = [n for n in (self.min_replicas, self.initial_replicas, self.max_replicas) if n is not None]
        if counts != sorted(counts):
            raise invalid(
                f"the replica counts {counts} are out of order",
                "keep min_replicas <= initial_replicas <= max_replicas",
                "replica-bounds",
            )
        return self


class BackpressureConfig(ServeModel):
    status_code: Annotated[Literal[503, 429], UNQUOTED] | None = None
    retry_after_s: NonNegativeFloat | None = None


class RequestRouterConfig(ServeModel):
    request_router_class: str | None = None
    request_router_kwargs: Mapping[str, Data] | None = None
    request_routing_stats_period_s: PositiveFloat | None = None
    request_routing_stats_timeout_s: PositiveFloat | None = None
    initial_backoff_s: PositiveFloat | None = None
    backoff_multiplier: PositiveFloat | None = None
    max_backoff_s: PositiveFloat | None = None


class GangSchedulingConfig(ServeModel):
    gang_size: PositiveInt
    gang_placement_strategy: Literal["PACK", "SPREAD"] | None = None
    runtime_failure_policy: Literal["RESTART_GANG"] | None = None
    """Ray names RESTART_REPLICA too, and refuses it as not implemented."""


class DeploymentActor(ServeModel):
    name: str
    actor_class: str
    init_args: Sequence[Data] | None = None
    init_kwargs: Mapping[str, Data] | None = None
    actor_options: Mapping[str, Data] | None = None


def _replica_count(value: object) -> object:
    count = int(value) if isinstance(value, str) and value.isdecimal() and len(value) < 19 else value
    if (type(count) is int and count > 0) or (isinstance(count, str) and count == "auto"):
        return count
    raise invalid('must be a positive whole number or "auto"', "to scale to zero, use autoscaling_config.min_replicas")


_ReplicaCount = Annotated[
    int | Literal["auto"], PlainValidator(_replica_count, json_schema_input_type=PositiveInt | Literal["auto"])
]
Strategy = Literal["PACK", "SPREAD", "STRICT_PACK", "STRICT_SPREAD"]
Bundle = Mapping[str, NonNegativeFloat]

_EXCLUSIVE = (
    ("max_replicas_per_node", "placement_group_bundles"),
    ("max_replicas_per_node", "gang_scheduling_config"),
    ("placement_group_strategy", "gang_scheduling_config"),
)


class DeploymentOptions(ServeModel):
    meaningful_nulls = frozenset({"autoscaling_config", "user_config"})

    name: str | None = None
    num_replicas: _ReplicaCount | None = None
    autoscaling_config: AutoscalingConfig | None = None
    max_ongoing_requests: PositiveInt | None = None
    max_queued_requests: int | None = None
    backpressure_config: BackpressureConfig | None = None
    user_config: Data = None
    graceful_shutdown_wait_loop_s: NonNegativeFloat | None = None
    graceful_shutdown_timeout_s: NonNegativeFloat | None = None
    health_check_period_s: PositiveFloat | None = None
    health_check_timeout_s: PositiveFloat | None = None
    ray_actor_options: ActorOptions | None = None
    placement_group_bundles: Annotated[Sequence[Bundle], Field(min_length=1)] | None = None
    placement_group_strategy: Strategy | None = None
    placement_group_bundle_label_selector: Sequence[Mapping[str, str]] | None = None
    max_replicas_per_node: Annotated[int, Field(ge=1, le=100)] | None = None
    gang_scheduling_config: GangSchedulingConfig | None = None
    logging_config: LoggingConfig | None = None
    request_router_config: RequestRouterConfig | None = None
    deployment_actors: Sequence[DeploymentActor] | None = None
    rolling_update_percentage: Annotated[float, Field(gt=0, le=1)] | None = None
    max_surge_percent: Annotated[int, Field(ge=0, le=100)] | None = None

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        if isinstance(self.num_replicas, int) and self.autoscaling_config:
            message = f"has both num_replicas {self.num_replicas} and an autoscaling_config"
            raise invalid(message, "remove one of them", "replicas-with-autoscaling")
        for first, second in _EXCLUSIVE:
            if {first, second} <= self.model_fields_set:
                raise invalid(f"Ray does not allow {first} with {second}", "remove one of them")
        if self.placement_group_bundle_label_selector and not self.placement_group_bundles:
            raise invalid("has bundle label selectors but no bundles", "add placement_group_bundles")
        if self.max_queued_requests is not None and self.max_queued_requests < 1 and self.max_queued_requests != -1:
            raise invalid(f"max_queued_requests is {self.max_queued_requests}", "use 1 or more, or -1 for no limit")
        return self


class Deployment(DeploymentOptions):
    """Overrides for the deployment of this name in the application's code.

    Deployment(name="Ranker", num_replicas=2, ray_actor_options=ActorOptions(num_gpus=1))
    """

    name: str
