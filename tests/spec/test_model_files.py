import pytest

from rayserve_infra.spec.deferred import Pending
from rayserve_infra.spec.model import Model
from rayserve_infra.spec.model_files import ModelFiles, ModelFilesList
from rayserve_infra.spec.parsing import parse
from rayserve_infra.spec.trust import CaBundle
from tests.builders import refusal

HUB, SHA256 = "hf://acme/bert@main", "a" * 64


class Holder(Model):
    models: ModelFilesList


def said(model, settings):
    return " ".join(f"{path}: {found.message}; {found.help}" for path, found in refusal(parse, model, settings).items())


@pytest.mark.parametrize(
    ("settings", "kind", "can_move"),
    [
        ({"source": HUB}, "hf", True),
        ({"source": "hf://acme/bert@refs/pr/1"}, "hf", True),
        ({"source": f"hf://acme/bert@{'c' * 40}"}, "hf", False),
        ({"source": "https://example.com:8443/@acme/w.bin?download=true", "sha256": SHA256}, "http", False),
        ({"source": "gs://acme", "anonymous": True}, "gs", False),
        ({"source": "s3://acme/bert@2/", "endpoint": "http://minio.storage:9000"}, "s3", False),
        ({"source": "pvc://weights/bert/", "include": [], "anonymous": False}, "pvc", False),
        ({"source": Pending(), "kind": "hf"}, "hf", False),
    ],
)
def test_a_source_tells_its_kind(settings, kind, can_move):
    model = ModelFiles(**settings)
    assert (model.source_kind, model.can_move) == (kind, can_move)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"source": "acme/bert"}, "source: is not a known kind"),
        ({"source": "hf://acme/bert"}, "hf://ORG/REPO@REVISION"),
        ({"source": "https://example.com/bert/", "sha256": SHA256}, "the address of one file"),
        ({"source": "https://example.com/w.bin"}, "add `sha256`"),
        ({"source": "https://example.com/w.bin", "sha256": "abc"}, "sha256: 'abc' is not"),
        ({"source": "https://example.com/w.bin", "sha256": SHA256, "include": ["a"]}, "has `include`, which does"),
        ({"source": "s3://acme/*.bin"}, "put patterns in `include`"),
        ({"source": "s3://acme", "anonymous": True, "secret": "aws"}, "remove one of them"),
        ({"source": "pvc://weights/../other"}, "pvc://CLAIM/FOLDER"),
        ({"source": "pvc://weights", "secret": "aws"}, "has `secret`, which does nothing"),
        ({"source": Pending()}, "set `kind`"),
        ({"kind": "s3"}, "remove `kind`"),
        ({"sha256": SHA256}, "has `sha256`, which does nothing"),
        ({"anonymous": True}, "has `anonymous`, which does nothing"),
        ({"endpoint": "mirror.example.com"}, "endpoint: is not a server's address"),
        *(({"include": [name]}, "include[0]:") for name in ("", "/a", "../a", "*.{a,b}")),
        *(({"path": path}, "is not the absolute path") for path in ("models", "/", "/a/../b", "/$(HOME)")),
        *(({"path": path}, "would hide") for path in ("/home/ray/", "/tmp", "/dev/shm", "/rayserve/models")),
    ],
)
def test_a_mistake_is_refused(settings, expected):
    assert expected in said(ModelFiles, {"source": HUB, **settings})


@pytest.mark.parametrize(
    "settings",
    [
        {"source": "https://me:hush@example.com/w.bin", "sha256": SHA256},
        {"source": "https://example.com/w.bin?v=1&X-Amz-Signature=hush", "sha256": SHA256},
        {"source": "s3://key:hush@acme/bert"},
        {"source": HUB, "endpoint": "https://hush@example.com"},
    ],
)
def test_a_credential_in_an_address_is_refused_unseen(settings):
    message = said(ModelFiles, settings)
    assert "holds a credential" in message
    assert "hush" not in message


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"path": "/models/", "variable": "B"}, "its own `path`"),
        ({"path": "/models/b", "variable": "B"}, "its own `path`"),
        ({"path": "/models-b"}, "both set MODEL_PATH"),
    ],
)
def test_two_entries_keep_apart(second, expected):
    assert expected in said(Holder, {"models": [{"source": HUB}, {"source": HUB, **second}]})


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, "either"), ({"config_map": "a", "secret": "b"}, "either"), ({"secret": "b", "key": "../a"}, "key:")],
)
def test_a_bundle_is_one_key_of_one_object(settings, expected):
    assert expected in said(CaBundle, settings)
