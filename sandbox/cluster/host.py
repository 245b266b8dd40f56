"""Whether this machine can run the local cluster. It needs no installed package, so `make` asks first."""

from __future__ import annotations  # It also runs before the Python is known to be new enough.

import os
import platform
import shutil
import subprocess
import sys

NAMESPACES = ("--net", "--mount", "--pid", "--fork", "--kill-child", "--cgroup", "--uts", "--ipc", "--mount-proc")


def obstacle() -> str | None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return f"it needs Linux on x86-64, and this is {platform.system()} on {platform.machine()}"
    for program in ("apt-get", "dpkg-deb", "unshare"):
        if not shutil.which(program):
            return f"it needs Debian or Ubuntu, and `{program}` is missing"
    if os.geteuid() != 0:
        return "it needs root (try sudo)"
    if subprocess.run(["unshare", *NAMESPACES, "true"], capture_output=True).returncode:
        return "this machine does not allow new namespaces, as is usual inside a container"
    return None


if __name__ == "__main__" and (reason := obstacle()):
    sys.exit(
        f"The local cluster cannot run here: {reason}.\n"
        "Use a cluster that you have, such as kind or minikube: make demo CONTEXT=kind-kind"
    )
