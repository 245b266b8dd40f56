import sys

import pytest
from hypothesis import settings

from tests.cli.shell import Shell
from tests.kube.fake_api import serving

pytest.register_assert_rewrite("tests.e2e.live", "tests.ray_schema")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture
def kube():
    with serving() as server:
        yield server


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Shell(tmp_path, capsys)


@pytest.fixture(autouse=True)
def whole_tracebacks():
    """A dynamic provider turns them off for its process, which here is the tests'."""
    yield
    vars(sys).pop("tracebacklimit", None)
