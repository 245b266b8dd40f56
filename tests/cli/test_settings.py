import re

import pytest

from rayserve_infra import StackSpec
from tests.builders import CHECKOUT
from tests.every_field import models_under

PAGE = (CHECKOUT / "docs" / "stack-settings.md").read_text()


def test_the_committed_page_is_current(shell):
    assert shell.run("settings")[1] == PAGE, "run `make generated`"


def test_it_names_every_field_of_every_model():
    models = models_under(StackSpec, set())
    assert {key for model in models for key in model.model_fields} <= set(re.findall(r"`(\w+)`", PAGE))


def test_every_setting_has_a_meaning():
    assert re.findall(r"^\| (`\w+`) .*\|  \|$", PAGE, re.MULTILINE) == [], "give the field a docstring"


@pytest.mark.parametrize(
    "row",
    [
        "| `context` | text | required |",
        "| `memory` | quantity | `4Gi` |",
        "| `fault_tolerance` | boolean or [Fault tolerance](#fault-tolerance) |  |",
        "| `upgrade_strategy` | `new_cluster`, `recreate` | `new_cluster` |",
        "| `surge` | boolean | `true` |",
    ],
)
def test_a_row_gives_the_type_and_the_default_as_a_stack_file_has_them(row):
    assert row in PAGE
