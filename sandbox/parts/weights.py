"""The sample's model files, for the file server inside the cluster."""

import shutil
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlopen

import yaml

from sandbox.parts.part import Part
from sandbox.system import CHECKOUT, SandboxError

_DEV_STACK = yaml.safe_load((CHECKOUT / "stacks" / "Pulumi.dev.yaml").read_bytes())
_SOURCE = _DEV_STACK["config"]["rayserve:services"]["embedder"]["env"]["MODEL_URL"]
_FILES = ("tokenizer.json", "onnx/model.onnx")


def _download(folder: Path) -> None:
    for name in _FILES:
        (folder / name).parent.mkdir(exist_ok=True)
        try:
            with urlopen(f"{_SOURCE}/{name}", timeout=300) as reply, (folder / name).open("wb") as file:
                shutil.copyfileobj(reply, file)
                if reply.length:
                    raise URLError("the download was cut short")
        except URLError as error:
            raise SandboxError(f"cannot download {_SOURCE}/{name}: {error}") from error


WEIGHTS = Part("weights", "Downloading the sample's model", 0.5, (_SOURCE, _FILES), _download)
