"""The operator's Helm chart: where it is, and the values to give it."""

import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from packaging.version import Version

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.manifests.images import in_mirror, pull_secrets
from rayserve_infra.manifests.ownership import OWNER_LABEL
from rayserve_infra.spec.deferred import when_known
from rayserve_infra.spec.operator import OperatorSpec
from rayserve_infra.spec.registry import Registry

CHART_NAME = "kuberay-operator"
_REPOSITORY = "quay.io/kuberay/operator"
# Every service waits for the operator to be Ready, and the chart would not ask it for 10 s.
_READINESS = {"initialDelaySeconds": 1, "periodSeconds": 2, "failureThreshold": 12}


@dataclass(frozen=True)
class ChartSource:
    chart: str
    version: str
    repository: str | None = None
    local: bool = False


def chart_source(operator: OperatorSpec) -> ChartSource:
    if operator.chart is None:
        return ChartSource(CHART_NAME, operator.version, operator.repository)
    if str(operator.chart).startswith("oci://"):
        return ChartSource(str(operator.chart).rstrip("/"), operator.version)
    path = Path(operator.chart).expanduser()
    version = _local_version(path)
    if "version" in operator.model_fields_set and Version(version) != Version(operator.version):
        message = f"is {operator.version}, but the chart at {path} is {version}"
        raise Refusal(Finding("chart-version", ("version",), message, "remove `version`: a local chart has its own"))
    return ChartSource(str(path), version, local=True)


def operator_image(operator: OperatorSpec) -> Any:
    """As the official chart would have it, where the settings leave a part out."""

    def joined(image: dict[str, str]) -> str:
        return f"{image.get('repository', _REPOSITORY)}:{image.get('tag') or f'v{chart_source(operator).version}'}"

    return when_known(_values(operator).get("image") or {}, joined)


def chart_values(operator: OperatorSpec, owner: str, registry: Registry) -> dict[str, Any]:
    values = _overlay(pull_secrets(*registry.pull_secrets), _values(operator))
    if registry.mirror is not None:
        image = when_known(in_mirror(operator_image(operator), registry), _image_values)
        values["image"] = when_known([values.get("image") or {}, image], lambda both: both[0] | both[1])
    return _overlay(values, {"labels": {OWNER_LABEL: owner}})


def _values(operator: OperatorSpec) -> dict[str, Any]:
    values: dict[str, Any] = {"readinessProbe": dict(_READINESS)}
    if operator.image is not None:
        values["image"] = when_known(operator.image, _image_values)
    if operator.watch_namespaces:
        values["watchNamespace"] = list(operator.watch_namespaces)
    if sizes := operator.resources.given():
        values["resources"] = {"requests": sizes, "limits": sizes}
    if operator.feature_gates:
        values["featureGates"] = [{"name": name, "enabled": on} for name, on in sorted(operator.feature_gates.items())]
    return _overlay(values, dict(operator.values))


def _overlay(base: dict[str, Any], top: dict[str, Any]) -> dict[str, Any]:
    """As Helm merges values: lists replace, and a null stays, to remove the chart's default."""
    both = (key for key in top if isinstance(top[key], dict) and isinstance(base.get(key), dict))
    return base | top | {key: _overlay(base[key], top[key]) for key in both}


def _image_values(image: str) -> dict[str, str]:
    # The chart joins the two with a colon, so a digest splits the same way as a tag.
    repository, _, tag = image.rpartition(":")
    return {"repository": repository, "tag": tag} if repository and "/" not in tag else {"repository": image}


def _local_version(path: Path) -> str:
    try:
        version = str(yaml.load(_chart_yaml(path), yaml.BaseLoader)["version"])
        Version(version)
    except (OSError, tarfile.TarError, yaml.YAMLError, LookupError, TypeError, ValueError) as error:
        help = "give the folder that holds Chart.yaml, a packaged .tgz, or an oci:// address"
        raise Refusal(Finding("chart-path", ("chart",), f"cannot read a chart at {path}: {error}", help)) from None
    return version


def _chart_yaml(path: Path) -> bytes:
    if path.is_dir():
        return (path / "Chart.yaml").read_bytes()
    with tarfile.open(path) as archive:
        for member in archive:
            if Path(member.name).parts[1:] == ("Chart.yaml",) and (file := archive.extractfile(member)):
                return file.read()
    raise LookupError("it has no Chart.yaml")
