import json
import os
import signal
import subprocess
import sys

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from support.command import refused, succeeded, tfwheel
from support.index import Page, offered, revisions
from support.machine import small_disk
from support.releases import make_release
from tfwheel.errors import PublishError, UsageError
from tfwheel.files import digests_in, sha256_of
from tfwheel.publish import publish
from tfwheel.publish.folder import add_release, yank
from tfwheel.publish.gate import Channel

STAGING = Channel.STAGING
VERSION = "2.14.1+cu118.cudnn89.1"
ODD_TEXT = "<script>alert(1)</script> \"&amp;' é"


def test_links_carry_hashes_metadata_and_requires_python(root, release):
    assert add_release(root, STAGING, release())
    (link,) = offered(root, "tensorflow").values()
    assert "2.14.1%2Bcu118" in link["href"]
    assert link["data-requires-python"] == ">=3.9"
    assert link["data-dist-info-metadata"] == link["data-core-metadata"]
    assert revisions(root) == {1}
    landing = Page(root / "index.html").text
    for part in (f'simple/ "tensorflow=={VERSION}"', "Fix it", "a simulated GPU only"):
        assert part in landing


def test_the_same_bytes_again_write_nothing(root, release):
    add_release(root, STAGING, release())
    before = {path: path.stat().st_ino for path in root.rglob("[!.]*")}
    assert not add_release(root, STAGING, release())
    assert {path: path.stat().st_ino for path in root.rglob("[!.]*")} == before


@pytest.mark.parametrize("channel", Channel)
@pytest.mark.parametrize("other", [{"payload": b"x"}, {"python": "3.10", "subject": "Another"}])
def test_other_bytes_under_the_same_version(root, release, channel, other):
    add_release(root, STAGING, release())
    before = digests_in(root)
    with pytest.raises(PublishError, match=r"(?s)never changes.*`revision`"):
        add_release(root, channel, release(**other))
    assert digests_in(root) == before


def test_another_python_joins_the_release(root, release):
    for python in ("3.11", "3.10"):
        assert add_release(root, STAGING, release(python=python))
    assert (len(offered(root, "tensorflow")), len(offered(root, "keras"))) == (2, 1)


def test_the_landing_page_offers_the_newest_that_is_not_yanked(root, release):
    for revision in (10, 9, 11):
        add_release(root, STAGING, release(revision))
    yank(root, STAGING, f"{VERSION}1", "broken")
    assert f'"tensorflow=={VERSION}0"' in Page(root / "index.html").text


def test_yanking_marks_both_wheels_and_odd_text_stays_text(root, release, cache):
    add_release(root, STAGING, release(subject=ODD_TEXT))
    assert Page(root / "index.html").text.count(ODD_TEXT) == 1
    command = ["yank", VERSION, "--index", root, "--channel=staging"]
    succeeded(tfwheel(*command, "--reason", ODD_TEXT, cache=cache.root))
    links = [*offered(root, "tensorflow").values(), *offered(root, "keras").values()]
    assert [link["data-yanked"] for link in links] == [ODD_TEXT] * 2
    landing = Page(root / "index.html")
    assert (landing.text.count(ODD_TEXT), landing.tags.count("script")) == (1, 1)
    assert not add_release(root, STAGING, release(subject=ODD_TEXT))
    assert "data-yanked" in next(iter(offered(root, "keras").values()))
    yank(root, STAGING, VERSION, None)
    assert "data-yanked" not in next(iter(offered(root, "keras").values()))


def test_yanking_what_is_not_there(root, release):
    add_release(root, STAGING, release())
    with pytest.raises(UsageError, match=r"It has 2\.14\.1"):
        yank(root, STAGING, "2.14.1", "no")


@pytest.mark.parametrize("damage", [lambda path: path.write_text("{"), lambda path: path.unlink()])
def test_a_damaged_catalog_is_never_replaced_by_an_empty_one(root, release, damage):
    add_release(root, STAGING, release())
    damage(root / "staging/cu118-cudnn89/catalog.json")
    with pytest.raises(PublishError, match="Restore it"):
        add_release(root, STAGING, release(2))
    assert revisions(root) == {1}


def in_a_child(action):
    child = os.fork()
    if child == 0:
        try:
            action()
            os._exit(0)
        finally:
            os._exit(1)
    return child


def status_of(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def test_kill_9_before_each_file_operation(tmp_path, release):
    first, second = release(1), release(2)
    for step in range(1, 200):
        root = tmp_path / str(step)
        add_release(root, STAGING, first)

        def publish_and_die(root=root, countdown=[step]):  # noqa: B006
            def hook(event, arguments):
                writes = event == "os.rename" or (event == "open" and arguments[1] == "x")
                countdown[0] -= writes
                if countdown[0] == 0:
                    os.kill(os.getpid(), signal.SIGKILL)

            sys.addaudithook(hook)
            add_release(root, STAGING, second)

        if status_of(in_a_child(publish_and_die)) == 0:
            break
        assert revisions(root) in ({1}, {1, 2})
        add_release(root, STAGING, second)
        assert revisions(root) == {1, 2}
        assert not list(root.rglob("*.partial"))
    assert 15 < step < 199


def test_eight_publishers_at_once(root, release):
    releases = [release(revision) for revision in range(1, 9)]
    children = [in_a_child(lambda one=one: add_release(root, STAGING, one)) for one in releases]
    while len(revisions(root)) < 8 and not os.waitid(
        os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT
    ):
        pass  # A reader, which must never see a broken index.
    assert [status_of(child) for child in children] == [0] * 8
    assert revisions(root) == set(range(1, 9))


def test_a_full_disk(tmp_path, release, cache):
    make_release(tmp_path, payload=os.urandom(2 << 20))
    with small_disk(tmp_path / "disk", "1m") as root:
        add_release(root, STAGING, release(1))
        arguments = ["publish", "--channel=staging", "--index", root]
        refused(tfwheel(*arguments, cache=cache.root, cwd=tmp_path), "No space left")
        assert revisions(root) == {1}
        assert not list(root.rglob("*.partial"))


def test_adding_a_release_opens_no_earlier_wheel(root, release):
    add_release(root, STAGING, release(1))
    for path in root.rglob("files/*"):
        path.unlink()
    assert add_release(root, STAGING, release(2))


def test_the_release_artifacts(tmp_path, root, cache):
    wheels, folder = make_release(tmp_path, 1, subject="Fix <b>*it*</b>"), tmp_path / "release"
    publish(wheels, channel=STAGING, index=str(root), artifacts=folder, cache=cache)
    checked = subprocess.check_output(["sha256sum", "--check", "SHA256SUMS"], cwd=folder, text=True)
    assert checked.count(": OK") == 8
    for sbom in folder.glob("*.cdx.json"):
        assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(sbom.read_text()) is None
    statement = json.loads(next(folder.glob("*.intoto.json")).read_text())
    subjects = {subject["name"]: subject["digest"]["sha256"] for subject in statement["subject"]}
    assert subjects == {wheel.name: sha256_of(wheel) for wheel in wheels}
    assert r"## Fix \<b\>\*it\*\</b\>" in (folder / f"tensorflow-{VERSION}.md").read_text()


def test_credentials_in_an_address_are_refused_and_not_repeated(tmp_path, cache):
    make_release(tmp_path)
    arguments = ["publish", "--channel=staging", "--index=http://me:hunter2@127.0.0.1:1/"]
    result = tfwheel(*arguments, cache=cache.root, cwd=tmp_path)
    refused(result, "TFWHEEL_INDEX_PASSWORD")
    assert "hunter2" not in result.stdout
