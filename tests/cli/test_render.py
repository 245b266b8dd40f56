import yaml

from tests.builders import CHECKOUT
from tests.cli.shell import STACK, ray_service_in


def test_secrets_are_named_and_never_printed(shell):
    secrets = "      auth: {token: {secure: cipher1}}\n      env: {KEY: {secure: cipher2}}\n"
    code, out, err = shell.on(STACK + secrets, "render")
    service = ray_service_in(out)
    cluster = service["spec"]["rayClusterConfig"]
    *_, variable = cluster["headGroupSpec"]["template"]["spec"]["containers"][0]["env"]
    assert (code, cluster["authOptions"]["secretName"]) == (0, "text-own-token")
    assert variable["valueFrom"]["secretKeyRef"] == {"name": "text-env", "key": "all.KEY"}
    assert "the Secret text-env; make it with the keys all.KEY" in err
    assert "the Secret text-own-token" in err
    assert "cipher" not in out + err


def test_with_no_token_given_kuberay_is_left_to_make_one(shell):
    _, out, err = shell.on(STACK, "render")
    assert ray_service_in(out)["spec"]["rayClusterConfig"]["authOptions"] == {"mode": "token"}
    assert "KubeRay will make a new one" in err


def test_unfilled_values_are_printed_as_they_are_and_named(shell):
    code, out, err = shell.run("render", str(CHECKOUT / "stacks" / "Pulumi.prod.yaml"))
    assert (code, [item["kind"] for item in yaml.safe_load_all(out)].count("RayService")) == (0, 2)
    assert "the Secret embedder-redis" in err
    assert 'image: "<fill: the image built' in out
    assert "services.search.image: is not filled in yet" in err
    assert "left out: the KubeRay operator" in err
    assert "left out: the pool `gpu`" in err


def test_a_stack_with_an_error_prints_no_object(shell):
    code, out, err = shell.on(STACK + "      auth: {token: hunter2}\n", "render")
    assert (code, out, "[plain-secret]" in err, "hunter2" in err) == (1, "", True, False)
    assert shell.on(STACK.replace("cpu: 2", "cpu: '<fill: a size>'"), "render")[:2] == (1, "")
    assert shell.run("render", "absent.yaml")[0] == 2
