"""Turns fresh namespaces into a machine that Kubernetes can own, with the host left as it was."""

from pathlib import Path

from sandbox.cluster import cgroups
from sandbox.cluster.layout import CONTROL_ADDRESS, NODES
from sandbox.system import SandboxError, run

# The kubelet writes these machine-wide settings unless they already read as it wants.
_KUBELET_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}
_ON_DISK = ("/var/log", "/var/lib")


def refuse_covered(*needed: Path) -> None:
    for path in needed:
        for covered in ("/run", *_ON_DISK):
            if path.is_relative_to(covered):
                raise SandboxError(
                    f"the local cluster mounts its own {covered}, which would hide {path}; "
                    "keep the checkout and RAYSERVE_CACHE elsewhere"
                )


def isolate_mounts(folder: Path) -> None:
    hierarchies = list(cgroups.hierarchies())
    run("mount", "--make-rprivate", "/")
    run("mount", "-t", "tmpfs", "tmpfs", "/run")
    for path in _ON_DISK:
        own = folder / Path(path).name
        own.mkdir()
        run("mount", "--bind", own, path)
    Path("/var/lib/kubelet/device-plugins").mkdir(parents=True)
    run("mount", "--bind", "/var/lib/kubelet", "/var/lib/kubelet")
    run("umount", "--lazy", "/sys")
    run("mount", "-t", "sysfs", "sysfs", "/sys")
    cgroups.remount(hierarchies)
    for name, value in _KUBELET_SYSCTLS.items():
        decoy = Path("/run", name.replace("/", "."))
        decoy.write_text(f"{value}\n")
        run("mount", "--bind", decoy, f"/proc/sys/{name}")
    run("mount", "--make-rshared", "/")


def isolate_network(busybox: Path) -> None:
    """A bridge with no link to the host: Ray probes cloud metadata addresses, and those must go nowhere."""
    ip = (busybox, "ip")
    run(*ip, "link", "set", "lo", "up")
    run(*ip, "link", "add", "eth0", "type", "bridge")
    for address in (CONTROL_ADDRESS, *(node.address for node in NODES)):
        run(*ip, "addr", "add", f"{address}/24", "dev", "eth0")
    run(*ip, "link", "set", "eth0", "up")
    run(*ip, "route", "add", "default", "dev", "eth0")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
