"""An index in a bucket, on a real MinIO."""

import json
import secrets
import shlex
import subprocess
import sys

import boto3
import httpx
import pytest

from support.command import call, finish, free_port, refused, start, succeeded, tfwheel
from support.releases import DEFAULT, make_release
from support.servers import PASSWORD, USER, wait_for
from tfwheel.errors import PublishError
from tfwheel.fetch.programs import install_programs
from tfwheel.publish.bucket import Bucket

STACK = "cu118-cudnn89"


@pytest.fixture(scope="module")
def minio(cache, tmp_path_factory):
    program, folder = (
        install_programs(["minio-server"], cache) / "bin/minio",
        tmp_path_factory.mktemp("minio"),
    )
    address = f"127.0.0.1:{free_port()}"
    settings = {"MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": PASSWORD, "HOME": str(folder)}
    settings |= {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    argv = [program, "server", "--quiet", "--address", address, folder / "data"]
    with subprocess.Popen(argv, env=settings, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(f"http://{address}/minio/health/ready", lambda: server.poll() is None)
            yield f"http://{address}"
        finally:
            server.terminate()


@pytest.fixture
def bucket(minio, monkeypatch):
    """The client, and the name of a new bucket that anyone may read."""
    settings = {"ENDPOINT_URL": minio, "ACCESS_KEY_ID": USER, "SECRET_ACCESS_KEY": PASSWORD}
    settings |= {"DEFAULT_REGION": "us-east-1", "EC2_METADATA_DISABLED": "true"}
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.delenv("AWS_SESSION_TOKEN", raising=False)
    monkeypatch.setattr(boto3, "DEFAULT_SESSION", None)
    client, name = boto3.client("s3"), secrets.token_hex(8)
    client.create_bucket(Bucket=name)
    rule = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": "s3:GetObject",
        "Resource": f"arn:aws:s3:::{name}/*",
    }
    client.put_bucket_policy(
        Bucket=name, Policy=json.dumps({"Version": "2012-10-17", "Statement": [rule]})
    )
    return client, name


@pytest.fixture
def run(bucket, tmp_path):
    def started(*arguments, cwd=tmp_path, **settings):
        index = f"--index=s3://{bucket[1]}/our wheels"
        return start(*arguments, index, cache=cwd / "cache", cwd=cwd, **settings)

    return lambda *arguments, wait=True, **options: (finish if wait else lambda child: child)(
        started(*arguments, **options)
    )


@pytest.mark.parametrize("client", ["pip", "uv"])
def test_publish_promote_and_install(client, run, new_python, tmp_path):
    make_release(tmp_path, device="gpu")
    assert "Published to staging" in succeeded(run("publish", "--channel=staging"))
    assert "already" in succeeded(run("publish", "--channel=staging"))
    (tmp_path / "elsewhere").mkdir()
    output = succeeded(run("promote", DEFAULT.row.version, cwd=tmp_path / "elsewhere"))
    *_, url, pin = shlex.split(output.splitlines()[-1])
    assert url.endswith(f"/our%20wheels/stable/{STACK}/simple/")
    install = {
        "pip": ["pip", "--python", new_python, "install"],
        "uv": ["uv", "pip", "install", "--no-cache", "--python", new_python],
    }
    call(sys.executable, "-m", *install[client], "--index-url", url, pin)
    assert (
        len(list(new_python.parent.parent.glob(f"lib/*/*/*+{DEFAULT.row.local_version}.dist-info")))
        == 2
    )
    succeeded(run("yank", DEFAULT.row.version, "--reason=broken"))
    assert 'data-yanked="broken"' in httpx.get(f"{url}keras/").text


def test_publishers_at_once_lose_nothing_and_agree_on_the_bytes(run, minio, bucket, tmp_path):
    pythons = ["3.9", "3.10", "3.11", "3.11", "3.11"]
    for number, python in enumerate(pythons):
        make_release(tmp_path / str(number), python=python, payload=bytes([number]))
    children = [
        run(
            "publish", "--channel=staging", f"--py={python}", cwd=tmp_path / str(number), wait=False
        )
        for number, python in enumerate(pythons)
    ]
    results = list(map(finish, children))
    assert sorted(result.returncode for result in results) == [0, 0, 0, 7, 7], results
    assert all("never changes" in result.stdout for result in results if result.returncode)
    page = httpx.get(f"{minio}/{bucket[1]}/our wheels/staging/{STACK}/simple/tensorflow/")
    assert (page.text.count("#sha256="), page.headers["content-type"][:9]) == (3, "text/html")
    assert "whole" in succeeded(run("index", "check"))


def test_damage_is_found_and_repaired(run, bucket, tmp_path):
    client, name = bucket
    wheel, _ = make_release(tmp_path)
    succeeded(run("publish", "--channel=staging"))
    folder = f"our wheels/staging/{STACK}"
    for key in ("catalog.json", "simple/keras/"):
        client.delete_object(Bucket=name, Key=f"{folder}/{key}")
    refused(run("index", "check"), "catalog.json is missing", "simple/keras/index.html", "--repair")
    succeeded(run("index", "check", "--repair"))
    client.put_object(Bucket=name, Key=f"{folder}/files/{wheel.name}", Body=b"cut")
    refused(run("index", "check", "--repair"), "cut short", "Publish the same wheel again")
    assert "Putting it back" in succeeded(run("publish", "--channel=staging"))
    assert "whole" in succeeded(run("index", "check"))


def test_wrong_settings_are_named(run, tmp_path):
    make_release(tmp_path)
    result = run("publish", "--channel=staging", AWS_SECRET_ACCESS_KEY="hunter2hunter2")
    refused(result, "SignatureDoesNotMatch")
    assert "hunter2" not in result.stdout
    arguments = ["publish", "--channel=staging", "--index=s3://no-such-bucket"]
    refused(tfwheel(*arguments, cache=tmp_path / "cache", cwd=tmp_path), "NoSuchBucket")


def test_a_server_that_ignores_conditions_is_refused(bucket):
    store = Bucket(f"s3://{bucket[1]}")

    def drop_conditions(params, **_):
        for name in ("IfMatch", "IfNoneMatch"):
            params.pop(name, None)

    store._client.meta.events.register("provide-client-params.s3.PutObject", drop_conditions)
    with pytest.raises(PublishError, match="ignores conditional writes"), store.changing():
        pass
