import pytest
from hypothesis import settings

from tfwheel.cache import Cache

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "the cache")
