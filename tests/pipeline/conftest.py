"""The pipeline's tests use the real inputs, and the user's cache so that they download once."""

import os
import shutil
import sys

import pytest

from support.command import call, succeeded, tfwheel
from tfwheel import resources
from tfwheel.cache import Cache
from tfwheel.compile.engine import Engine, EngineChoice
from tfwheel.fetch import fetch
from tfwheel.fetch.equipment import fetch_cuda_headers
from tfwheel.matrix import Target, load_matrix
from tfwheel.pack import built_wheels
from tfwheel.verify.simulator import build_simulator, simulator_environment


@pytest.fixture(scope="session")
def cache():
    return Cache.for_user()


@pytest.fixture(scope="session")
def target():
    return Target.select(load_matrix(resources.MATRIX))


@pytest.fixture(scope="session")
def inputs(target, cache):
    return fetch(target, cache)


@pytest.fixture(scope="session")
def engine(cache):
    return Engine(EngineChoice.AUTO, cache)


@pytest.fixture(scope="session")
def dist(cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("built") / "my dist"
    folder.with_name("output").write_text(
        succeeded(tfwheel("build", "--dist", folder, cache=cache.root))
    )
    return folder


@pytest.fixture(scope="session")
def wheel(target, dist):
    return built_wheels(target, dist)[0]


@pytest.fixture(scope="session")
def on_simulator(target, inputs, engine, cache):
    """The environment for a process that should see the simulated GPU."""
    folder = build_simulator(target, inputs, fetch_cuda_headers(target, cache), engine, cache)
    environment = {**os.environ, **simulator_environment(folder)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return environment


@pytest.fixture
def copy_of_cache(cache, dist):
    """Makes a cache that holds only some kinds of entry. Hard links keep that quick."""
    with cache.scratch(f"pipeline-tests-{os.getpid()}") as scratch:

        def copy(*kinds):
            root = scratch / "a cache, copied"
            # Not what another worker is still writing.
            partial = shutil.ignore_patterns(".*.partial")
            for kind in kinds:
                shutil.copytree(cache.root / kind, root / kind, True, partial, os.link)
            return root

        yield copy


@pytest.fixture(autouse=True)
def remove_a_long_tests_environments(request, cache):
    """Each is 2 GB, which `make test-all` has no room to keep."""

    def environments():
        return {*cache.root.glob("environments/[!.]*"), *cache.root.glob("installations/[!.]*")}

    before = environments()
    yield
    if request.node.get_closest_marker("only_in_test_all"):
        for folder in environments() - before:
            cache.discard(folder)


@pytest.fixture
def own_dist(tmp_path):
    """Removed after each test, and not after the last, because a wheel is over half a gigabyte."""
    yield tmp_path / "dist"
    shutil.rmtree(tmp_path / "dist", ignore_errors=True)


@pytest.fixture
def new_python(tmp_path):
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    return tmp_path / "env/bin/python"
