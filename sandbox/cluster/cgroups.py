"""One cgroup of our own in each hierarchy, so that stopping a cluster can remove all that it made."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sandbox.system import run

ROOT = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Hierarchy:
    path: Path
    kind: str
    options: str


def hierarchies() -> Iterator[Hierarchy]:
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, path, kind, options, *_ = line.split()
        if kind in ("cgroup", "cgroup2") and Path(path).is_relative_to(ROOT):
            own = [option for option in options.split(",") if not option.startswith("release_agent")]
            yield Hierarchy(Path(path), kind, ",".join(own))


def join(name: str) -> None:
    for hierarchy in hierarchies():
        group = hierarchy.path / name
        group.mkdir(exist_ok=True)
        if hierarchy.kind == "cgroup" and (group / "cpuset.cpus").exists():
            for setting in ("cpuset.cpus", "cpuset.mems"):
                (group / setting).write_text((hierarchy.path / setting).read_text())
        (group / "cgroup.procs").write_text(str(os.getpid()))


def remount(wanted: list[Hierarchy]) -> None:
    """Mounts the hierarchies again, inside a cgroup namespace, where our group is their root."""
    unified = [hierarchy.path for hierarchy in wanted] == [ROOT]
    if not unified:
        run("mount", "-t", "tmpfs", "tmpfs", ROOT)
    for hierarchy in wanted:
        hierarchy.path.mkdir(exist_ok=True)
        run("mount", "-t", hierarchy.kind, "-o", hierarchy.options, hierarchy.kind, hierarchy.path)
        for controller in set(hierarchy.path.name.split(",")) - {hierarchy.path.name}:
            (ROOT / controller).symlink_to(hierarchy.path.name)
    if unified:
        # In version 2, a group that hands controllers to its children may hold no process itself.
        (ROOT / "init").mkdir(exist_ok=True)
        (ROOT / "init" / "cgroup.procs").write_text(str(os.getpid()))
        controllers = (ROOT / "cgroup.controllers").read_text().split()
        (ROOT / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))


def remove(name: str) -> bool:
    """False while a process is still in one of the groups."""
    try:
        for hierarchy in hierarchies():
            for group, _, _ in os.walk(hierarchy.path / name, topdown=False):
                Path(group).rmdir()
    except OSError:
        return False
    return True
