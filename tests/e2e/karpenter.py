"""Karpenter's real CRDs, and a stand-in for its controller that hands out the local nodes."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from sandbox.parts.karpenter import KARPENTER_CRDS
from tests.e2e.cloud_nodes import of_node_pool


@contextmanager
def karpenter_crds(live):
    files = f"--filename={KARPENTER_CRDS.get()}"
    live.kubectl("create", files)
    try:
        live.kubectl("wait", "--for=condition=Established", files)
        yield
    finally:
        live.kubectl("delete", files)


class Karpenter:
    """Gives each NodePool the node of its instance type. A NodePool's end is the end of the pods that select it."""

    def __init__(self, live, nodes):
        self.live, self.nodes = live, nodes
        self.given, self.evicted = {}, []

    @contextmanager
    def running(self):
        stop = threading.Event()

        def loop():
            while not stop.wait(1):
                self.follow(self.live.get("nodepools")["items"])

        with ThreadPoolExecutor() as threads:
            looping = threads.submit(loop)
            try:
                yield self
            finally:
                stop.set()
                looping.result()
                self.follow([])

    def follow(self, pools):
        wanted = {pool["metadata"]["name"]: of_node_pool(pool) for pool in pools}
        for name in self.given.keys() - wanted.keys():
            marks = self.given.pop(name)
            self.mark(marks, dict.fromkeys(marks.labels), None)
            for pod in self.live.get("pods", "--all-namespaces")["items"]:
                if name in pod["spec"].get("nodeSelector", {}).values() and pod["status"]["phase"] == "Running":
                    self.evicted.append(pod["metadata"]["name"])
                    where = f"--namespace={pod['metadata']['namespace']}"
                    self.live.kubectl("delete", "pod", pod["metadata"]["name"], where, "--force", "--ignore-not-found")
        for name in wanted.keys() - self.given.keys():
            marks = self.given[name] = wanted[name]
            self.mark(marks, marks.labels, marks.taints)

    def mark(self, marks, labels, taints):
        patch = json.dumps({"metadata": {"labels": labels}, "spec": {"taints": taints}})
        node = self.nodes[marks.labels["node.kubernetes.io/instance-type"]]
        self.live.kubectl("patch", "node", node, "--type=merge", f"--patch={patch}")
