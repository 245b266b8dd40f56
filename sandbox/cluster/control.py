"""Starting and stopping a local cluster from the host."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sandbox.cluster import cgroups
from sandbox.cluster.credentials import write_credentials
from sandbox.cluster.host import NAMESPACES
from sandbox.parts.builds import OPERATOR
from sandbox.parts.images import IMAGES, RAY_ROOT
from sandbox.parts.packages import KUBECTL, KUBERNETES, RUNTIME
from sandbox.parts.weights import WEIGHTS
from sandbox.system import CACHE, CHECKOUT, SandboxError, step, wait_for

PARTS = (KUBECTL, KUBERNETES, RUNTIME, WEIGHTS, OPERATOR, RAY_ROOT, IMAGES)
_CLUSTERS = CACHE / "clusters"
_INIT = "sandbox.cluster.init"


class LocalCluster:
    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = _CLUSTERS / name
        self.kubeconfig = self.folder / "kubeconfig"
        self._cgroup = f"rayserve-sandbox-{name}"

    @classmethod
    def all(cls) -> list["LocalCluster"]:
        return [cls(folder.name) for folder in sorted(_CLUSTERS.glob("*"))]

    def _processes(self) -> Iterator[int]:
        """Known by their arguments, which name this folder: a stored id could be stale or never written."""
        for arguments in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                if f"\0-m\0{_INIT}\0{self.folder}\0".encode() in arguments.read_bytes():
                    yield int(arguments.parent.name)

    @property
    def running(self) -> bool:
        return (self.folder / "ready").exists() and any(self._processes())

    def start(self) -> None:
        if self.running:
            return
        self.stop()
        for part in PARTS:
            part.get()
        with step("Starting the local cluster: a CPU node and a GPU node"):
            self.folder.mkdir(parents=True, mode=0o700)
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
        for process in self._processes():
            with suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
        wait_for("the cluster's processes to end", lambda: cgroups.remove(self._cgroup), 120)
        if self.folder.exists():
            shutil.rmtree(self.folder)
