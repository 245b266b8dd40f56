import json
import re
import subprocess
import sys

import pulumi
import pytest
import yaml

from infra.program import main
from rayserve_infra import read_stack_settings
from tests.builders import CHECKOUT
from tests.ray_schema import assert_ray_keeps

RAY_SERVICE = "ray.io/v1:RayService"
SERVICE = """
config:
  rayserve:context: kind
  rayserve:services:
    text:
      image: rayproject/ray:2.61.0
      applications: [{import_path: "embedder:ranker", code: examples/embedder}]
"""


def committed(stack):
    return (CHECKOUT / "stacks" / f"Pulumi.{stack}.yaml").read_text()


def filled(stack):
    values = iter(range(100))
    return re.sub(r'"<fill: .*?>"', lambda _: f"value-{next(values)}", committed(stack))


@pytest.mark.parametrize("stack", ["dev", "prod"])
def test_a_committed_stack_deploys_and_ray_keeps_all_its_serve_config(engine, stack_file, stack):
    assert yaml.safe_load(committed(stack)).keys() == {"config"}
    assert "secure:" not in committed(stack)
    stack_file(filled(stack))
    engine.run(main)
    services = engine.all(RAY_SERVICE)
    assert sorted(service.name for service in services) == {"dev": ["embedder"], "prod": ["embedder", "search"]}[stack]
    for service in services:
        assert_ray_keeps(service.inputs["spec"]["serveConfigV2"])
        assert f"rayserve-ray-{stack}" in service.needs


def test_dev_installs_the_packages_that_the_sample_lists():
    [application] = yaml.safe_load(committed("dev"))["config"]["rayserve:services"]["embedder"]["applications"]
    assert (
        application["runtime_env"]["pip"] == (CHECKOUT / application["code"] / "requirements.txt").read_text().split()
    )


def test_in_prod_nothing_starts_before_the_pools_exist(engine, stack_file):
    stack_file(filled("prod"))
    engine.run(main)
    pools = {pool.name for pool in engine.all("NodePool")}
    assert len(pools) == 2
    assert all(pools <= resource.needs for resource in [engine.one("Chart"), *engine.all(RAY_SERVICE)])


def test_a_mistake_in_any_service_stops_the_stack_before_it_registers_anything(engine, stack_file):
    stack_file(filled("prod").replace("pool: high-memory", "pool: highmem"))
    with pytest.raises(pulumi.RunError, match=r"services.search.workers\[0\].pool: there is no pool `highmem`"):
        engine.run(main)
    assert [resource for resource in engine.registered if resource.type != "pulumi:pulumi:Stack"] == []


def test_a_namespace_shared_with_the_operator_is_made_once(engine, stack_file):
    stack_file(SERVICE + "  rayserve:namespace: ray\n  rayserve:operator: {namespace: ray}")
    engine.run(main)
    assert [namespace.inputs["metadata"]["name"] for namespace in engine.all("Namespace")] == ["ray"]


def test_text_is_read_as_utf8_in_any_locale():
    service = yaml.safe_load(SERVICE)["config"]["rayserve:services"]["text"] | {"env": {"CITY": "Zürich"}}
    config = {"rayserve:context": "kind", "rayserve:services": json.dumps({"text": service}, ensure_ascii=False)}
    env = {"PULUMI_CONFIG": json.dumps(config, ensure_ascii=False).encode(), "LC_ALL": "C", "PYTHONUTF8": "0"}
    program = "import rayserve_infra as r; print(ascii(r.read_stack_settings().services['text'].env['CITY']))"
    assert subprocess.check_output([sys.executable, "-c", program], env=env, text=True).strip() == ascii("Zürich")


def test_only_the_secure_values_of_a_structured_key_are_secret(engine, stack_file):
    stack_file(SERVICE + "      env: {<<: {PLAIN: shown}, KEY: {secure: hunter2}}")

    def program():
        env = read_stack_settings().services["text"].env
        return [env["PLAIN"] == "shown", env["KEY"].is_secret(), env["KEY"]]

    assert engine.run(program) == [True, True, "hunter2"]


@pytest.mark.parametrize(
    ("addition", "says"),
    [
        ("      auth: {token: hunter2}", "pulumi config set --secret --path rayserve:services.text.auth.token"),
        ("      ray_version: {secure: hunter2}", "ray_version: is a secret"),
        ("      head: {memory: {secure: hunter2}}", "head.memory: must be a plain"),
        ("  rayserve:contxt: hunter2", "did you mean `context`"),
    ],
)
def test_a_value_in_the_wrong_place_is_refused_and_not_repeated(engine, stack_file, addition, says):
    stack_file(SERVICE + addition)
    with pytest.raises(pulumi.RunError, match=says) as raised:
        engine.run(main)
    assert "hunter2" not in str(raised.value)
