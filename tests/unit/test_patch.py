import difflib
import subprocess

import pytest

from tfwheel import resources
from tfwheel.errors import PatchError
from tfwheel.matrix import Target, load_matrix
from tfwheel.patch import patch_source
from tfwheel.patch.apply import Outcome
from tfwheel.patch.plan import plan_for
from tfwheel.patch.series import load_patch, load_series

OLD = "".join(f"line {n}\n" for n in range(1, 31))
NEW = OLD.replace("line 5\n", "five\n").replace("line 25\n", "twenty-five\n")
DIFF = "".join(difflib.unified_diff(OLD.splitlines(True), NEW.splitlines(True), "a/f.cc", "b/f.cc"))
PATCH = f"Description: Spell numbers\n Why.\n .\n More.\nApplies-To: >=2\n---\n{DIFF}"


@pytest.fixture
def apply(tmp_path, cache):
    def apply(source, patch=None):
        patch = patch or PATCH.encode()
        for folder, name, content in ("source", "f.cc", source.encode()), ("s", "1.patch", patch):
            (tmp_path / folder).mkdir(exist_ok=True)
            (tmp_path / folder / name).write_bytes(content)
        tree = patch_source(tmp_path / "source", load_series(tmp_path / "s", "2.0"), cache)
        assert (tmp_path / "source/f.cc").read_text() == source
        return tree.read()["f.cc"].decode(), [outcome for _, outcome in tree.patches]

    return apply


def test_a_patch_applies(apply):
    assert apply(OLD) == (NEW, [Outcome.APPLIED])


def test_a_patch_that_is_upstream_is_recognised(apply):
    assert apply(NEW) == (NEW, [Outcome.ALREADY_PRESENT])


def test_half_of_a_patch_is_not_already_present(apply):
    with pytest.raises(PatchError):
        apply(OLD.replace("line 5\n", "five\n"))


def test_there_is_no_fuzz_and_the_hunk_is_named(apply):
    with pytest.raises(PatchError, match=r"Patch s/1 .*hunk 2 \(@@ -22,7 \+22,7 @@\) of f\.cc"):
        apply(OLD.replace("line 28\n", "changed context\n"))


def test_a_missing_file_is_named(apply):
    with pytest.raises(PatchError, match=r"Patch s/1 .*other\.cc"):
        apply(OLD, PATCH.replace("f.cc", "other.cc").encode())


def test_a_cache_inside_a_repository(apply, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    assert apply(OLD)[0] == NEW


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_patch_saved_on_windows(apply, encoding):
    assert apply(OLD, PATCH.replace("\n", "\r\n").rstrip().encode(encoding))[0] == NEW


def test_a_patch_for_other_releases_is_left_out(apply):
    assert apply(OLD, PATCH.replace(">=2", "<2").encode()) == (OLD, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DIFF, "no Description"),
        ("Description: Nothing\n", "changes no file"),
        (PATCH.replace(">=2", "two"), "not a version range"),
        (PATCH.replace("b/f.cc", "b/../f.cc"), "outside the tree"),
        (PATCH.replace("line 24\n", "line 24\nstray\n"), "corrupt patch"),
    ],
)
def test_a_malformed_patch(apply, text, message):
    with pytest.raises(PatchError, match=message):
        apply(OLD, text.encode())


@pytest.mark.parametrize("path", sorted(resources.PATCHES.rglob("*.patch")), ids=lambda p: p.stem)
def test_our_patches_say_why_and_for_which_releases(path):
    patch = load_patch(path)
    assert patch.reason
    assert len(patch.applies_to) > 0
    assert "\nForwarded: " in patch.text or "\nApplied-Upstream: " in patch.text


def test_a_module_brings_those_that_it_imports():
    (patch, *_) = load_series(resources.PATCHES / "keras", "2.14.0")
    names = [name.removeprefix("keras/src/layers/rnn/") for name in patch.overlay_files]
    assert names[0] == "cudnn_masking.py"
    assert {"cudnn_trust.py", "masked_batch.py", "cudnn_compaction.py"} <= set(names)


def test_a_port_that_fixes_a_fault_counts_as_a_fix():
    ports = load_series(resources.PATCHES / "ports", "2.22.0")
    assert [port.name[:10] for port in ports if port.is_fix] == ["ports/0005", "ports/0006"]


@pytest.mark.parametrize(
    ("tf", "outcome"), [("2.4", "not available"), ("2.10", "applied"), ("2.11", "not available")]
)
def test_a_port_can_lack_a_fix_on_some_of_its_releases(tf, outcome):
    plan = plan_for(Target.select(load_matrix(resources.MATRIX), tf=tf), resources.PATCHES)
    (fix,) = (patch for patch in plan.fixes if patch.name.endswith("rnn-call-status"))
    assert plan.outcome_of(fix) == outcome
