import re

import pytest

from rayserve_infra.checks.review import review_settings
from rayserve_infra.checks.rules import RULES
from rayserve_infra.manifests.patch import merged
from rayserve_infra.spec.service import Checks
from tests.builders import CHECKOUT
from tests.checks.cases import CASES, WITH_FILES
from tests.checks.stacks import findings, rules
from tests.e2e.trial import POOLS, SERVICE
from tests.faults import FAULTS


@pytest.mark.parametrize(
    ("rule", "shared", "caught", "near_miss"),
    [pytest.param(rule, *case, id=f"{rule}-{n}") for rule, cases in CASES.items() for n, case in enumerate(cases)],
)
def test_a_rule_catches_its_case_and_lets_a_near_miss_pass(rule, shared, caught, near_miss):
    found = findings(*shared, caught)
    assert {finding.rule for finding in found} == {rule}
    assert all(finding.severity in RULES[rule].severity for finding in found)
    assert rules(*shared, near_miss) == []


def test_every_rule_has_a_case():
    assert CASES.keys() | WITH_FILES == RULES.keys()


def test_every_rule_that_the_checks_name_is_listed():
    sources = (file for layer in ("spec", "checks") for file in (CHECKOUT / "components").glob(f"*/{layer}/**/*.py"))
    named = {name for file in sources for name in re.findall(r'(?:Finding|warning)\(\s*"([a-z-]+)"', file.read_text())}
    assert len(named) > 40
    assert named <= RULES.keys()


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_of_the_live_tests_gets_past_the_checks(name):
    stack = {"context": "kind", "pools": POOLS, "services": {"trial": merged(SERVICE, FAULTS[name].edit)}}
    assert [finding for finding in review_settings(stack, Checks()).findings if finding.severity == "error"] == []
