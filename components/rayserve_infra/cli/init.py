"""`rayserve-infra init`."""

import argparse
import json
import re
import shlex
from importlib import metadata, resources
from pathlib import Path

from rayserve_infra.cli.schema import schema_text
from rayserve_infra.findings import Finding, Refusal

_PACKAGE = "rayserve-infra"
_TEMPLATES = {
    "Pulumi.yaml": "Pulumi.yaml",
    "__main__.py": "main.py.txt",
    "app/greeter.py": "greeter.py.txt",
    "stacks/Pulumi.dev.yaml": "Pulumi.dev.yaml",
    "stacks/Pulumi.prod.yaml": "Pulumi.prod.yaml",
    ".github/workflows/preview.yml": "preview.yml",
    ".github/workflows/deploy.yml": "deploy.yml",
}


def run(options: argparse.Namespace) -> int:
    folder: Path = options.folder
    templates, requirement = resources.files("rayserve_infra") / "templates", _requirement()
    files = {path: (templates / name).read_text("utf-8") for path, name in _TEMPLATES.items()}
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", folder.resolve().name).strip("-.")[:100] or "rayserve"
    files["Pulumi.yaml"] = files["Pulumi.yaml"].replace("PROJECT_NAME", json.dumps(name))
    files |= {"requirements.txt": f"{requirement}\n", "stacks/stack.schema.json": schema_text()}
    if not (folder / ".gitignore").exists():
        files[".gitignore"] = ".venv/\n__pycache__/\n"
    if taken := [path for path in files if (folder / path).exists() or (folder / path).is_symlink()]:
        raise Refusal(
            Finding("folder-taken", (), f"already has {', '.join(taken)}", "give a new folder", file=str(folder))
        )
    try:
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, "utf-8", newline="\n")
    except OSError as error:
        message = f"cannot be written: {error.strerror}"
        raise Refusal(Finding("folder-taken", (), message, "give another folder", file=str(folder))) from None
    steps = ("pulumi stack init dev", "pulumi config set rayserve:context YOUR_KUBE_CONTEXT", "pulumi up")
    print("Wrote a project. To deploy it:", f"cd {shlex.quote(str(folder))}", *steps, sep="\n  ")
    if "file://" in requirement:
        print(f"requirements.txt names {_PACKAGE} by its path here. For CI, give it a git address.")
    return 0


def _requirement() -> str:
    """Where this very copy was installed from, since the package is in no index."""
    origin = json.loads(metadata.distribution(_PACKAGE).read_text("direct_url.json") or "{}")
    if not origin:
        return f"{_PACKAGE}=={metadata.version(_PACKAGE)}"
    vcs = origin.get("vcs_info")
    return f"{_PACKAGE} @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else f"{_PACKAGE} @ {origin['url']}"
