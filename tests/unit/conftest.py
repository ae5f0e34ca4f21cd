import pytest
from hypothesis import settings

from support.releases import make_release
from tfwheel.cache import Cache
from tfwheel.publish.gate import Channel, admit

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "the cache")


@pytest.fixture
def root(tmp_path):
    return tmp_path / "the index"


@pytest.fixture
def release(tmp_path_factory):
    return lambda revision=1, **options: admit(
        make_release(tmp_path_factory.mktemp("release"), revision, **options), Channel.STAGING
    )
