import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tfwheel import process
from tfwheel.files import partial_name, sha256_of, write_files


def test_a_failed_entry_leaves_nothing(cache):
    def make(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.entry("things", "key", make)
    assert not list((cache.root / "things").iterdir())


def test_a_killed_runs_leftovers_are_swept_up(cache):
    partial_name(cache.root / "things" / "key").mkdir(parents=True)
    folder = cache.entry("things", "key", lambda folder: None)
    assert list(folder.parent.iterdir()) == [folder]


def test_an_entry_is_made_once_however_many_want_it(cache):
    made = []

    def make(folder):
        made.append(folder)
        time.sleep(0.05)
        (folder / "file").write_text("whole")

    def read(_):
        return (cache.entry("things", "key", make) / "file").read_text()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, range(4))) == ["whole"] * 4
    assert len(made) == 1


def test_a_remembered_digest_follows_the_file(cache, tmp_path):
    path = tmp_path / "file"
    for content in (b"one", b"other"):
        path.write_bytes(content)
        assert cache.sha256(path) == cache.sha256(path) == sha256_of(content)


def test_a_failed_step_stops_the_others():
    outcomes = []

    def slow():
        outcomes.append(process.run(["sleep", "60"]))

    def fail():
        time.sleep(0.2)
        raise ValueError

    with pytest.raises(ValueError):
        process.in_parallel([slow, fail])
    assert not outcomes
    assert process.run(["true"]).ok


@pytest.mark.parametrize("spoiled", [b"", b"wh", b"WHOLE", None])
def test_a_damaged_entry_is_made_again(cache, spoiled, capsys):
    def entry():
        return cache.entry("things", "key", lambda folder: (folder / "file").write_bytes(b"whole"))

    file = entry() / "file"
    file.unlink() if spoiled is None else file.write_bytes(spoiled)
    assert (entry() / "file").read_bytes() == b"whole"
    assert "key/file is damaged" in capsys.readouterr().err
    assert list(file.parent.parent.iterdir()) == [file.parent]


def test_an_entry_from_before_seals_is_kept_only_if_it_is_dear(cache):
    for kind, kept in (("libraries", False), ("programs", True)):
        write_files(cache.root / kind / "key", {"old": b""})
        assert (cache.entry(kind, "key", lambda folder: None) / "old").exists() == kept
