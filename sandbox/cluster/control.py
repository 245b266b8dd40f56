"""Starting and stopping a local cluster from the host."""

import shutil
import socket
import subprocess
import sys

from sandbox.cluster import cgroups
from sandbox.cluster.credentials import write_credentials
from sandbox.cluster.host import NAMESPACES
from sandbox.cluster.isolation import refuse_covered
from sandbox.parts.builds import OPERATOR
from sandbox.parts.images import IMAGES, RAY_ROOT
from sandbox.parts.packages import KUBECTL, KUBERNETES, RUNTIME
from sandbox.parts.part import Part, get_all
from sandbox.parts.weights import WEIGHTS
from sandbox.system import CACHE, CHECKOUT, SandboxError, kill, processes_with, step, wait_for

PARTS = (KUBECTL, KUBERNETES, RUNTIME, WEIGHTS, OPERATOR, RAY_ROOT, IMAGES)
_CLUSTERS = CACHE / "clusters"
_INIT = "sandbox.cluster.init"


class LocalCluster:
    def __init__(self, name: str) -> None:
        refuse_covered(CACHE, CHECKOUT)
        self.name = name
        self.folder = _CLUSTERS / name
        self.kubeconfig = self.folder / "kubeconfig"
        self.project_folder = self.folder / "project"
        """For a Pulumi state, which lives and ends with its cluster."""
        self._cgroup = f"rayserve-sandbox-{name}"

    @classmethod
    def all(cls) -> list["LocalCluster"]:
        return [cls(folder.name) for folder in sorted(_CLUSTERS.glob("*"))]

    def _processes(self) -> list[int]:
        return processes_with("cmdline", "-m", _INIT, str(self.folder))

    @property
    def running(self) -> bool:
        return (self.folder / "ready").exists() and any(self._processes())

    def start(self, *more_images: Part) -> None:
        if self.running:
            return
        self.stop()
        get_all(*PARTS, *more_images)
        with step("Starting the local cluster: a CPU node and a GPU node"):
            self.folder.mkdir(parents=True, mode=0o700)
            for index, part in enumerate((IMAGES, *more_images)):
                (self.folder / f"images-{index}.tar").symlink_to(part.folder / "images.tar")
            log = self.folder / "init.log"
            with socket.create_server(("127.0.0.1", 0)) as listener, log.open("wb") as output:
                write_credentials(self.folder, listener.getsockname()[1])
                init = [sys.executable, "-m", _INIT, str(self.folder), str(listener.fileno())]
                process = subprocess.Popen(
                    ["unshare", *NAMESPACES, *init],
                    cwd=CHECKOUT,
                    env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "RAYSERVE_CACHE": str(CACHE)},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[listener.fileno()],
                    start_new_session=True,
                    preexec_fn=lambda: cgroups.join(self._cgroup),
                )
            wait_for("the cluster", lambda: (self.folder / "ready").exists() or process.poll() is not None, 600)
            if not self.running:
                raise SandboxError(f"the local cluster did not start (logs: {self.folder / 'log'})\n{log.read_text()}")

    def stop(self) -> None:
        (self.folder / "ready").unlink(missing_ok=True)
        kill(self._processes())
        wait_for("the cluster's processes to end", lambda: cgroups.remove(self._cgroup), 120)
        if self.folder.exists():
            shutil.rmtree(self.folder)
