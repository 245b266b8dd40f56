"""As users come to it: with a running RayService, with a project of their own, and from a pull request."""

import json
import os
import subprocess
import sys

import pytest
import yaml

from sandbox.cluster.layout import CONTEXT
from sandbox.parts.images import BAKED_IMAGE
from sandbox.parts.linters import ACTIONLINT
from sandbox.system import CHECKOUT, run, wait_for
from tests.e2e.traffic import steady_requests
from tests.e2e.trial import NAMESPACE, SERVICE, application, worker

BY_HAND = f"""
apiVersion: ray.io/v1
kind: RayService
metadata: {{name: by-hand, namespace: {NAMESPACE}}}
spec:
  rayClusterDeletionDelaySeconds: 15
  serveConfigV2: |
    applications:
      - {{name: app, import_path: "trial:app", args: {{by: hand}}}}
  rayClusterConfig:
    rayVersion: "2.61.0"
    headGroupSpec:
      rayStartParams: {{dashboard-host: 0.0.0.0}}
      template:
        spec:
          terminationGracePeriodSeconds: 5
          volumes: [{{name: trial, configMap: {{name: by-hand}}}}]
          containers:
            - name: ray-head
              image: {BAKED_IMAGE}
              env: [{{name: PYTHONPATH, value: /trial}}]
              volumeMounts: [{{name: trial, mountPath: /trial}}]
              resources: {{requests: {{cpu: 100m}}, limits: {{cpu: 1, memory: 3Gi}}}}
"""


class Own:
    """A project outside the checkout, with the local cluster's Pulumi and state."""

    def __init__(self, live, folder):
        self.folder, self.env = folder, live.project.env | {"PYTHONPATH": ""}

    def __call__(self, *command):
        return run(*command, env=self.env, cwd=self.folder)

    def install(self, requirement):
        self(sys.executable, "-m", "venv", "--clear", ".venv")
        self(".venv/bin/pip", "install", "--quiet", "--no-compile", requirement)

    def pulumi(self, *arguments):
        return self("pulumi", *arguments, "--stack=dev", "--non-interactive")


def test_a_running_service_is_imported_and_taken_over_with_no_request_lost(trial, tmp_path):
    live, url = trial.live, f"http://by-hand-serve-svc.{NAMESPACE}.svc:8000/"
    trial.up()
    trial.kubectl("create", "configmap", "by-hand", f"--from-file={SERVICE['applications'][0]['code']}/trial.py")
    (tmp_path / "by-hand.yaml").write_text(BY_HAND)
    trial.kubectl("apply", f"--filename={tmp_path / 'by-hand.yaml'}")
    trial.kubectl("wait", "--for=condition=Ready", "--timeout=300s", "rayservice/by-hand")
    wait_for("its Service to lead to it", lambda: live.fetch(f"{url}-/routes").returncode == 0, 60)
    before = trial.get("rayservice", "by-hand")["metadata"]["uid"]
    (tmp_path / "live.yaml").write_text(trial.kubectl("get", "rayservice", "by-hand", "--output=yaml"))
    settings = yaml.safe_load(trial.command("import", tmp_path / "live.yaml").stdout)["config"]["rayserve:services"][
        "by-hand"
    ]

    def stack(**edits):
        return {"rayserve:services": {"by-hand": settings | edits}}

    assert "set `adopt: true`" in trial.up(stack=stack(adopt=False), succeeds=False)
    with steady_requests(live, url, tmp_path / "replies"):
        trial.up(stack=stack())
        old = "--selector=ray.io/cluster,!rayserve-infra/service"
        wait_for("the old pod to go", lambda: not trial.get("pods", old)["items"], 180)
    replies = [line for line in (tmp_path / "replies").read_text().splitlines() if line]
    print(f"{len(replies)} requests during the takeover")
    assert [reply for reply in replies if not reply.startswith("{") or "LOST" in reply] == []
    assert len({json.loads(reply)["pod"] for reply in replies}) == 2
    after = trial.get("rayservice", "by-hand")
    [container] = after["spec"]["rayClusterConfig"]["headGroupSpec"]["template"]["spec"]["containers"]
    assert (after["metadata"]["uid"], container["name"]) == (before, "ray")
    trial.up()


def test_a_wheel_and_a_git_address_each_give_a_typed_library_that_serves(trial, tmp_path):
    own = Own(trial.live, tmp_path / "own")
    trial.command("init", own.folder)
    own(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", f"--wheel-dir={tmp_path}", CHECKOUT)
    own.install(*tmp_path.glob("*.whl"))
    own("pulumi", "stack", "init", "dev")
    for key, value in {"context": CONTEXT, "namespace": "own", "operator.install": "false"}.items():
        own.pulumi("config", "set", "--path", f"rayserve:{key}", value)
    try:
        own.pulumi("up", "--yes", "--skip-preview")
        assert trial.ask("http://greeter-serve-svc.own.svc:8000/?name=Ray") == {"text": "Hello, Ray!"}

        own.install(f"git+file://{CHECKOUT}")
        own.pulumi("up", "--yes", "--skip-preview", "--expect-no-changes")
        assert own(".venv/bin/rayserve-infra", "check").startswith("0 errors")
        (own.folder / "typed.py").write_text("from rayserve_infra import Deployment\n\nDeployment(name=1)\n")
        mypy = [sys.executable, "-m", "mypy", "--python-executable=.venv/bin/python", "typed.py"]
        assert 'expected "str"' in subprocess.run(mypy, cwd=own.folder, capture_output=True, text=True).stdout
    finally:
        own.pulumi("destroy", "--yes", "--skip-preview")


@pytest.fixture
def reader(trial, tmp_path):
    """The environment of a user with the documented role, and no other right."""
    live = trial.live
    live.kubectl("apply", f"--filename={CHECKOUT / 'docs' / 'preview-role.yaml'}")
    live.kubectl(
        "create", "clusterrolebinding", "reader", "--clusterrole=rayserve-preview", "--serviceaccount=default:default"
    )
    kubeconfig = yaml.safe_load(live.kubeconfig.read_text())
    kubeconfig["users"][0]["user"] = {"token": live.kubectl("create", "token", "default").strip()}
    (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
    yield live.project.env | {"KUBECONFIG": str(tmp_path / "kubeconfig")}
    live.kubectl("delete", "clusterrolebinding/reader")
    live.kubectl("delete", f"--filename={CHECKOUT / 'docs' / 'preview-role.yaml'}")


def test_a_reader_previews_a_change_and_the_comment_tells_it(trial, reader, tmp_path):
    def preview(name, *edits):
        trial.declare(*edits)
        command = ["pulumi", "preview", "--json", "--non-interactive", "--stack=dev"]
        done = subprocess.run(command, cwd=trial.live.project.folder, env=reader, capture_output=True)
        (tmp_path / f"{name}.json").write_bytes(done.stdout)
        return tmp_path / f"{name}.json"

    trial.up()
    version = trial.get("rayservice", "trial")["metadata"]["generation"]
    previews = [
        preview("same"),
        preview("restart", application(args={"a": 1})),
        preview("larger", worker(gpus=2)),
        preview("mistaken", worker(gpus=5)),
    ]
    _, same, restart, larger, mistaken = trial.command("comment", *previews).stdout.split("### ")
    assert same.startswith("`same`: no changes"), same
    assert "trial: `Model` of application `app` restarts in place" in restart
    assert "needs 2 more GPUs" in larger
    assert "! update kubernetes:ray.io/v1:RayService trial" in larger
    assert ("the preview failed" in mistaken, "[pod-too-large]" in mistaken) == (True, True)
    assert trial.get("rayservice", "trial")["metadata"]["generation"] == version
    trial.declare()


def test_the_workflows_pass_actionlint():
    path = f"{ACTIONLINT.get() / 'bin'}{os.pathsep}{os.environ['PATH']}"
    workflows = sorted((CHECKOUT / ".github" / "workflows").iterdir())
    done = subprocess.run(["actionlint", *workflows], env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert (len(workflows), done.returncode, done.stdout + done.stderr) == (2, 0, "")
