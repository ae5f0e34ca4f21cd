import re

import pytest

from support.command import refused, succeeded, tfwheel
from tfwheel import resources
from tfwheel.files import digests_in, write_files
from tfwheel.patch.own_tree import carry_out, rehearse
from tfwheel.patch.series import load_patch

VERSION = "#define TF_MAJOR_VERSION {}\n#define TF_MINOR_VERSION {}\n#define TF_PATCH_VERSION {}\n"
MAX_SEQ_LENGTH = load_patch(resources.PATCHES / "tensorflow/0001-cache-key-max-seq-length.patch")
WINDOWS = load_patch(resources.PATCHES / "windows/0001-register-cudnn-rnn-ops.patch")


def tree_of(folder, release, files, line_end="\n"):
    files = {"tensorflow/core/public/version.h": VERSION.format(*release.split(".")), **files}
    write_files(
        folder, {name: text.replace("\n", line_end).encode() for name, text in files.items()}
    )
    return folder


def before(patch):
    """A file of the lines that `patch` expects."""
    lines = re.findall(r"^[ -](?!--)(.*\n)", patch.text.partition("\n+++ ")[2], re.MULTILINE)
    return {patch.files[0]: "".join(["start\n", *lines, "end\n"])}


@pytest.fixture
def two_patches(tmp_path):
    def diff(name, old, new):
        return f"--- a/{name}\n+++ b/{name}\n@@ -1,3 +1,3 @@\n top\n-{old}\n+{new}\n end\n"

    first, second = diff("a", 0, 1) + diff("b", 0, 1), diff("a", 1, 2)
    texts = {"tensorflow/1": first, "tensorflow/2": second}
    files = {f"{name}.patch": f"Description: x\n{text}".encode() for name, text in texts.items()}
    write_files(tmp_path / "patches", files | {"windows/1.patch": WINDOWS.text.encode()})
    return tmp_path / "patches"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("release", "patch"),
    [("1.15.2", MAX_SEQ_LENGTH), ("2.3.4", MAX_SEQ_LENGTH), ("1.3.0", WINDOWS)],
)
def test_the_release_chooses_the_series(release, patch, line_end, tmp_path, cache):
    tree = tree_of(tmp_path / "my tree", release, before(patch), line_end)
    original = digests_in(tree)
    output = succeeded(tfwheel("patches", "check", tree, cache=cache.root))
    assert output == f"TensorFlow {release}\n  {patch.name}: applies\n"
    assert digests_in(tree) == original
    carry_out(rehearse(tree, resources.PATCHES))
    text = (tree / patch.files[0]).read_bytes().decode()
    assert re.findall(r"^\+ (.*)", patch.text, re.MULTILINE)[-1] + line_end in text
    assert text.count("\n") == text.count(line_end)
    again = rehearse(tree, resources.PATCHES)
    assert ([verdict.state for verdict in again.verdicts], again.changes) == (
        ["already present"],
        {},
    )


def test_a_conflict_changes_nothing(two_patches, tmp_path, cache):
    tree = tree_of(tmp_path / "tree", "2.14.1", {"a": "top\n0\nend\n", "b": "top\nmine\nend\n"})
    original = digests_in(tree)
    result = tfwheel("patches", "apply", tree, "--patches", two_patches, cache=cache.root)
    refused(result, "tensorflow/1: conflicts", "hunk 1", " of b ", "Nothing was changed")
    assert digests_in(tree) == original


def test_a_run_that_was_cut_between_two_files_is_finished(two_patches, tmp_path):
    tree = tree_of(tmp_path / "tree", "2.14.1", {"a": "top\n2\nend\n", "b": "top\n0\nend\n"})
    carry_out(rehearse(tree, two_patches))
    assert [(tree / name).read_text().split()[1] for name in "ab"] == ["2", "1"]


def test_a_folder_that_is_no_tensorflow_and_a_release_with_no_patch(tmp_path, cache):
    refused(tfwheel("patches", "check", tmp_path, cache=cache.root), "not a TensorFlow source tree")
    tree_of(tmp_path, "1.4.0", {})
    refused(tfwheel("patches", "check", tmp_path, cache=cache.root), "No patch is meant for")
