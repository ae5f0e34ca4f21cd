"""The real wheels, from their report to a colleague's environment."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import httpx
import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from support.command import call, free_port, refused, succeeded, tfwheel
from support.machine import base_image_for_apt, need_docker
from support.releases import make_release
from support.servers import CREDENTIALS, PASSWORD, USER, devpi, nginx, wait_for, with_netrc
from tfwheel import docker, resources
from tfwheel.cache import Cache
from tfwheel.files import sha256_of
from tfwheel.report import beside
from tfwheel.serve import password_entry
from tfwheel.verify.device import has_real_gpu

SIMPLE = "staging/cu118-cudnn89/simple/"
EMPTY_ROW_MODEL = """
import device, test_keras_models
test_keras_models.test_a_reported_model_predicts_and_trains_on_cudnn(
    test_keras_models.left_padded_text)
assert device.cudnn().simgpu_backward_calls() > 0
"""


@pytest.fixture(scope="module")
def verified(dist, wheel, cache):
    """`make test` has verified these same bytes already. Otherwise do it now."""
    built = resources.ROOT / (os.environ.get("DIST") or "dist") / wheel.parent.name / wheel.name
    report = beside(built, ".report.json")
    if report.exists() and all(sha256_of(w) in report.read_text() for w in dist.glob("*/*.whl")):
        shutil.copy(report, wheel.parent)
    else:
        succeeded(tfwheel("verify", "--dist", dist, cache=cache.root))
    return dist


def publish(dist, cache, index, **settings):
    arguments = ["publish", "--dist", dist, "--channel=staging", "--index", index]
    return tfwheel(*arguments, cache=cache.root, **{**CREDENTIALS, **settings})


@pytest.fixture(scope="module")
def index(verified, cache):
    folder = verified / "index"
    return folder, shlex.split(succeeded(publish(verified, cache, folder)).splitlines()[-1])[-1]


@pytest.fixture(scope="module")
def served(index, cache):
    with nginx(index[0], cache) as url:
        yield f"{url}/{SIMPLE}", index[1]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with devpi(tmp_path_factory.mktemp("devpi"), "staging-cu118-cudnn89", "tiny") as url:
        yield url


@pytest.fixture(scope="module")
def uploaded(verified, server, cache):
    output = succeeded(publish(verified, cache, f"{server}/{{channel}}-{{stack}}"))
    assert output.index("ok  Upload keras") < output.index("... Upload tensorflow")
    assert PASSWORD not in output
    return shlex.split(output.splitlines()[-1])[-2:]


def install(client, python, url, pin, *more, environment):
    # Without the extra's 2 GB of CUDA libraries, which test_install.py resolves.
    arguments = ["--extra-index-url", url, pin.replace("[and-cuda]", ""), *more]
    if client == "pip":
        argv = ["pip", "--python", python, "install", "--no-compile", "--no-input", "--retries=0"]
    else:
        argv = ["uv", "pip", "install", "--python", python, "--no-cache"]
    argv = [sys.executable, "-m", *argv, *arguments]
    return subprocess.run(argv, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("origin", "client"),
    [
        ("served", "pip"),
        ("uploaded", "uv"),
        pytest.param("served", "uv", marks=pytest.mark.only_in_test_all),
        pytest.param("uploaded", "pip", marks=pytest.mark.only_in_test_all),
    ],
)
def test_a_colleague_installs_the_pin(origin, client, request, new_python, on_simulator, tmp_path):
    url, pin = request.getfixturevalue(origin)
    succeeded(install(client, new_python, url, pin, "pytest", environment=with_netrc(tmp_path)))
    assert "No broken" in call(sys.executable, "-m", "pip", "--python", new_python, "check")
    assert "No fault found" in call(new_python.with_name("tf-rnn-doctor"), env=on_simulator)
    suite = {"PYTHONPATH": str(resources.REGRESSION_SUITE)}
    call(new_python, "-c", EMPTY_ROW_MODEL, env=on_simulator | suite)


def test_a_wrong_password_gets_401(served):
    url = f"{served[0]}tensorflow/"
    assert httpx.get(url).status_code == httpx.get(url, auth=(USER, "no")).status_code == 401
    assert httpx.get(url, auth=(USER, PASSWORD)).status_code == 200
    assert httpx.get(url.partition(SIMPLE)[0] + ".lock", auth=(USER, PASSWORD)).status_code == 404


@pytest.mark.parametrize("client", ["pip", "uv"])
def test_with_the_index_down_stock_is_not_taken(client, index, new_python, tmp_path):
    url, environment = f"http://127.0.0.1:{free_port()}/{SIMPLE}", with_netrc(tmp_path)
    environment["UV_HTTP_RETRIES"] = "0"
    assert install(client, new_python, url, index[1], environment=environment).returncode != 0
    assert not list(new_python.parent.parent.glob("lib/*/site-packages/tensorflow*"))


@pytest.mark.skipif(has_real_gpu(), reason="needs a machine without a GPU")
def test_without_a_gpu_nothing_reaches_stable(verified, cache):
    refused(tfwheel("publish", "--dist", verified, cache=cache.root), "CHANNEL=staging")
    refused(tfwheel("verify", "--dist", verified, "--device=gpu", cache=cache.root), "no real GPU")
    assert not (verified / "index/stable").exists()


def test_the_artifacts_name_every_input(index, verified, wheel, target):
    artifact = verified / "release" / wheel.name
    sbom = beside(artifact, ".cdx.json").read_text()
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(sbom) is None
    statement = json.loads(beside(artifact, ".intoto.json").read_text())
    named = statement["predicate"]["buildDefinition"]["resolvedDependencies"]
    matrix = target.matrix
    pins = [
        *target.repacked,
        target.tensorflow.compile.cudnn_headers,
        matrix.source.debian,
        *matrix.toolchain.packages,
    ]
    files = [*resources.PATCHES.glob("tensorflow/*"), *resources.OVERLAY.glob("*.*")]
    digests = {pin.sha256 for pin in pins} | set(map(sha256_of, files))
    assert digests <= {entry["digest"]["sha256"] for entry in named}


def test_a_server_keeps_the_same_rules(server, tmp_path):
    cache = Cache(tmp_path / "cache")

    def attempt(name, **settings):
        return publish(tmp_path / name / "dist", cache, f"{server}/tiny", **settings)

    make_release(tmp_path / "a [1]")
    make_release(tmp_path / "b", payload=b"other bytes")
    refused(attempt("a [1]", TFWHEEL_INDEX_PASSWORD="wrong"), "401", "TFWHEEL_INDEX_PASSWORD")
    refused(attempt("a [1]", TFWHEEL_INDEX_PASSWORD=""), "needs a password")
    refused(publish(tmp_path / "b/dist", cache, f"{server}/absent"), "no package index")
    assert "Published" in succeeded(attempt("a [1]"))
    assert "already" in succeeded(attempt("a [1]"))
    refused(attempt("b"), "never changes", "`revision`")
    logs = [path.read_text() for path in (cache.root / "logs").iterdir()]
    assert any("--publish-url" in log for log in logs)
    assert not any(PASSWORD in log for log in logs)


def test_the_workflows_publish_step(verified, tmp_path):
    settings = {"DIST": str(verified), "INDEX": str(tmp_path), "CHANNEL": "staging"}
    call(resources.ROOT / "ci/publish-reported", env={**os.environ, **settings})
    assert len(list(tmp_path.glob("staging/*/files/*.whl"))) == 2


def test_the_image_serves_the_same_index(cache, tmp_path):
    need_docker()
    make_release(tmp_path)
    succeeded(publish(tmp_path / "dist", cache, tmp_path / "index"))
    (tmp_path / "htpasswd").write_text(password_entry(USER, PASSWORD))
    # The engine that .ci/run starts has no bridge, so share the host's network, on loopback.
    (tmp_path / "listen.conf").write_text(f"listen 127.0.0.1:{(port := free_port())};")
    (context := tmp_path / "context").mkdir()
    image = docker.image("index", cache, base_image_for_apt(cache, context))
    names = ("index", "htpasswd", "listen.conf")
    mounts = [docker.mount(tmp_path / name, f"/srv/{name}") for name in names]
    container = call("docker", "run", "--rm", "--detach", "--network=host", *mounts, image).strip()
    try:
        url = f"http://127.0.0.1:{port}/{SIMPLE}keras/"
        assert wait_for(url).status_code == 401
        assert "keras-2.14.0%2B" in httpx.get(url, auth=(USER, PASSWORD)).text
    finally:
        call("docker", "stop", container)
