import pytest
from hypothesis import settings

from tests.kube.fake_api import serving

pytest.register_assert_rewrite("tests.e2e.live", "tests.ray_schema")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture
def kube():
    with serving() as server:
        yield server
