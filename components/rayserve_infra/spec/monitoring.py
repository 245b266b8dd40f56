"""Prometheus's view of a service."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from rayserve_infra.spec.model import Model, invalid
from rayserve_infra.spec.values import LabelKey, LabelValue


class Monitoring(Model):
    prometheus: Literal["operator", "plain"] = "operator"
    """`operator` makes a PodMonitor and a PrometheusRule. `plain` makes a ConfigMap for Prometheus to mount."""
    labels: Mapping[LabelKey, LabelValue] = Field(default_factory=dict)
    """On those objects, for Prometheus to select them by."""
    alerts: bool = True
    """Whether there are alerting rules. A suspended service has none."""
    max_error_share: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """Alerts above this share of an application's requests, over five minutes."""
    max_queued: PositiveInt = 10
    """Alerts when more requests than this wait for one deployment, for five minutes on end."""

    @model_validator(mode="after")
    def _thresholds_have_effect(self) -> Self:
        if not self.alerts and (idle := sorted(self.model_fields_set & {"max_error_share", "max_queued"})):
            raise invalid(f"has no alerts, so `{idle[0]}` would do nothing", "remove it, or `alerts`")
        return self
