"""The two Go programs: the KubeRay operator and Pulumi's Kubernetes provider."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from importlib.metadata import version
from pathlib import Path

from sandbox.parts.packages import GO, PULUMI
from sandbox.parts.part import Part
from sandbox.system import CACHE, run

KUBERAY_VERSION = "1.8.0"

PROVIDER_VERSION = "4.25.0"
PROVIDER_PACKAGE = "github.com/pulumi/pulumi-kubernetes/provider/v4"
PROVIDER_MODULE = f"{PROVIDER_PACKAGE}@v4.0.0-20260115033456-f47bc2d6f199"
# The module's own entry point embeds generated schemas that the module lacks. Deploying needs neither.
PROVIDER_MAIN = f"""package main

import "{PROVIDER_PACKAGE}/pkg/provider"

func main() {{
	empty := []byte("{{}}")
	provider.Serve("kubernetes", "{PROVIDER_VERSION}", empty, empty)
}}
"""


def _go_program() -> str | Path:
    host = shutil.which("go")
    release = re.search(r"go1\.(\d+)", run(host, "version")) if host else None
    return host if host and release and int(release[1]) >= 26 else GO.get() / "bin" / "go"


def _go(*arguments: str | Path, cwd: Path | None = None, **env: str) -> str:
    env |= {
        "GOPATH": str(CACHE / "go"),
        "GOCACHE": str(CACHE / "go" / "build-cache"),
        "GOFLAGS": "-buildvcs=false -modcacherw -trimpath -gcflags=all=-dwarf=false",
        # The compiler then collects garbage less often, and stays within a laptop's memory.
        "GOGC": "400",
        "GOMEMLIMIT": "2GiB",
        "CGO_ENABLED": "0",
    }
    return run(_go_program(), *arguments, env=env, cwd=cwd)


def module_source(module: str, cwd: Path) -> Path:
    return Path(json.loads(_go("mod", "download", "-json", module, cwd=cwd))["Dir"])


def operator_part(version: str) -> Part:
    module = f"github.com/ray-project/kuberay/ray-operator@v{version}"

    def build(folder: Path) -> None:
        _go("install", "-ldflags=-s -w", module, GOBIN=str(folder))
        config = module_source(module, folder) / "config"
        shutil.copytree(config, folder / "config", ignore=shutil.ignore_patterns("samples"))

    return Part("operator", f"Compiling KubeRay {version}", 3, (module,), build)


def _install_released_provider(folder: Path) -> bool:
    """Takes the released plugin from Pulumi's own store, which downloads it if it can."""
    release = version("pulumi-kubernetes")
    plugin = Path("plugins", f"resource-kubernetes-v{release}", "pulumi-resource-kubernetes")
    found = Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi") / plugin
    with tempfile.TemporaryDirectory() as home:
        if not found.exists():
            install = [str(PULUMI.get() / "bin" / "pulumi"), "plugin", "install", "resource", "kubernetes", release]
            subprocess.run(install, env={**os.environ, "PULUMI_HOME": home}, capture_output=True)
            found = home / plugin
        if not found.exists():
            return False
        shutil.copy(found, folder)
    return True


def _get_provider(folder: Path) -> None:
    if _install_released_provider(folder):
        return
    print("    Pulumi cannot download its plugin here, so it is compiled.", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch)
        (source / "main.go").write_text(PROVIDER_MAIN)
        _go("mod", "init", "provider", cwd=source)
        _go("get", PROVIDER_MODULE, cwd=source)
        flags = f"-ldflags=-s -w -X {PROVIDER_PACKAGE}/pkg/version.Version={PROVIDER_VERSION}"
        _go("build", "-mod=mod", flags, "-o", folder / "pulumi-resource-kubernetes", ".", cwd=source)


OPERATOR = operator_part(KUBERAY_VERSION)
PROVIDER = Part("provider", "Getting Pulumi's Kubernetes provider", 10, (PROVIDER_MODULE, PROVIDER_MAIN), _get_provider)
