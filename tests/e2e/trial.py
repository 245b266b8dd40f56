"""A small service with a GPU worker, for the tests of edits and faults to vary."""

import json
import subprocess
import sys
from pathlib import Path

from rayserve_infra.manifests.patch import merged
from sandbox.cluster.layout import CONTEXT, CPU_NODE, GPU_NODE
from sandbox.parts.images import BUSYBOX_IMAGE, STOCK_IMAGE
from sandbox.project import local_sources

NAMESPACE = "ray-dev"
URL = f"http://trial-serve-svc.{NAMESPACE}.svc:8000"
SERVICE = {
    "image": STOCK_IMAGE,
    "head": {"cpu": "100m", "memory": "3Gi"},
    "workers": [{"name": "gpu", "pool": "gpu", "cpu": "100m", "memory": "2Gi"}],
    "applications": [
        {
            "name": "app",
            "import_path": "trial:app",
            "code": str(Path(__file__).parent / "trial_app"),
            "deployments": [{"name": "Model", "ray_actor_options": {"num_gpus": 1}}],
        }
    ],
    "wait": {"timeout_s": 300},
    # Old pods then leave sooner. The drills have the defaults.
    "http_options": {"keep_alive_timeout_s": 5},
    "availability": {"drain_s": 10},
}
POOLS = {
    "gpu": {"kind": "existing_nodes", "nodes": [GPU_NODE.name], "machine": {"gpus": GPU_NODE.gpus}},
    "absent": {"kind": "reference", "selector": {"pool": "absent"}},
    "untolerated": {"kind": "reference", "selector": {"rayserve-infra/pool": "gpu"}, "taints": []},
}


def worker(**settings):
    return {"workers": [{"name": "gpu", **settings}]}


def application(**settings):
    return {"applications": [{"name": "app", **settings}]}


def ignoring(*rules):
    """Lets a mistake past the preview, to see what the cluster makes of it."""
    return {"checks": {"ignore": list(rules)}}


def model(**settings):
    return application(deployments=[{"name": "Model", **settings}])


class Trial:
    def __init__(self, live):
        self.live = live

    def declare(self, *changes, stack=None):
        service = SERVICE
        for change in changes:
            service = merged(service, change)
        own = {"rayserve:pools": POOLS, "rayserve:services": {"embedder": None, "trial": service}}
        self.live.project.configure("dev", local_sources(), own, stack or {})

    def up(self, *changes, stack=None, succeeds=True):
        self.declare(*changes, stack=stack)
        return self.live.up("dev", succeeds=succeeds)

    def preview(self, *changes, succeeds=True):
        self.declare(*changes)
        return self.live.pulumi("dev", "preview", succeeds=succeeds)

    def ask(self, url=URL):
        reply = self.live.fetch(url)
        assert reply.returncode == 0, reply.stderr
        return json.loads(reply.stdout)

    def kubectl(self, *arguments):
        return self.live.kubectl(f"--namespace={NAMESPACE}", *arguments)

    def get(self, *arguments):
        return self.live.get(*arguments, f"--namespace={NAMESPACE}")

    def names(self, kind):
        items = self.get(kind, "--selector=rayserve-infra/service=trial")["items"]
        return {item["metadata"]["name"] for item in items if "deletionTimestamp" not in item["metadata"]}

    def on_head(self, *command):
        return self.kubectl("exec", "service/trial-head-svc", "--container=ray", "--", *command)

    def command(self, *arguments):
        command, project = [Path(sys.executable).with_name("rayserve-infra"), *arguments], self.live.project
        return subprocess.run(command, cwd=project.folder, env=project.env, capture_output=True, text=True)

    def diagnose(self, name="trial"):
        return self.command("diagnose", name, "-n", NAMESPACE, "--context", CONTEXT)

    def start_registry(self):
        """On the nodes' own loopback. It has no image, and wants a password for those under `private`."""
        script = "echo /v2/private:user:password > /httpd.conf; httpd -f -p 127.0.0.1:5000 -c /httpd.conf -h /bin"
        spec = json.dumps({"spec": {"nodeName": CPU_NODE.name, "hostNetwork": True}})
        self.live.kubectl(
            "run", "registry", f"--image={BUSYBOX_IMAGE}", f"--overrides={spec}", "--command", "--", "sh", "-c", script
        )
        self.live.kubectl("wait", "--for=condition=Ready", "--timeout=120s", "pod/registry")
