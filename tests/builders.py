"""The least that makes a valid spec, for tests to vary."""

from pathlib import Path

import pytest

from rayserve_infra import Application, ServiceSpec
from rayserve_infra.findings import Refusal, dotted
from rayserve_infra.manifests.pods.template import References
from rayserve_infra.manifests.ray_service import ray_service
from rayserve_infra.spec.salvage import salvage_stack

CHECKOUT = Path(__file__).parent.parent
IMAGE = "rayproject/ray:2.61.0"
APP = Application(name="app", import_path="app:model", runtime_env={"working_dir": "s3://acme/app.zip"})


def service(**settings):
    return ServiceSpec(**{"name": "text", "image": IMAGE, "applications": [APP], **settings})


def manifest(**settings):
    return ray_service(service(**settings), References(token_secret="token", env_secret="env"))


def cluster(**settings):
    return manifest(**settings)["spec"]["rayClusterConfig"]


def refusal(action, *arguments):
    """The findings that `action` is refused with, by path."""
    with pytest.raises(Refusal) as raised:
        action(*arguments)
    return {dotted(finding.location): finding for finding in raised.value.findings}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def parse_stack(settings):
    salvage = salvage_stack(settings)
    if salvage.findings:
        raise Refusal(*salvage.findings)
    return salvage.spec
