import re
import shutil

import pytest

from rayserve_infra import OperatorSpec, Registry
from rayserve_infra.manifests.chart import ChartSource, chart_source, chart_values
from rayserve_infra.manifests.ownership import owner_name
from tests.builders import refusal, write


def test_the_chart_comes_from_a_repository_or_an_oci_address():
    official = "https://ray-project.github.io/kuberay-helm/"
    assert chart_source(OperatorSpec()) == ChartSource("kuberay-operator", "1.8.0", official)
    assert chart_source(OperatorSpec(chart="oci://a/b", version="1.7.0")) == ChartSource("oci://a/b", "1.7.0")


def test_a_local_chart_has_its_own_version(tmp_path):
    folder = write(tmp_path / "chart", {"Chart.yaml": "version: 1.7.0", "charts/sub/Chart.yaml": "version: 9.0.0"})
    archive = shutil.make_archive(tmp_path / "packed", "gztar", tmp_path, "chart")
    assert [chart_source(OperatorSpec(chart=path)).version for path in (folder, archive)] == ["1.7.0", "1.7.0"]
    assert "is 1.7.0" in refusal(chart_source, OperatorSpec(chart=folder, version="1.8.0"))["version"].message


def test_settings_become_the_charts_values_and_extra_values_win():
    operator = OperatorSpec(
        image="example.com:5000/operator:v1",
        watch_namespaces=["a"],
        resources={"cpu": 0.5},
        feature_gates={"RayCronJob": True},
        values={"image": {"pullPolicy": "Always"}, "resources": {"limits": {"cpu": None}}, "labels": {"a": "b"}},
    )
    assert chart_values(operator, "p.dev", Registry()) == {
        "image": {"repository": "example.com:5000/operator", "tag": "v1", "pullPolicy": "Always"},
        "readinessProbe": {"initialDelaySeconds": 1, "periodSeconds": 2, "failureThreshold": 12},
        "watchNamespace": ["a"],
        "resources": {"requests": {"cpu": "500m"}, "limits": {"cpu": None}},
        "featureGates": [{"name": "RayCronJob", "enabled": True}],
        "labels": {"a": "b", "rayserve-infra/owner": "p.dev"},
    }


def test_an_image_with_a_port_and_no_tag_keeps_the_charts_tag():
    assert chart_values(OperatorSpec(image="a:5000/b"), "p", Registry())["image"] == {"repository": "a:5000/b"}


@pytest.mark.parametrize("stack", ["dev", "dev-", "x" * 90])
def test_an_owner_is_a_label_value_that_tells_stacks_apart(stack):
    assert re.fullmatch(r"[A-Za-z0-9][\w.-]{0,61}[A-Za-z0-9]", owner_name("project", stack))
    assert owner_name("project", stack) != owner_name("project", f"{stack}_")
