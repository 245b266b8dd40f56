import json
import random

import pytest
import yaml

from rayserve_infra.importers.difference import difference
from rayserve_infra.manifests.patch import merged
from rayserve_infra.spec.deferred import item_at, leaves
from tests.checks.variations import VALUES
from tests.importers.files import IMPORTED, IN_ARGO, RAY_SERVICE, SERVE_BUILD
from tests.importers.same import meaning

_, ORIGINAL = yaml.safe_load_all(RAY_SERVICE)
HEAD = {"name": "ray-head"}


def imported(shell, content):
    code, stack, notes = shell.on(
        content if isinstance(content, str | bytes) else yaml.safe_dump(content), "import", name="theirs.yaml"
    )
    assert code == 0, notes
    return stack, notes


def rendered(shell, stack):
    _, out, said = shell.on(stack, "render")
    assert out, said
    return next(item for item in yaml.safe_load_all(out) if item["kind"] == "RayService")


def service_in(stack):
    [service] = yaml.safe_load(stack)["config"]["rayserve:services"].values()
    return service


def edited(**cluster):
    return merged(ORIGINAL, {"spec": {"rayClusterConfig": cluster}})


def head_with(**container):
    return edited(headGroupSpec={"template": {"spec": {"containers": [HEAD | container]}}})


def worker_with(pod=None, **group):
    return edited(workerGroupSpecs=[{"groupName": "gpu", "template": {"spec": pod or {}}, **group}])


def test_a_ray_service_becomes_a_short_stack_file_and_what_is_dropped_is_named(shell):
    stack, notes = imported(shell, RAY_SERVICE)
    assert stack == IMPORTED
    for words in ("Secret hub", "v1alpha1", "serviceUnhealthySecondThreshold", "`adopt: true`"):
        assert words in notes
    assert "hunter2" not in notes


def test_what_kubectl_prints_reads_the_same_and_is_taken_over(shell):
    applied = {"kubectl.kubernetes.io/last-applied-configuration": '{"password": "hunter2"}'}
    live = merged(
        worker_with(numOfHosts=1, minReplicas=0, maxReplicas=2**31 - 1, scaleStrategy={}),
        {"metadata": {"uid": "1", "annotations": applied, "managedFields": [{}]}, "status": {"observedGeneration": 1}},
    )
    stack, _ = imported(shell, json.dumps({"kind": "List", "items": [live]}, indent=4).encode("utf-16"))
    assert stack == IMPORTED.replace("      head:", "      adopt: true\n      head:")


@pytest.mark.parametrize(
    "original",
    [
        head_with(resources=None),
        head_with(resources={"limits": {"cpu": 4, "amd.com/gpu": 1}, "requests": {"memory": "1Gi"}}),
        head_with(
            env=[
                {"name": "Z", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
                {"name": "A", "value": "$(Z) $$"},
            ]
        ),
        head_with(envFrom=[{"configMapRef": {"name": "a"}}, {"secretRef": {"name": "b"}}], image="acme/other:1"),
        head_with(
            ports=[
                {"name": "gcs", "containerPort": 6379},
                {"name": "dashboard", "containerPort": 8265},
                {"name": "serve", "containerPort": 8000},
            ]
        ),
        edited(headGroupSpec={"rayStartParams": {"num-cpus": "0", "object-store-memory": "100000000"}}),
        edited(rayVersion="2.46.0", headGroupSpec={"rayStartParams": {"resources": """'{"index": 2}'"""}}),
        edited(rayVersion=None),
        edited(rayVersion="2.61.0", enableInTreeAutoscaling=True),
        edited(authOptions={"mode": "token"}),
        worker_with({"tolerations": [{"operator": "Exists"}]}),
        worker_with({"tolerations": None, "nodeSelector": None}, replicas=9, maxReplicas=3),
        worker_with(rayStartParams={"num-gpus": "2", "memory": "1000000000", "resources": """'{"my_gpu": 1}'"""}),
        worker_with(resources={"CPU": "3", "index": "1"}, labels={"disk": "ssd"}, numOfHosts=2),
    ],
)
def test_import_and_render_give_the_same_service(shell, original):
    stack, _ = imported(shell, original)
    expected = meaning(original)
    expected["applications"][0]["args"] = {"cached": True}
    assert meaning(rendered(shell, stack)) == expected


def test_no_inline_secret_is_copied(shell):
    config = ORIGINAL["spec"]["serveConfigV2"].replace(
        "args: {cached: yes}",
        "args: {api_key: hunter2, eos_token: end}\n    runtime_env: {env_vars: {HF_TOKEN: hunter2}, working_dir: 'https://a/b.zip?sig=hunter2'}",
    )
    sidecar = {
        "name": "sync",
        "image": "a:1",
        "args": ["--password", "hunter2"],
        "env": [{"name": "DB", "value": "db://a:hunter2@b"}],
    }
    original = merged(head_with(env=[{"name": "DB_PASSWORD", "value": "hunter2"}]), {"spec": {"serveConfigV2": config}})
    cluster = {
        "gcsFaultToleranceOptions": {"redisAddress": "a", "redisPassword": {"value": "hunter2"}},
        "headGroupSpec": {"template": {"spec": {"containers": [sidecar]}}},
    }
    stack, notes = imported(shell, merged(original, {"spec": {"rayClusterConfig": cluster}}))
    assert "hunter2" not in stack + notes
    assert "eos_token: end" in stack
    for path in ("services.text.env.HF_TOKEN", "services.text.head.env.DB_PASSWORD"):
        assert f"pulumi config set --secret --path rayserve:{path}\n" in notes


def test_secret_variables_keep_their_references_and_stay_apart(shell):
    values = ["${KEY}", "first-secret", "second-secret", "first-secret"]
    apps = [
        {
            "name": f"a{n}",
            "route_prefix": f"/{n}",
            "import_path": "a:b",
            "runtime_env": {"env_vars": {"API_KEY": value}},
        }
        for n, value in enumerate(values)
    ]
    held = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "hub", "key": "k"}}}
    original = merged(head_with(env=[held]), {"spec": {"serveConfigV2": yaml.safe_dump({"applications": apps})}})
    service = service_in(imported(shell, original)[0])
    references = [app["runtime_env"]["env_vars"]["API_KEY"] for app in service["applications"]]
    assert references == ["${KEY}", "${API_KEY}", "${API_KEY_2}", "${API_KEY}"]
    assert service["head"]["env"] == {"KEY": {"secret": "hub", "key": "k"}}
    assert service["env"].keys() == {"MODE", "API_KEY", "API_KEY_2"}


def test_the_letter_n_stays_a_key_and_kuberays_reading_of_it_is_told(shell):
    stack, notes = imported(shell, RAY_SERVICE.replace("cached: yes", "n: 4"))
    assert service_in(stack)["applications"][0]["args"] == {"n": 4}
    assert "theirs.yaml:17: spec.serveConfigV2.applications[0].args.n: KubeRay reads an unquoted `n` as false" in notes


def test_placeholders_become_values_to_fill_in_and_a_shells_variables_stay(shell):
    variables = [{"name": "PYTHONPATH", "value": "/app:${PYTHONPATH}"}, {"name": "REGION", "value": "$REGION"}]
    original = head_with(image="${REGISTRY}/model:<TAG>", env=variables, command=["sh", "-c", "echo $POD_IP"])
    stack, _ = imported(shell, merged(original, {"metadata": {"name": "__NAME__"}}))
    service = service_in(stack)
    assert service["image"] == "<fill: ${REGISTRY}/model:<TAG>>"
    assert service["head"]["env"] == {"PYTHONPATH": "/app:${PYTHONPATH}", "REGION": "<fill: $REGION>"}
    assert ("echo $POD_IP" in stack, "\n    theirs:\n" in stack) == (True, True)
    assert shell.check(yaml.safe_dump(original), name="theirs.yaml") == (0, [])


def test_a_mistake_is_reported_at_the_files_own_line_and_still_imports(shell):
    mistaken = RAY_SERVICE.replace("num_replicas: 2", "num_replicas: 3").replace(
        "{cpu: 2}", "{cpu: 2}\n              tty: 1"
    )
    code, findings = shell.check(mistaken, name="theirs.yaml")
    assert (code, [(finding["rule"], finding["line"]) for finding in findings]) == (
        1,
        [("replicas-do-not-fit", 19), ("invalid-field", 35)],
    )
    assert findings[0]["path"] == "spec.serveConfigV2.applications[0].deployments[0]"
    assert "theirs.yaml:19: " in imported(shell, mistaken)[1]


def test_a_file_is_judged_with_kuberays_defaults_and_not_ours(shell):
    on_the_head = RAY_SERVICE.replace("{num_gpus: 1}", "{num_cpus: 1}").replace("num_replicas: 2", "num_replicas: 4")
    assert {finding["rule"] for finding in shell.check(on_the_head, name="theirs.yaml")[1]} == {"gpu-unclaimed"}


@pytest.mark.parametrize(
    ("rule", "edit"),
    [
        ("bad-name", {"metadata": {"name": "a" * 48}}),
        ("operator-refuses", {"spec": {"upgradeStrategy": {"type": "NewClusterWithIncrementalUpgrade"}}}),
        ("unknown-field", {"metadata": {"lables": {}}}),
        ("token-unsupported", {"spec": {"rayClusterConfig": {"rayVersion": None, "authOptions": {"mode": "token"}}}}),
        ("no-proxy", {"spec": {"serveConfigV2": None}}),
        ("invalid-field", {"spec": {"serveConfigV2": "applications: ["}}),
        ("invalid-field", {"spec": {"serveConfigV2": {"applications": []}}}),
    ],
)
def test_what_a_stack_cannot_get_wrong_is_checked_in_a_ray_service(shell, rule, edit):
    assert [finding["rule"] for finding in shell.check(yaml.safe_dump(merged(ORIGINAL, edit)), name="a.yaml")[1]] == [
        rule
    ]


@pytest.mark.parametrize(
    ("port", "service", "is_published"),
    [
        ({"name": "serve-http", "containerPort": 8000}, None, True),
        ({"name": "http", "containerPort": 8000}, None, False),
        (
            {"name": "http", "containerPort": 8000},
            {"spec": {"ports": [{"name": "a", "port": 80, "targetPort": "http"}]}},
            True,
        ),
    ],
)
def test_serve_may_be_published_in_any_way_that_kuberay_has(shell, port, service, is_published):
    original = merged(
        head_with(ports=[{"name": "dashboard", "containerPort": 8265}, port]), {"spec": {"serveService": service}}
    )
    _, findings = shell.check(yaml.safe_dump(original), name="theirs.yaml")
    assert [finding["rule"] for finding in findings] == ["serve-unpublished"] * (not is_published)


def test_a_serve_config_gets_a_head_that_holds_it(shell):
    stack, notes = imported(shell, SERVE_BUILD)
    assert (service_in(stack)["head"], service_in(stack)["logging_config"]) == (
        {"cpu": 3, "gpus": 2},
        {"encoding": "TEXT"},
    )
    assert "theirs.yaml:11: applications[0].deployments[0].max_ongoing_request" in notes
    assert meaning(rendered(shell, stack))["applications"] == yaml.safe_load(SERVE_BUILD)["applications"]


def test_nebaris_values_are_read_over_the_charts_defaults(shell):
    stack, notes = imported(shell, IN_ARGO)
    service = rendered(shell, stack)
    cluster = service["spec"]["rayClusterConfig"]
    [worker] = cluster["workerGroupSpecs"]
    [ray] = worker["template"]["spec"]["containers"]
    assert (service["metadata"]["name"], service["metadata"]["namespace"]) == ("models-nebari-rayserve-pack", "ml")
    # The chart's own maxReplicas of 1 wins over `replicas`.
    assert (cluster["rayVersion"], worker["replicas"], ray["image"]) == ("2.50.0", 1, "acme/model:2.50.0-v3")
    assert ("readinessProbe" in ray, "livenessProbe" in ray, ray["resources"]["limits"]["nvidia.com/gpu"]) == (
        True,
        False,
        "1",
    )
    assert {"name": "SSL_CERT_FILE", "value": "/shared/combined-ca.crt"} in ray["env"]
    assert "theirs.yaml:16: spec.source.helm.values.worker.resources.limits.memory: the request of 8Gi" in notes


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (RAY_SERVICE.replace("serveConfigV2: |", "serveConfig:"), "write it as `serveConfigV2`"),
        ("image: {repository: nginx}", "holds no service"),
        ("worker: {groupName: a, replicas: 1}", "holds no service"),
        ("kind: RayCluster\nmetadata: {name: a}", "only: RayCluster a"),
        ("applications: []\ncompute_config: {}", "Anyscale"),
        ("metadata:\n  name: {{ .Release.Name }}", "helm template"),
        ("kind: RayService\nspec: {}", "no container"),
        (IMPORTED, "a stack file already"),
    ],
)
def test_a_file_that_cannot_be_imported_is_refused_with_its_cause(shell, content, says):
    code, out, said = shell.on(content, "import", name="theirs.yaml")
    assert (code, out, says in said, "theirs.yaml" in said) == (2, "", True, True), said


@pytest.mark.parametrize("content", [RAY_SERVICE, SERVE_BUILD, IN_ARGO], ids=["service", "config", "values"])
def test_any_value_anywhere_never_gives_a_traceback(shell, content):
    draw, values = random.Random(3), [value for value in VALUES if not hasattr(value, "apply")]
    for _ in range(60):
        *_, document = yaml.safe_load_all(content)
        if helm := document.get("spec", {}).get("source", {}).get("helm"):
            helm["valuesObject"] = yaml.safe_load(helm.pop("values"))
        at, _ = draw.choice(list(leaves(document)))
        at = at[: draw.randint(max(1, len(at) - 3), len(at))]
        item_at(document, at[:-1])[at[-1]] = draw.choice([*values, "${A}"])
        code, stack, _ = shell.on(yaml.safe_dump(document), "import", name="theirs.yaml")
        assert (code, bool(stack)) in ((0, True), (2, False))


@pytest.mark.parametrize(
    ("base", "wanted"),
    [
        ({"tolerations": [1]}, {"tolerations": [2]}),
        ({"env": [{"name": "a"}, {"name": "b"}]}, {"env": [{"name": "b"}]}),
        ({"env": [{"name": "a", "value": "1"}]}, {"env": [{"name": "a"}, {"name": "b"}], "args": []}),
        ({"a": {"b": 1}, "c": [1]}, {"a": 1, "c": []}),
    ],
)
def test_the_difference_leads_from_one_to_the_other(base, wanted):
    assert merged(base, difference(base, wanted)) == wanted
