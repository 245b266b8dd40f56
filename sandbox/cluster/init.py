"""The first process in the cluster's namespaces. When it ends, the kernel ends all the others."""

import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sandbox.cluster import daemons, isolation
from sandbox.cluster.layout import NODES, Node
from sandbox.cluster.relay import relay
from sandbox.parts.packages import KUBECTL, KUBERNETES, RUNTIME
from sandbox.system import SandboxError, run, wait_for


class Init:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.running: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, command: daemons.Command) -> None:
        with (self.folder / "log" / f"{name}.log").open("wb") as log:
            self.running[name] = subprocess.Popen(command, stdout=log, stderr=log)

    def check_running(self) -> None:
        for name, process in list(self.running.items()):
            if process.poll() is not None:
                log = (self.folder / "log" / f"{name}.log").read_text(errors="replace")
                raise SandboxError(f"{name} stopped:\n{log[-2000:]}")

    def kubectl_until_it_works(self, *arguments: str, silently: bool = False) -> None:
        def works() -> bool:
            self.check_running()
            done = subprocess.run(["kubectl", daemons.KUBECONFIG, *arguments], capture_output=True)
            return done.returncode == 0 and not (silently and done.stdout)

        wait_for(f"`kubectl {' '.join(arguments)}`", works, 180)

    def start_control_plane(self) -> None:
        self.start("etcd", daemons.etcd())
        self.start("api-server", daemons.api_server())
        self.kubectl_until_it_works("get", "--raw=/readyz")
        for name, command in daemons.api_clients(self.folder).items():
            self.start(name, command)
        self.kubectl_until_it_works("get", "serviceaccount", "default")

    def start_node(self, node: Node) -> None:
        self.start(f"{node.name}-containerd", daemons.containerd(node, self.folder))
        address = daemons.containerd_socket(node)
        wait_for("containerd", Path(address).exists, 60)
        for archive in sorted(self.folder.glob("images-*.tar")):
            run("ctr", "--address", address, "--namespace=k8s.io", "images", "import", archive)
        self.start(f"{node.name}-kubelet", daemons.kubelet(node, self.folder))
        self.kubectl_until_it_works("wait", "--for=condition=Ready", "--timeout=5s", f"node/{node.name}")
        # Its `not-ready` taints go some seconds later.
        self.kubectl_until_it_works("get", "node", node.name, "--output=jsonpath={.spec.taints}", silently=True)
        if node.gpus:
            # Kubernetes and Ray count these GPUs. No device is behind them.
            gpus = {"nvidia.com/gpu": str(node.gpus)}
            patch = json.dumps({"status": {"capacity": gpus, "allocatable": gpus}})
            self.kubectl_until_it_works("patch", "node", node.name, "--subresource=status", "--patch", patch)

    def run(self, listener: socket.socket) -> None:
        isolation.isolate_mounts(self.folder)
        isolation.isolate_network(RUNTIME.folder / "bin" / "busybox")
        threading.Thread(target=relay, args=(listener,), daemon=True).start()
        with ThreadPoolExecutor() as pool:
            starting = [pool.submit(self.start_control_plane), *(pool.submit(self.start_node, n) for n in NODES)]
            for part in starting:
                part.result()
        (self.folder / "ready").touch()
        while True:
            os.wait()  # Orphans of every container end up here.
            self.check_running()


def main(folder: Path, listener: int) -> None:
    programs = [KUBERNETES.folder / "bin", KUBECTL.folder / "bin", RUNTIME.folder / "bin", RUNTIME.folder / "sbin"]
    os.environ["PATH"] = os.pathsep.join([*map(str, programs), os.environ["PATH"]])
    os.environ["LD_LIBRARY_PATH"] = str(RUNTIME.folder / "lib" / "x86_64-linux-gnu")
    os.environ["HOME"] = str(folder)
    os.chdir(folder)
    try:
        Init(folder).run(socket.socket(fileno=listener))
    except SandboxError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
