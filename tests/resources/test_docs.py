"""The manual's snippets run, and its tables name every setting."""

import re

import pytest
import yaml

from infra.program import main
from rayserve_infra import (
    Application,
    ExistingNodesSpec,
    Head,
    Machine,
    OperatorSpec,
    PoolDescription,
    ServiceSpec,
    StackSpec,
    WorkerGroup,
)
from rayserve_infra.spec.service import Checks
from tests.builders import CHECKOUT
from tests.faults import FAULTS
from tests.ray_schema import assert_ray_keeps

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def snippets(language):
    return [
        pytest.param(code, id=page.name)
        for page in PAGES
        for code in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    ]


@pytest.mark.parametrize("code", snippets("python"))
def test_a_program_deploys_a_service(engine, code):
    engine.run(lambda: exec(code, {}))
    assert_ray_keeps(engine.one("ray.io/v1:RayService").inputs["spec"]["serveConfigV2"])


@pytest.mark.parametrize("code", snippets("yaml"))
def test_a_stack_file_or_a_service_in_one_deploys(engine, stack_file, code):
    content = yaml.safe_load(code)
    config = content.get("config") or {"rayserve:context": "kind", "rayserve:services": {"text": content}}
    stack_file(yaml.safe_dump({"config": config}))
    engine.run(main)
    services = engine.all("ray.io/v1:RayService")
    assert [service.name for service in services] == list(config.get("rayserve:services", {}))
    for service in services:
        assert_ray_keeps(service.inputs["spec"]["serveConfigV2"])


@pytest.mark.parametrize(
    ("page", "models"),
    [
        ("stack-settings.md", [StackSpec, ServiceSpec, Application, Head, WorkerGroup]),
        ("checks.md", [Checks]),
        ("operator.md", [OperatorSpec]),
        ("pools.md", [ExistingNodesSpec, PoolDescription, Machine]),
    ],
)
def test_a_page_names_every_setting(page, models):
    named = set(re.findall(r"`(\w+)`", (CHECKOUT / "docs" / page).read_text()))
    assert {name for model in models for name in model.model_fields} - named <= {"name"}


def test_the_page_on_faults_names_every_rule_that_was_seen():
    named = set(re.findall(r"`([a-z-]+)`", (CHECKOUT / "docs" / "faults.md").read_text()))
    assert {case.rule for case in FAULTS.values()} <= named
