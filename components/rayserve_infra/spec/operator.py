"""The KubeRay operator's settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from rayserve_infra.spec.model import Data, Model, invalid, matching
from rayserve_infra.spec.values import Cpu, Image, Memory, Namespace, VersionText

Repository = Annotated[
    str, matching(r"https?://\S+", "a Helm repository's address", "give an oci:// address or a local path as `chart`")
]


class OperatorResources(Model):
    """Each is both the request and the limit. Left out, the chart's."""

    cpu: Cpu | None = None
    memory: Memory | None = None


class OperatorSpec(Model):
    install: bool = True
    """False uses the KubeRay that the cluster already has."""
    version: VersionText = "1.8.0"
    """A local chart has its own."""
    repository: Repository = "https://ray-project.github.io/kuberay-helm/"
    chart: Path | str | None = None
    """An `oci://` address, or a local folder or archive, in place of `repository`."""
    namespace: Namespace = "kuberay-system"
    create_namespace: bool = True
    watch_namespaces: Sequence[Namespace] = ()
    """Left out, all of them."""
    image: Image | None = None
    resources: OperatorResources = Field(default_factory=OperatorResources)
    feature_gates: Mapping[str, bool] = Field(default_factory=dict)
    values: Mapping[str, Data] = Field(default_factory=dict)
    """Helm values, merged over those that the other settings give."""

    @model_validator(mode="after")
    def _settings_have_effect(self) -> Self:
        if self.chart is not None and "repository" in self.model_fields_set:
            raise invalid("has both `chart` and `repository`", "keep one: each says where the chart is")
        if not self.install and (idle := self.model_fields_set - {"install", "version", "watch_namespaces"}):
            raise invalid(f"is not installed here, so {', '.join(sorted(idle))} would do nothing", "remove that")
        return self
