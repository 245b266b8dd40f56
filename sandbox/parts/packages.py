"""Programs from conda-forge and Debian, unpacked into the cache and never installed on the host."""

import asyncio
import tempfile
from collections.abc import Sequence
from pathlib import Path

from sandbox.parts.part import Part
from sandbox.system import CACHE, locked, run


def install_conda(specs: Sequence[str], prefix: Path, only: str = "") -> None:
    """`only` leaves out the packages whose names do not start with it."""
    import rattler  # Slow to import, and not needed once the cache is warm.

    async def install() -> None:
        gateway = rattler.Gateway(cache_dir=CACHE / "conda" / "index")
        records = await rattler.solve(["conda-forge"], specs, gateway, virtual_packages=rattler.VirtualPackage.detect())
        records = [record for record in records if record.name.normalized.startswith(only)]
        await rattler.install(records, prefix, cache_dir=CACHE / "conda" / "packages", show_progress=False)

    with locked("conda"):
        asyncio.run(install())


def unpack_debian(packages: Sequence[str], root: Path, *, beside_host: bool) -> None:
    """Unpacks packages and their dependencies; with `beside_host`, only those that the host lacks."""
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    with tempfile.TemporaryDirectory() as scratch:
        for folder in ("lists", "archives"):
            Path(scratch, folder, "partial").mkdir(parents=True)
        # The host's hooks would tidy or refresh the host's own apt folders.
        settings = Path(scratch, "apt.conf")
        settings.write_text(
            f'Dir::State::lists "{scratch}/lists"; Dir::Cache "{scratch}"; Debug::NoLocking "true";\n'
            "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n"
            "#clear APT::Update::Post-Invoke-Success;\n" + ("" if beside_host else 'Dir::State::status "/dev/null";\n')
        )
        apt = ("apt-get", "--config-file", settings, "--yes")
        run(*apt, "update")
        run(*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", *packages)
        for package in sorted(Path(scratch, "archives").glob("*.deb")):
            unpack = 'dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink -C "$2"'
            run("bash", "-o", "pipefail", "-c", unpack, "unpack", package, root)


def conda_part(name: str, title: str, minutes: float, *specs: str, only: str = "") -> Part:
    return Part(name, title, minutes, (specs, only), lambda folder: install_conda(specs, folder, only))


# Without its dependency, a Python that would shadow the project's.
PULUMI = conda_part(
    "pulumi", "Installing Pulumi", 0.5, "pulumi-core=3.125.0", "pulumi-sdk-python=3.125.0", only="pulumi"
)
KUBECTL = conda_part("kubectl", "Installing kubectl", 0.5, "kubernetes-client=1.34.3")
GO = conda_part("go", "Installing Go", 0.5, "go-nocgo=1.26")
KUBERNETES = conda_part(
    "kubernetes",
    "Installing Kubernetes",
    1,
    "kubernetes-server=1.34.3",
    "etcd=3.4.16",
    "runc=1.4.1",
    "coredns=1.8.4",
    "cni-plugins=1.3.0",
)

_RUNTIME_PACKAGES = ("containerd", "nftables", "busybox-static")
RUNTIME = Part(
    "runtime",
    "Unpacking containerd and nftables",
    0.5,
    _RUNTIME_PACKAGES,
    lambda folder: unpack_debian(_RUNTIME_PACKAGES, folder, beside_host=True),
)
