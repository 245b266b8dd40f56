"""What the benchmarks need beyond the local cluster's parts."""

import sys
from pathlib import Path

from sandbox.parts.packages import conda_part
from sandbox.parts.part import Part
from sandbox.system import CHECKOUT, run

HELM = conda_part("helm", "Installing Helm", 0.3, "kubernetes-helm=3.19")


def _install_as_a_user(folder: Path) -> None:
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin" / "python", "-m", "pip", "install", "-r", "requirements.txt", cwd=CHECKOUT)


# Pulumi lists the environment's packages on every run, and httpx imports more where it finds more.
USER_VENV = Part(
    "user-venv",
    "Installing requirements.txt alone, as a user would",
    1,
    (CHECKOUT, *((CHECKOUT / name).read_bytes() for name in ("requirements.txt", "pyproject.toml"))),
    _install_as_a_user,
)
