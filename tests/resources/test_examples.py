"""The example programs run, and what they and the stacks register stays as users' state has it."""

import json
import os
import runpy
from pathlib import Path

import pytest

from infra.program import main
from rayserve_infra.spec.deferred import map_leaves
from tests.builders import CHECKOUT, write
from tests.ray_schema import assert_ray_keeps

PROGRAMS = sorted((CHECKOUT / "examples" / "programs").glob("*.py"))
PROMISED = Path(__file__).parent / "promised"
STACKS = sorted(PROMISED.glob("*.yaml"))


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_a_program_deploys_its_services(engine, program, monkeypatch):
    monkeypatch.chdir(CHECKOUT)
    engine.run(lambda: runpy.run_path(str(program)) and None)
    services = engine.all("ray.io/v1:RayService")
    assert len(services) == (2 if program.stem == "two_teams" else 1)
    for service in services:
        assert_ray_keeps(service.inputs["spec"]["serveConfigV2"])
    assert len(engine.all("helm.sh/v4:Chart")) == 1


def what_must_stay(resource):
    """Its identity, and for a RayService all that would start a new cluster or restart a replica."""
    kept = {"parent": resource.request.parent.split("::", 2)[-1]}
    if resource.type.endswith("ray.io/v1:RayService"):
        spec = resource.inputs["spec"]
        return kept | {"cluster": spec["rayClusterConfig"], "serve": spec["serveConfigV2"].splitlines()}
    if resource.type.startswith(("gcp:", "aws:", "azure-native:")):
        return kept | {"inputs": resource.inputs}
    return kept | {"metadata": resource.inputs["metadata"]} if "metadata" in resource.inputs else kept


@pytest.mark.parametrize("stack", STACKS, ids=lambda path: path.stem)
def test_an_unchanged_stack_replaces_no_resource_and_starts_no_cluster(engine, stack_file, stack):
    write(Path.cwd(), {"src/app.py": "model = None\n"})
    stack_file(stack.read_text())
    engine.run(main)
    found = {f"{resource.type}::{resource.name}": what_must_stay(resource) for resource in engine.registered}
    # Pulumi's wire format has only floats.
    found = map_leaves(found, lambda _, value: int(value) if isinstance(value, float) and value.is_integer() else value)
    record = stack.with_suffix(".json")
    if os.environ.get("PROMISE") and not record.exists():
        record.write_text(json.dumps(found, indent=1, sort_keys=True) + "\n")
    promised = json.loads(record.read_text())
    assert {key: found.get(key) for key in promised} == promised
