"""A copy of the Pulumi project with a local state, so that the committed stack files stay as they are."""

import json
import os
import secrets
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from rayserve_infra.manifests.patch import merged
from sandbox.cluster.layout import CONTEXT, MODEL_URL
from sandbox.parts.builds import PROVIDER
from sandbox.parts.chart import CHART
from sandbox.parts.images import OPERATOR_IMAGE
from sandbox.parts.packages import KUBECTL, PULUMI
from sandbox.parts.weights import SAMPLE_MODEL
from sandbox.system import CHECKOUT, kill, processes_with, run

PARTS = (PULUMI, KUBECTL, PROVIDER)
_STARTED_FOR = "RAYSERVE_SANDBOX_PROJECT"


def given_chart() -> str | None:
    """The Makefile's CHART. Pulumi runs in another folder, so a path is made absolute."""
    chart = os.environ.get("CHART") or None
    return str(Path(chart).resolve()) if chart and not chart.startswith("oci://") else chart


def model_from(mirror: str) -> dict[str, Any]:
    return {"model_files": [SAMPLE_MODEL | {"endpoint": mirror}]}


def local_sources(*services: str) -> dict[str, Any]:
    """The stack settings that say where things come from, for a cluster with no route out."""
    return {
        "rayserve:context": CONTEXT,
        "rayserve:operator": {"chart": given_chart() or str(CHART.get()), "image": OPERATOR_IMAGE},
        "rayserve:services": {name: model_from(MODEL_URL) for name in services},
    }


def clear_killed_run(folder: Path) -> None:
    """Pulumi's plugins and its lock outlive a run that is killed."""
    kill(processes_with("environ", f"{_STARTED_FOR}={folder}"))
    shutil.rmtree(folder / "state" / ".pulumi" / "locks", ignore_errors=True)


class Project:
    def __init__(self, folder: Path, kubeconfig: Path | None, name: str | None = None) -> None:
        """`name` replaces the project's, and so the owner that its objects are labelled with."""
        self.folder = folder
        clear_killed_run(folder)
        (folder / "state").mkdir(parents=True, exist_ok=True)
        (folder / "stacks").mkdir(exist_ok=True)
        project = yaml.safe_load((CHECKOUT / "Pulumi.yaml").read_bytes())
        (folder / "Pulumi.yaml").write_text(yaml.safe_dump(project | {"name": name or project["name"]}))
        shutil.copy(CHECKOUT / "__main__.py", folder)
        for part in ("infra", "examples"):
            shutil.rmtree(folder / part, ignore_errors=True)
            shutil.copytree(CHECKOUT / part, folder / part)
        (folder / ".venv").unlink(missing_ok=True)
        (folder / ".venv").symlink_to(sys.prefix)
        passphrase = folder / "passphrase"
        if not (passphrase.exists() and passphrase.read_text()):
            passphrase.touch(0o600)
            passphrase.write_text(secrets.token_hex())
        programs = [PULUMI.get() / "bin", KUBECTL.get() / "bin", PROVIDER.get()]
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("PULUMI_")} | {
            "PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"]]),
            "PULUMI_HOME": str(folder / "pulumi-home"),
            # The metadata files are not written atomically, and one that is cut short makes the state unreadable.
            "PULUMI_BACKEND_URL": f"file://{folder / 'state'}?metadata=skip",
            "PULUMI_CONFIG_PASSPHRASE": passphrase.read_text(),
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            # Or each run would fetch the plugin of every cloud whose SDK is installed.
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            _STARTED_FOR: str(folder),
            "KUBECACHEDIR": str(folder / "kubectl-cache"),
            **({"KUBECONFIG": str(kubeconfig)} if kubeconfig else {}),
        }

    def stack_file(self, stack: str) -> Path:
        return self.folder / "stacks" / f"Pulumi.{stack}.yaml"

    def _state(self, stack: str) -> str:
        return "".join(file.read_text("utf-8") for file in self.folder.glob(f"state/.pulumi/stacks/*/{stack}.json"))

    def was_interrupted(self, stack: str) -> bool:
        return '"pending_operations"' in self._state(stack)

    def configure(self, stack: str, *changes: Mapping[str, Any]) -> None:
        """Writes the committed stack file with these changes merged in."""
        if not self._state(stack):
            run("pulumi", "stack", "init", stack, env=self.env, cwd=self.folder)
        self.stack_file(stack).touch()
        salt = (yaml.safe_load(self.stack_file(stack).read_bytes()) or {}).get("encryptionsalt")
        content = yaml.safe_load((CHECKOUT / "stacks" / self.stack_file(stack).name).read_bytes())
        for change in changes:
            content = merged(content, {"config": change})
        draft = self.stack_file(stack).with_suffix(".new")
        draft.write_text(yaml.safe_dump(merged(content, {"encryptionsalt": salt})))
        draft.replace(self.stack_file(stack))

    def pulumi(self, *arguments: str, show: bool = False) -> subprocess.CompletedProcess[str]:
        output = None if show else subprocess.PIPE
        errors = None if show else subprocess.STDOUT
        return subprocess.run(
            ["pulumi", *arguments], cwd=self.folder, env=self.env, stdout=output, stderr=errors, text=True
        )

    def outputs(self, stack: str) -> dict[str, Any]:
        printed = run("pulumi", "stack", "output", "--json", "--stack", stack, env=self.env, cwd=self.folder)
        return dict(json.loads(printed))
