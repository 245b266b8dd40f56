import re

import pytest
import yaml

from tests.builders import CHECKOUT, write

WORKFLOWS = [".github/workflows/preview.yml", ".github/workflows/deploy.yml"]


def test_a_new_project_passes_the_strict_checks(shell):
    assert shell.run("init", "my models: 1")[0] == 0
    assert shell.run("check", "--strict", "my models: 1") == (0, "0 errors and 0 warnings in 2 files\n", "")
    assert yaml.safe_load((shell.folder / "my models: 1" / "Pulumi.yaml").read_text())["name"] == "my-models-1"


def test_nothing_is_overwritten(shell):
    write(shell.folder, {"requirements.txt": "mine"})
    code, _, said = shell.run("init", ".")
    assert (code, "already has requirements.txt" in said) == (2, True)
    assert [(file.name, file.read_text()) for file in shell.folder.iterdir()] == [("requirements.txt", "mine")]


@pytest.mark.parametrize("path", WORKFLOWS)
def test_a_workflow_is_this_repositorys_and_keeps_expressions_out_of_its_shells(shell, path):
    shell.run("init", ".")
    text = (shell.folder / path).read_text()
    assert text == (CHECKOUT / path).read_text(), "run `make generated`"
    workflow = yaml.safe_load(text)
    assert workflow["permissions"] == {}
    for job in workflow["jobs"].values():
        assert not any("${{" in step.get("run", "") for step in job["steps"])
        runs_their_code = any("checkout" in step.get("uses", "") for step in job["steps"])
        assert job["permissions"] == ({"contents": "read"} if runs_their_code else {"pull-requests": "write"})
    assert not re.search(r"secrets\.|vars\.", yaml.safe_dump(workflow["jobs"].get("check")))
