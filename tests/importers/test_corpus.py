"""Real files from public repositories, where a folder of them is at hand. None is part of this project."""

import os
from pathlib import Path

import pytest
import yaml

from tests.builders import CHECKOUT
from tests.importers.same import meaning

FILES = sorted(Path(os.environ.get("CORPUS") or CHECKOUT.parent / "shared" / "corpus" / "wild").glob("*.y*ml"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_it_imports_with_the_same_meaning_or_is_refused_with_its_cause(shell, file):
    documents = list(yaml.safe_load_all(file.read_bytes()))
    original = next((document for document in documents if document.get("kind") == "RayService"), None)
    code, stack, notes = shell.run("import", str(file))
    if "compute_config" in documents[0] or (original and "serveConfig" in original["spec"]):
        assert (code, stack) == (2, "")
        assert "Anyscale" in notes or "serveConfigV2" in notes
        return
    assert code == 0, notes
    _, rendered, _ = shell.on(stack, "render")
    [service] = (item for item in yaml.safe_load_all(rendered) if item["kind"] == "RayService")
    if original:
        expected = meaning(original)
        for deployment in (d for app in expected["applications"] for d in app.get("deployments", [])):
            if "dropped num_replicas" in notes:
                del deployment["num_replicas"]
        assert meaning(service) == expected
