import re

import pytest

from rayserve_infra.checks.rules import RULES
from tests.builders import CHECKOUT
from tests.checks.cases import CASES, WITH_FILES
from tests.checks.stacks import findings, rules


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
