"""Driving the committed stacks on the local cluster."""

import json
import re
import subprocess
from base64 import b64encode

from sandbox.cluster.layout import CONTEXT
from sandbox.parts.images import BUSYBOX_IMAGE
from sandbox.system import run
from tests.e2e.neighbours import named

DISK = "/var/lib/volumes"
QUESTION = {
    "query": "How do I reset my password?",
    "sentences": ["The train leaves at noon.", "I forgot my login and need a new one.", "Bananas are yellow."],
}


class Live:
    def __init__(self, project, kubeconfig):
        self.project, self.kubeconfig = project, kubeconfig
        self.transcript = ""

    def pulumi(self, stack, *arguments, succeeds=True):
        done = self.project.pulumi(*arguments, f"--stack={stack}", "--non-interactive")
        self.transcript += done.stdout
        assert (done.returncode == 0) == succeeds, done.stdout
        assert not re.search(r'File ".*rayserve_infra/', done.stdout), f"a traceback of ours:\n{done.stdout}"
        return done.stdout

    def up(self, stack, *flags, succeeds=True):
        return self.pulumi(stack, "up", "--yes", "--skip-preview", "--diff", *flags, succeeds=succeeds)

    def destroy(self, stack):
        self.pulumi(stack, "destroy", "--yes", "--skip-preview")

    def service(self, stack, name):
        return self.project.outputs(stack)["services"][name]

    def kubectl(self, *arguments):
        return run("kubectl", f"--context={CONTEXT}", *arguments, env=self.project.env)

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "--output=json"))

    def shell(self, command):
        return run("sh", "-c", command, env=self.project.env)

    def start_client(self):
        # Pinned, or it might sit on the GPU node before that is tainted.
        client = {"name": "client", "image": BUSYBOX_IMAGE, "volumeMounts": [{"name": "disk", "mountPath": DISK}]}
        disk = {"name": "disk", "hostPath": {"path": DISK, "type": "DirectoryOrCreate"}}
        self.apply(named("Pod", "client", spec={"nodeName": "cpu-node", "containers": [client], "volumes": [disk]}))

    def apply(self, *objects):
        """Returns once the pods among them are ready."""
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        run("kubectl", f"--context={CONTEXT}", "apply", "--filename=-", env=self.project.env, stdin=listed)
        for pod in (found["metadata"] for found in objects if found["kind"] == "Pod"):
            self.kubectl(
                "wait", "--for=condition=Ready", "--timeout=120s", f"pod/{pod['name']}", "-n", pod["namespace"]
            )

    def add_volume(self, name, storage_class=""):
        """No provisioner runs here. Both nodes see the same disk."""
        self.kubectl("exec", "client", "--", "mkdir", "-pm777", f"{DISK}/{name}")
        spec = {"capacity": {"storage": "2Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": storage_class}
        self.apply(named("PersistentVolume", name, spec=spec | {"hostPath": {"path": f"{DISK}/{name}"}}))

    def fetch(self, url, *flags):
        """One request from another pod, through the cluster's DNS and Services, with no retry."""
        command = ["kubectl", f"--context={CONTEXT}", "exec", "client", "--", "wget", "-qO-", *flags, url]
        return subprocess.run(command, env=self.project.env, capture_output=True, text=True, timeout=60)

    def ask(self, url, body=QUESTION):
        reply = self.fetch(f"{url}/", "--header=Content-Type: application/json", f"--post-data={json.dumps(body)}")
        assert reply.returncode == 0, reply.stderr
        return json.loads(reply.stdout)

    def inventory(self):
        """Every object in the cluster but its events and heartbeats, and each node's marks."""
        kinds = self.kubectl("api-resources", "--verbs=list,delete", "--output=name").split()
        items = self.get(",".join(kind for kind in kinds if not kind.startswith("events")), "--all-namespaces")["items"]
        found = {(item["kind"], item["metadata"].get("namespace"), item["metadata"]["name"]) for item in items}
        found = {entry for entry in found if entry[:2] != ("Lease", "kube-node-lease")}
        for node in (item for item in items if item["kind"] == "Node"):
            marks = [node["metadata"]["labels"], node["metadata"].get("annotations"), node["spec"].get("taints")]
            found.add(("marks", node["metadata"]["name"], json.dumps(marks, sort_keys=True)))
        return found

    def assert_only_crds_added_to(self, before):
        # The API server adds an APIService for each version of the CRDs' group.
        assert {entry for entry in self.inventory() ^ before if not entry[2].endswith(".ray.io")} == set()

    def assert_hidden(self, *secrets):
        """Looks in all that Pulumi printed or stored, and in every pod's spec and log."""
        places = {"pulumi's output": self.transcript}
        for folder in ("state", "stacks"):
            files = (file for file in (self.project.folder / folder).rglob("*") if file.is_file())
            places |= {str(file): file.read_text(errors="replace") for file in files}
        places["objects"] = self.kubectl("get", "rayservices,rayclusters,pods,configmaps,events", "-A", "-o", "json")
        for pod in self.get("pods", "--all-namespaces")["items"]:
            name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
            if not pod["metadata"].get("deletionTimestamp"):
                places[name] = self.kubectl("logs", name, f"--namespace={namespace}", "--all-containers")
        forms = [form for secret in secrets for form in (secret, b64encode(secret.encode()).decode())]
        assert [place for place, text in places.items() if any(form in text for form in forms)] == []
