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
    """Both the request and the limit."""
    memory: Memory | None = None
    """Both the request and the limit."""


class OperatorSpec(Model):
    install: bool = True
    """`false` uses the cluster's own KubeRay, and takes only `version` and `watch_namespaces`, for the checks."""
    version: VersionText = "1.8.0"
    """The chart's version; a local chart has its own. Tokens need 1.6 or later."""
    repository: Repository = "https://ray-project.github.io/kuberay-helm/"
    """A Helm repository that has `kuberay-operator`."""
    chart: Path | str | None = None
    """An `oci://` address, or a local folder or `.tgz`, in place of `repository`."""
    namespace: Namespace = "kuberay-system"
    """The operator's own."""
    create_namespace: bool = True
    """One that exists is refused: set `false` for it."""
    watch_namespaces: Sequence[Namespace] = ()
    """A service elsewhere is refused. Left out, all of them."""
    image: Image | None = None
    """Left out, the chart's."""
    resources: OperatorResources = Field(default_factory=OperatorResources)
    """Left out, the chart's."""
    feature_gates: Mapping[str, bool] = Field(default_factory=dict)
    """Left out, the chart's. Once you give any, a gate that you leave out takes the operator's default."""
    values: Mapping[str, Data] = Field(default_factory=dict)
    """Helm values, merged over those that the other settings give."""

    @model_validator(mode="after")
    def _settings_have_effect(self) -> Self:
        if self.chart is not None and "repository" in self.model_fields_set:
            raise invalid("has both `chart` and `repository`", "keep one: each says where the chart is")
        if not self.install and (idle := self.model_fields_set - {"install", "version", "watch_namespaces"}):
            raise invalid(f"is not installed here, so {', '.join(sorted(idle))} would do nothing", "remove that")
        return self
