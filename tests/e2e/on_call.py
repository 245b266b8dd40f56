"""The trial service with all that production needs, and steady load on it."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from sandbox.cluster.layout import CONTEXT
from sandbox.parts.neighbours import MIRROR, NEIGHBOURS_CRDS
from sandbox.system import wait_for
from tests.e2e import neighbours
from tests.e2e.live import DISK
from tests.e2e.neighbours import FRONT, STORE, named
from tests.e2e.trial import NAMESPACE, SERVICE, application, model, worker

LOAD = (Path(__file__).parent / "in_pod" / "load.py").read_text()
GRPC = {"grpc_servicer_functions": ["ray.serve.generated.serve_pb2_grpc.add_UserDefinedServiceServicer_to_server"]}
BASICS = {"http_options": None, "availability": None, "grpc_options": GRPC, "idle_timeout_s": 5}
BASICS |= worker(min_replicas=2, max_replicas=3) | model(num_replicas=2)
PRODUCTION = {
    "fault_tolerance": True,
    "ca_bundle": {"secret": "company", "key": "tls.crt"},
    "model_files": [
        {"source": "s3://models/v1", "endpoint": f"https://{STORE}", "secret": "bucket"},
        {"source": "pvc://weights", "path": "/claimed", "variable": "CLAIMED"},
    ],
    "volumes": [{"path": "/scratch", "scratch": "1Gi"}],
    "priority_class": "serving",
    "service_account": {"annotations": {"azure.workload.identity/client-id": "0000"}},
    "expose": {
        "load_balancer": True,
        "ingress": {"host": FRONT, "tls_secret": "company"},
        "http_route": {"host": "front.default", "gateway": "front", "gateway_namespace": "default", "scheme": "http"},
    },
    "network_policy": {"clients": [{"namespace": "default"}], "ray_clients": [{"labels": {"app": "caller"}}]},
    "monitoring": {"prometheus": "plain"},
}
STACK = {"rayserve:registry": {"mirror": MIRROR, "pull_secrets": ["registry"]}}


@dataclass
class Traffic:
    requests: list = field(default_factory=list)

    @property
    def lost(self):
        return [request for request in self.requests if request["error"]]

    @property
    def outage_s(self):
        """The longest time with no answer on a fresh connection."""
        answers = [request["ended"] for request in self.requests if request["kind"] == "fresh" and not request["error"]]
        return max(later - earlier for earlier, later in pairwise(answers))


class OnCall:
    def __init__(self, trial, folder):
        self.trial, self.live = trial, trial.live
        self.code = shutil.copytree(SERVICE["applications"][0]["code"], folder / "code")
        self.settings = [BASICS, application(code=str(self.code)), PRODUCTION]

    def start(self):
        live = self.live
        assert "[missing-api]" in self.trial.preview({"expose": PRODUCTION["expose"]}, succeeds=False)
        crds = f"--filename={NEIGHBOURS_CRDS.get()}"
        live.kubectl("apply", "--server-side", crds)
        live.kubectl("wait", "--for=condition=Established", crds)
        live.add_volume("trial-redis")
        live.add_volume("weights", "weights")
        live.kubectl("exec", "client", "--", "sh", "-c", f"echo from the claim > {DISK}/weights/weights.txt")
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        live.apply(
            *neighbours.bucket_and_front(NAMESPACE),
            named("PersistentVolumeClaim", "weights", NAMESPACE, spec=claim | {"storageClassName": "weights"}),
            named("PriorityClass", "serving", api="scheduling.k8s.io/v1", value=1000),
        )
        live.kubectl("label", "--overwrite", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted")
        self.up()
        self.outputs = live.service("dev", "trial")
        live.apply(
            *(make(NAMESPACE, self.outputs["token_secret"]) for make in (neighbours.caller, neighbours.prometheus))
        )

    def up(self, *changes, succeeds=True):
        return self.trial.up(*self.settings, *changes, stack=STACK, succeeds=succeeds)

    def in_caller(self, code):
        return self.trial.kubectl("exec", "caller", "--", "python", "-c", code).strip()

    def pods(self, role):
        """Those that are stopping too."""
        items = self.trial.get("pods", f"--selector=ray.io/node-type={role}")["items"]
        return {item["metadata"]["name"]: item for item in items}

    def until_gone(self, names, timeout_s=300):
        wait_for(f"{names} to go", lambda: not {*names} & {*self.pods("head"), *self.pods("worker")}, timeout_s, 2)

    @contextmanager
    def load(self, log):
        command = ["kubectl", f"--context={CONTEXT}", "exec", "-n", NAMESPACE, "caller", "--", "python", "-c", LOAD]
        traffic = Traffic()

        def each_client_is_answered(since):
            lines = log.read_text().split("\n")[since:-1]
            answered = {request["kind"] for request in map(json.loads, lines) if not request["error"]}
            return len(answered - {"mostly idle"}) == 5

        with log.open("w") as output, subprocess.Popen(command, env=self.live.project.env, stdout=output) as clients:
            try:
                wait_for("the first answers", lambda: each_client_is_answered(0), 60)
                yield traffic
                so_far = log.read_text().count("\n")
                wait_for("the last answers", lambda: each_client_is_answered(so_far), 180)
                assert clients.poll() is None, "the requests ended early"
            finally:
                self.trial.kubectl("exec", "caller", "--", "touch", "/tmp/stop")
        traffic.requests = [json.loads(line) for line in log.read_text().splitlines()]
