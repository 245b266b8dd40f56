"""The operator module's own manifests, wrapped as a Helm chart for hosts that cannot reach the official one.

It takes the same values as the official chart, for those that the library sets.
"""

import json
import shutil
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from sandbox.parts.builds import KUBERAY_VERSION, operator_part
from sandbox.parts.images import operator_image
from sandbox.parts.part import Part

_MANIFESTS = (
    "rbac/service_account.yaml",
    "rbac/role.yaml",
    "rbac/role_binding.yaml",
    "rbac/leader_election_role.yaml",
    "rbac/leader_election_role_binding.yaml",
    "manager/service.yaml",
    "manager/manager.yaml",
)
_NAMESPACE = "{{ .Release.Namespace }}"
_PRELUDE = """\
{{- $gates := list }}
{{- range .Values.featureGates }}{{ $gates = append $gates (printf "%s=%t" .name .enabled) }}{{ end }}
"""


def _fill_deployment(deployment: dict[str, Any]) -> dict[str, Any]:
    """Points the Deployment at the chart's values, and returns the defaults that it had."""
    deployment["metadata"]["labels"] = "@merge (dict) .Values.labels .Values.ownLabels@"
    container = deployment["spec"]["template"]["spec"]["containers"][0]
    defaults = {"resources": container["resources"], "ownLabels": {"app.kubernetes.io/name": "kuberay-operator"}}
    probe = container["readinessProbe"]
    defaults["readinessProbe"] = {key: value for key, value in probe.items() if key != "httpGet"}
    probe |= {key: f"@.Values.readinessProbe.{key}@" for key in defaults["readinessProbe"]}
    deployment["spec"]["template"]["spec"]["imagePullSecrets"] = "@.Values.imagePullSecrets@"
    container |= {
        "image": "{{ .Values.image.repository }}:{{ .Values.image.tag }}",
        "resources": "@.Values.resources@",
        "env": "@.Values.env@",
        "args": ["--feature-gates={{ join `,` $gates }}", "--watch-namespace={{ join `,` .Values.watchNamespace }}"],
    }
    return defaults


def _wrap(version: str, folder: Path) -> None:
    config = operator_part(version).get() / "config"
    shutil.copytree(config / "crd" / "bases", folder / "crds")
    repository, _, tag = operator_image(version).partition(":")
    values: dict[str, Any] = {"image": {"repository": repository, "tag": tag}, "labels": {}}
    values |= {"featureGates": [], "watchNamespace": [], "env": [], "imagePullSecrets": []}
    (folder / "templates").mkdir()
    for name in _MANIFESTS:
        manifest = yaml.safe_load((config / name).read_bytes())
        if not manifest["kind"].startswith("Cluster"):
            manifest["metadata"]["namespace"] = _NAMESPACE
        for subject in manifest.get("subjects", []):
            subject["namespace"] = _NAMESPACE
        if manifest["kind"] == "Deployment":
            values |= _fill_deployment(manifest)
        # A string "@expression@" stands for that expression's value, of any type.
        template = json.dumps(manifest, indent=1).replace('"@', "{{ ").replace('@"', " | toJson }}")
        (folder / "templates" / Path(name).name).write_text(f"{_PRELUDE}# {name}\n{template}\n")
    (folder / "values.yaml").write_text(yaml.safe_dump(values))
    chart = {"apiVersion": "v2", "name": "kuberay-operator", "version": version}
    (folder / "Chart.yaml").write_text(yaml.safe_dump(chart))


def chart_part(version: str) -> Part:
    recipe = (version, Path(__file__).read_bytes())
    return Part("chart", f"Wrapping KubeRay {version} as a chart", 0.1, recipe, partial(_wrap, version))


CHART = chart_part(KUBERAY_VERSION)
