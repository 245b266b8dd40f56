"""The manual's snippets run, its excerpts are real output, and its links lead somewhere."""

import argparse
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from infra.program import main
from rayserve_infra import cli
from rayserve_infra.cli.schema import schema_text
from rayserve_infra.rollout.aftermath import gpu_note, serving_note
from rayserve_infra.rollout.verdict import judge
from tests.builders import CHECKOUT
from tests.cli.shell import STACK
from tests.e2e.trial import model, worker
from tests.faults import FAULTS
from tests.manual import BLOCKS, PAGES, anchors, blocks, code_spans, prose, relative_links
from tests.ray_schema import assert_ray_keeps
from tests.rollout.recorded import GOAL, recorded
from tests.rollout.test_forecast import NEW_PODS, running, told

MAKEFILE = (CHECKOUT / "Makefile").read_text()
SCHEMA = json.loads(schema_text())
# These need a cluster or a network, so they are only parsed. Each has the subcommands that the manual may use.
OTHERS_COMMANDS = {
    "pulumi": {"config", "destroy", "install", "login", "preview", "stack", "up"},
    "kubectl": {"apply", "create", "get"},
    "docker": {"build", "push"},
    "pip": {"install"},
    "python3": {"-m"},
}
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def snippets(language):
    return [pytest.param(block.code, id=block.page) for block in BLOCKS if block.language == language]


@every_page
def test_every_fenced_block_is_of_a_kind_that_is_tested(page):
    assert not re.search("```|~~~", prose(page))
    assert {block.language for block in BLOCKS if block.page == page.name} <= {"python", "yaml", "sh", "text"}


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


@pytest.mark.parametrize("code", [found for found in snippets("yaml") if "rayserve:" in found.values[0]])
def test_a_whole_stack_file_passes_the_checks(shell, code):
    assert shell.check(code)[0] == 0


def commands(script):
    """Each command's words, and the file that its output goes to."""
    for line in script.splitlines():
        for part in shlex.join(shlex.split(line, comments=True)).split(" '&&' "):
            command, *target = re.split(" '>>?' ", part)
            yield shlex.split(command), "".join(target)


def has_setting(schema, path):
    """A pool's or a service's name is any key of a mapping."""
    if not path:
        return True
    if "$ref" in schema:
        return has_setting(SCHEMA["$defs"][schema["$ref"].rpartition("/")[2]], path)
    key, *rest = path
    if key.isdecimal():
        inner = [schema.get("items")]
    else:
        inner = [schema.get("properties", {}).get(key), schema.get("additionalProperties")]
    return any(has_setting(found, rest) for found in inner if found not in (None, False)) or any(
        has_setting(choice, path) for choice in (*schema.get("anyOf", ()), *schema.get("oneOf", ()))
    )


def assert_names_are_real(words):
    program, *arguments = words
    for word in words:
        if re.fullmatch(r"rayserve:\w.*", word):
            assert has_setting(SCHEMA["properties"]["config"], re.findall(r"[^][.]+", word.rstrip(":"))), word
    if program == "make":
        for word in arguments:
            name, is_variable, _ = word.partition("=")
            assert re.search(f"^{name}{' [:?]=' if is_variable else ':'}", MAKEFILE, re.MULTILINE), f"make {word}"
    if program == "rayserve-infra" and arguments:
        [parsers] = (a.choices for a in cli._parser()._actions if isinstance(a, argparse._SubParsersAction))
        flags = {word.partition("=")[0] for word in arguments if word.startswith("-")}
        assert flags <= parsers[arguments[0]]._option_string_actions.keys()


@pytest.mark.parametrize(
    "command",
    [
        "make demos",
        "make demo CONTEX=kind",
        "rayserve-infra chek",
        "rayserve-infra check --strikt",
        "pulumi config set rayserve:contxt kind",
        "pulumi config set --path rayserve:services.NAME.workers[0].gpu 1",
    ],
)
def test_a_misspelt_command_would_be_noticed(command):
    with pytest.raises((AssertionError, KeyError)):
        assert_names_are_real(command.split())


@pytest.fixture
def checkout(shell):
    """The project's files, and those that the manual gets from a reader or from a cluster."""
    (shell.folder / "ray-service.yaml").write_text(shell.on(STACK, "render", name="Pulumi.mine.yaml")[1])
    (shell.folder / "Pulumi.mine.yaml").unlink()
    shutil.copy(shell.folder / "ray-service.yaml", shell.folder / "live.yaml")
    for stack in ("dev", "prod"):
        (shell.folder / f"{stack}.json").write_text(json.dumps({"steps": []}))
    shutil.copy(CHECKOUT / "Pulumi.yaml", shell.folder)
    shutil.copytree(CHECKOUT / "stacks", shell.folder / "stacks")
    for folder in ("docs", "examples"):
        (shell.folder / folder).symlink_to(CHECKOUT / folder)
    return shell


@pytest.mark.parametrize("script", snippets("sh"))
def test_a_shell_snippet_runs_as_far_as_it_can_offline(checkout, monkeypatch, script):
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
    for words, target in commands(script):
        program, *arguments = words
        assert_names_are_real(words)
        assert all(Path(word).exists() for word in arguments if word.startswith(("docs/", "examples/", "stacks/")))
        if words[:2] == ["rayserve-infra", "diagnose"]:
            cli._parser().parse_args(arguments)
        elif program == "rayserve-infra":
            code, out, errors = checkout.run(*arguments)
            assert code == 0, out + errors
            if target:
                Path(target).write_text(out)
        elif program == "cd":
            monkeypatch.chdir(*arguments)
        elif program not in ("make", "echo", "curl", "."):
            assert arguments[0] in OTHERS_COMMANDS[program]


@every_page
def test_the_commands_and_settings_in_the_text_are_real(page):
    for span in code_spans(page):
        assert_names_are_real(span.split())


def failure(snapshot_name):
    """As `Watch` words it, with the old cluster answering."""
    snapshot = recorded(snapshot_name)
    notes = [serving_note(snapshot, {"app": True}), gpu_note(snapshot)]
    return f"error: {judge(GOAL, snapshot).faults[0].finding(notes).under(GOAL.name)}\n"


def forecasts():
    larger = {"ray_actor_options": {"num_cpus": 2}}
    lines = [
        told(worker(replicas=2)),
        told(model(**larger), snapshot=running(2)),
        told(model(**larger, max_surge_percent=20)),
        told(worker(replicas=2), NEW_PODS),
        told({"upgrade_strategy": "recreate"}, NEW_PODS),
    ]
    return "".join(f"{line}\n" for line in lines)


def test_every_excerpt_is_real_output(shell):
    [example] = blocks("README.md", "yaml")
    assert len(example.splitlines()) == 10
    assert shell.check(example) == (0, [])
    _, mistake, _ = shell.on(example.replace("num_replicas: 2", "num_replicas: 3"), "check")
    assert {block.page: blocks(block.page, "text") for block in BLOCKS if block.language == "text"} == {
        "README.md": [mistake, failure("too-few-gpus")],
        "troubleshooting.md": [failure("init-container")],
        "updates.md": [forecasts()],
    }


@every_page
def test_every_relative_link_resolves(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in relative_links(page) if not resolves(link)] == []


def test_the_readme_leads_to_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(relative_links(PAGES[0]))


def test_troubleshooting_names_every_rule_that_was_seen():
    assert {case.rule for case in FAULTS.values()} <= set(code_spans(CHECKOUT / "docs" / "troubleshooting.md"))
