"""Honest slips with a static index, and `promote` and `index check`."""

import shutil

import pytest

from support.command import refused, succeeded, tfwheel
from support.index import offered, revisions
from tfwheel import resources
from tfwheel.errors import PublishError, UsageError
from tfwheel.files import digests_in
from tfwheel.publish.check import check_index
from tfwheel.publish.folder import Folder, add_release, yank
from tfwheel.publish.gate import Channel
from tfwheel.publish.location import open_store
from tfwheel.publish.promote import promote

STABLE, STAGING = Channel.STABLE, Channel.STAGING
VERSION = "2.14.1+cu118.cudnn89.1"
SHELF = "staging/cu118-cudnn89"


@pytest.fixture
def check(root, cache):
    return lambda repair=False: check_index(Folder(root), cache, repair=repair)


def test_a_catalog_from_an_older_backup(root, release, check):
    add_release(root, STAGING, release(1))
    backup = (catalog := root / SHELF / "catalog.json").read_bytes()
    add_release(root, STAGING, release(2))
    whole = digests_in(root)
    catalog.write_bytes(backup)
    for channel, other in ((STAGING, release(3)), (STABLE, release(2, payload=b"x"))):
        with pytest.raises(PublishError, match=r"(?s)older than the index.*--repair"):
            add_release(root, channel, other)
    assert len(check(repair=True)) == 2
    assert (check(), digests_in(root)) == ([], whole)


def test_a_backup_from_before_a_yank(root, release, check):
    add_release(root, STAGING, release(1))
    backup = (catalog := root / SHELF / "catalog.json").read_bytes()
    yank(root, STAGING, VERSION, "wrong <answers>")
    catalog.write_bytes(backup)
    with pytest.raises(PublishError, match="lacks the yank"):
        add_release(root, STAGING, release(2))
    check(repair=True)
    assert next(iter(offered(root, "keras").values()))["data-yanked"] == "wrong <answers>"


def test_a_file_that_no_catalog_or_page_lists_is_never_replaced(root, release):
    add_release(root, STAGING, release())
    (root / SHELF / "catalog.json").unlink()
    shutil.rmtree(root / SHELF / "simple")
    with pytest.raises(PublishError, match="never changes"):
        add_release(root, STAGING, release(payload=b"x"))


def test_the_files_alone_rebuild_the_index(root, release, check):
    for revision, python in ((1, "3.10"), (1, "3.11"), (2, "3.11")):
        add_release(root, STAGING, release(revision, python=python))
    yank(root, STAGING, VERSION, "broken")
    before = offered(root, "tensorflow"), offered(root, "keras")
    shutil.rmtree(root / SHELF / "simple")
    for path in (root / "index.html", root / SHELF / "catalog.json", *root.rglob("*.metadata")):
        path.unlink()
    assert not any(damage.remedy for damage in check(repair=True))
    assert (offered(root, "tensorflow"), offered(root, "keras"), check()) == (*before, [])


def test_repair_never_lets_a_copied_wheel_into_stable(root, release, check):
    add_release(root, STAGING, release())
    shutil.copytree(root / SHELF / "files", root / "stable/cu118-cudnn89/files")
    assert ["vouches" in damage.problem for damage in check(repair=True)] == [True, True]
    assert revisions(root, STABLE) == set()


@pytest.mark.parametrize(
    "damage", [lambda path: path.write_bytes(b"PK"), lambda path: path.unlink()]
)
def test_a_published_wheel_that_is_cut_short_or_deleted(root, release, check, damage, capsys):
    add_release(root, STAGING, release())
    (wheel,) = root.rglob("tensorflow-*.whl")
    damage(wheel)
    (found,) = check(repair=True)
    assert "Publish the same wheel again" in found.remedy
    with pytest.raises(PublishError, match="never changes"):
        add_release(root, STAGING, release(payload=b"x"))
    assert add_release(root, STAGING, release())
    assert "Putting it back" in capsys.readouterr().err

    add_release(root, STABLE, release())
    damage(wheel)
    assert [found.remedy for found in check(repair=True)] == [""]
    assert (revisions(root), check()) == ({1}, [])


def test_a_release_that_is_yanked_in_staging_stays_out_of_stable(root, release, cache):
    add_release(root, STAGING, tested := release(device="gpu"))
    yank(root, STAGING, VERSION, "wrong answers")
    for attempt in (
        lambda: add_release(root, STABLE, tested),
        lambda: promote(Folder(root), VERSION, cache),
    ):
        with pytest.raises(PublishError, match=r"yanked in staging \(wrong answers\)"):
            attempt()
    assert not (root / "stable").exists()


def test_promotion_needs_a_real_gpus_report_for_every_python(root, release, cache):
    add_release(root, STAGING, release(python="3.10", device="gpu"))
    add_release(root, STAGING, release())
    command = ["promote", VERSION, "--index", root]
    refused(tfwheel(*command, cache=cache.root), "cp311", "only on a simulated GPU")
    assert not (root / "stable").exists()
    for device in ("gpu", "simulated"):  # The better report stays.
        assert not add_release(root, STAGING, release(device=device))
    assert "Published to stable" in succeeded(tfwheel(*command, cache=cache.root))
    assert offered(root, "tensorflow", STABLE) == offered(root, "tensorflow")
    assert not promote(Folder(root), VERSION, cache)[2]


def test_a_damaged_wheel_is_not_promoted(root, release, cache):
    add_release(root, STAGING, release(device="gpu"))
    next(root.rglob("keras-*.whl")).write_bytes(b"PK")
    with pytest.raises(PublishError, match=r"keras.* is damaged"):
        promote(Folder(root), VERSION, cache)


def test_an_index_from_before_reports_were_kept(root, release, check, cache):
    """tests/stored/index-1 was written by the first release: revision 2, and 1 yanked."""
    shutil.copytree(resources.ROOT / "tests/stored/index-1", root)
    before = offered(root, "tensorflow"), offered(root, "keras")
    assert check() == []
    with pytest.raises(PublishError, match=r"(?s)holds no report.*staging again"):
        promote(Folder(root), VERSION.replace("89.1", "89.2"), cache)
    (root / SHELF / "catalog.json").unlink()
    refused(tfwheel("index", "check", "--index", root, cache=cache.root), "is missing", "--repair")
    assert "whole" in succeeded(
        tfwheel("index", "check", "--repair", "--index", root, cache=cache.root)
    )
    assert (offered(root, "tensorflow"), offered(root, "keras")) == before
    assert add_release(root, STAGING, release(3))
    assert revisions(root) == {1, 2, 3}


def test_repair_leaves_a_newer_catalog_alone(root, release, check):
    add_release(root, STAGING, release())
    (root / SHELF / "catalog.json").write_text('{"format": 2}')
    with pytest.raises(PublishError, match="newer tfwheel"):
        check(repair=True)


@pytest.mark.parametrize(
    "index",
    [
        "wheels.example.com/simple",
        "me:hunter2@host:/srv",
        "host:3141/a",
        "10.0.0.5/a",
        "https:/a",
        "localhost/a",
    ],
)
def test_an_address_without_a_scheme_is_no_folder(index):
    with pytest.raises(UsageError, match="another machine") as raised:
        open_store(index)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "index", ["out/index", "./wheels.example.com/a", "../a", "~/a", "index.v2", "my.index/a"]
)
def test_a_folder_is_still_a_folder(index, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.index").mkdir()
    assert isinstance(open_store(index), Folder)
