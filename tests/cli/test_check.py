import json
import subprocess
import sys

import jsonschema
import pytest
import yaml

from tests.builders import CHECKOUT, write
from tests.cli.shell import STACK

TOO_MANY = STACK.replace("num_replicas: 2", "num_replicas: 3")
SMALL_HEAD = STACK + "      head: {memory: 1Gi}\n"


def test_a_clean_file(shell):
    assert shell.on(STACK, "check") == (0, "0 errors and 0 warnings in 1 file\n", "")
    assert shell.check(STACK) == (0, [])


def test_a_finding_in_each_format(shell):
    code, [finding] = shell.check(TOO_MANY)
    message, help = finding.pop("message"), finding.pop("help")
    path = "services.text.applications[0].deployments[0]"
    assert (code, finding) == (
        1,
        {"severity": "error", "rule": "replicas-do-not-fit", "file": "Pulumi.dev.yaml", "line": 14, "path": path},
    )
    said = f"{path}: {message} [replicas-do-not-fit]\n  help: {help}"
    assert shell.on(TOO_MANY, "check")[1].startswith(f"error: Pulumi.dev.yaml:14: {said}\n")
    annotation = f"::error file=a%2Cb.yaml,line=14,title=replicas-do-not-fit::{said.replace(chr(10), '%0A')}\n"
    assert shell.on(TOO_MANY, "check", "--format=github", name="a,b.yaml")[1] == annotation


@pytest.mark.parametrize("form", ["text", "github"])
def test_a_key_cannot_forge_a_line_of_the_log(shell, form):
    _, out, _ = shell.on(STACK + '      "a\\n::error::b\\e[2J": 1\n', "check", f"--format={form}")
    assert "\n::error::b" not in out
    assert "a\\n::error::b\\x1b[2J" in out


def test_warnings_fail_only_when_strict(shell):
    assert [shell.on(SMALL_HEAD, "check", *flags)[0] for flags in ([], ["--strict"])] == [0, 1]


def test_production_is_told_by_the_files_name(shell):
    moving = STACK.replace("1.4.0", "latest")
    assert [len(shell.check(moving, name=f"Pulumi.{stack}.yaml")[1]) for stack in ("dev", "prod")] == [0, 1]


def test_with_no_path_every_stack_of_the_project_is_checked_from_its_root(shell, monkeypatch):
    shipping = STACK.replace("  rayserve:context: kind\n", "").replace("app:model", "app:model\n          code: src")
    project = "stackConfigDir: envs\nconfig: {rayserve:context: kind}"
    files = {
        "Pulumi.yaml": project,
        "src/app.py": "model = 1",
        "envs/Pulumi.a.yaml": shipping,
        "envs/Pulumi.b.yaml": TOO_MANY,
    }
    monkeypatch.chdir(write(shell.folder, files) / "src")
    code, out, _ = shell.run("check")
    assert (code, out.splitlines()[-1]) == (1, "1 error and 0 warnings in 2 files")
    assert out.startswith("error: ../envs/Pulumi.b.yaml:14: ")


def test_a_file_that_cannot_be_read_hides_no_other(shell):
    code, out, _ = shell.on(TOO_MANY, "check", "--format=json", "absent.yaml")
    assert (code, [f["rule"] for f in json.loads(out)["findings"]]) == (2, ["unreadable-file", "replicas-do-not-fit"])
    assert shell.run("check", str(write(shell.folder / "empty", {"a": ""})))[0] == 2


def test_the_committed_stacks_lack_only_their_unfilled_values(shell):
    _, out, _ = shell.run("check", "--format=json", str(CHECKOUT))
    assert {(f["file"].rpartition("/")[2], f["rule"]) for f in json.loads(out)["findings"]} == {
        ("Pulumi.prod.yaml", "unfilled")
    }


def test_it_needs_no_pulumi_and_no_ray():
    program = "import sys; from rayserve_infra.cli import main; main(['check']); print(*sys.modules)"
    loaded = (
        subprocess.run([sys.executable, "-c", program], cwd=CHECKOUT, capture_output=True, text=True)
        .stdout.splitlines()[-1]
        .split()
    )
    assert {"pydantic", "pulumi", "ray", "kr8s", "httpx", "lightkube"} & set(loaded) == {"pydantic"}


@pytest.mark.parametrize(("command", "file"), [("rules", "docs/rules.md"), ("schema", "stacks/stack.schema.json")])
def test_a_generated_file_is_current(shell, command, file):
    assert shell.run(command)[1] == (CHECKOUT / file).read_text(), "run `make generated`"


def test_the_schema_takes_the_committed_stacks_and_marks_a_misspelt_key(shell):
    validator = jsonschema.Draft202012Validator(json.loads(shell.run("schema")[1]))
    validator.check_schema(validator.schema)
    secret = STACK + "      auth: {token: {secure: abc}}\n      env_from_secrets:\n      head:\n  gcp:project: acme\n"
    for text in (secret, *(file.read_text() for file in (CHECKOUT / "stacks").glob("*.yaml"))):
        validator.validate(yaml.safe_load(text))
    for right, wrong in (("num_cpus", "num_cpu"), ("rayserve:services", "rayserve:service"), ("cpu: 2", "cpu: [2]")):
        assert not validator.is_valid(yaml.safe_load(STACK.replace(right, wrong)))
