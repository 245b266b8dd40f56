"""The sample's model files, for the file server inside the cluster."""

import shutil
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlopen

import yaml

from sandbox.parts.part import Part
from sandbox.system import CHECKOUT, SandboxError

_DEV_STACK = yaml.safe_load((CHECKOUT / "stacks" / "Pulumi.dev.yaml").read_bytes())
[SAMPLE_MODEL] = _DEV_STACK["config"]["rayserve:services"]["embedder"]["model_files"]
_REVISION = SAMPLE_MODEL["source"].removeprefix("hf://").replace("@", "/resolve/")
_SOURCE, _FILES = f"https://huggingface.co/{_REVISION}", SAMPLE_MODEL["include"]


def _download(root: Path) -> None:
    """Into the paths that Hugging Face has them at."""
    folder = root / _REVISION
    for name in _FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            with urlopen(f"{_SOURCE}/{name}", timeout=300) as reply, (folder / name).open("wb") as file:
                shutil.copyfileobj(reply, file)
                if reply.length:
                    raise URLError("the download was cut short")
        except URLError as error:
            raise SandboxError(f"cannot download {_SOURCE}/{name}: {error}") from error


WEIGHTS = Part("weights", "Downloading the sample's model", 0.5, (_SOURCE, _FILES), _download)
