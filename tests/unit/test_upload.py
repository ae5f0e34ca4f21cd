"""Honest slips with a server, and servers that differ from devpi."""

import pytest

from support.package_server import package_server
from support.releases import make_release
from support.servers import CREDENTIALS
from tfwheel.errors import PublishError, UsageError
from tfwheel.publish import publish, upload
from tfwheel.publish.gate import Channel


@pytest.fixture
def send(tmp_path_factory, cache, monkeypatch):
    for name, value in CREDENTIALS.items():
        monkeypatch.setenv(name, value)

    def run(server, index="{channel}", channel=Channel.STAGING, **options):
        wheels = make_release(folder := tmp_path_factory.mktemp("release"), **options)
        address = f"{server.url}/{index}"
        return publish(
            wheels, channel=channel, index=address, artifacts=folder / "a", cache=cache
        ).is_new

    return run


def test_staging_never_goes_to_an_address_that_says_stable(send, capsys):
    with package_server() as server:
        with pytest.raises(UsageError, match="address says stable"):
            send(server, "stable-{stack}")
        assert not server.files
        assert send(server, "unstable")
    assert "warning: INDEX has no {channel}" in capsys.readouterr().err


@pytest.mark.parametrize("algorithm", ["md5", None])
def test_links_without_a_sha256(send, algorithm):
    with package_server(algorithm=algorithm) as server:
        assert (send(server), send(server)) == (True, False)
        with pytest.raises(PublishError, match="never changes"):
            send(server, payload=b"x")


def test_an_upload_that_is_listed_late(send, monkeypatch):
    with package_server(lag=2) as server:
        assert send(server)
    with package_server(lag=4) as server:
        with monkeypatch.context() as impatient, pytest.raises(PublishError) as raised:
            impatient.setattr(upload, "LISTING_SECONDS", 0)
            send(server)
        assert "does not list it" in str(raised.value)
        assert "PASSWORD" not in str(raised.value)
        server.lag = 0
        assert send(server)
        assert len(server.files) == 2


def test_a_second_python_must_have_the_same_patches(send):
    with package_server() as server:
        send(server)
        for channel in Channel:
            with pytest.raises(PublishError, match="built differently"):
                send(server, channel=channel, python="3.10", subject="Another", device="gpu")
        assert send(server, python="3.10")
        assert len(server.files) == 3


@pytest.mark.parametrize("served", [b"PK", None])
def test_a_listed_file_that_is_damaged(send, served):
    with package_server() as server:
        send(server)
        server.served_instead = dict.fromkeys(server.files, served)
        with pytest.raises(PublishError, match="damaged or missing"):
            send(server)


def test_a_release_that_is_yanked_in_staging(send):
    with package_server() as server:
        send(server)
        server.yanked = set(server.files)
        with pytest.raises(PublishError, match="yanked in staging"):
            send(server, channel=Channel.STABLE, device="gpu")
