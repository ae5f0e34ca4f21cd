"""What becomes of each path in a patch set, before anything is downloaded."""

import shutil

import pytest
from packaging.version import Version

from support.command import no_network, refused, succeeded, tfwheel
from support.releases import DEFAULT, MATRIX, make_release
from support.sets import diff_of, make_set
from tfwheel import resources
from tfwheel.errors import PatchError, UsageError
from tfwheel.matrix import Target
from tfwheel.patch import patch_files, patch_kernel, patches_to_record
from tfwheel.patch.plan import left_out, plan_for
from tfwheel.publish import publish
from tfwheel.publish.gate import Channel

PYTHON, KERNEL = "tensorflow/python/ops/nn_ops.py", "tensorflow/core/kernels/relu_op.cc"
RNN_KERNEL = "tensorflow/core/kernels/cudnn_rnn_ops.cc"


def change(*paths):
    return "".join(diff_of(path, "old\n", "new\n") for path in paths)


@pytest.fixture
def added(tmp_path):
    def plan(text, target=DEFAULT):
        folder = make_set(tmp_path / "acme", {"1.diff": text})
        return plan_for(target.with_sets([folder]), resources.PATCHES).added

    return plan


def files_of(series):
    return [name for patch in series for name in patch.files]


def test_each_path_has_one_fate(added):
    skipped = [KERNEL.replace(".cc", "_test.cc"), "RELEASE.md", "tensorflow/core/kernels/BUILD"]
    plan = added(change(PYTHON, KERNEL, RNN_KERNEL, "keras/layers/core/dense.py", *skipped))
    assert {project: files_of(series) for project, series in plan.edits.items()} == {
        "tensorflow": [PYTHON],
        "keras": ["keras/src/layers/core/dense.py"],
    }
    assert (files_of(plan.kernels), files_of(plan.on_top)) == ([KERNEL], [RNN_KERNEL])
    assert [note.split()[1] for note in plan.notes] == skipped


REFUSED = {
    "tensorflow/core/kernels/relu_op_gpu.cu.cc": "GPU code",
    "tensorflow/core/kernels/mlir_generated/gpu_op_abs.cc": "GPU code",
    "tensorflow/core/kernels/mkl/mkl_relu_op.cc": "oneDNN",
    "tensorflow/core/ops/nn_ops.cc": "defines an op",
    "tensorflow/core/framework/tensor.h": "header that official code also uses",
    "tensorflow/core/common_runtime/executor.cc": "not a kernel",
    "tensorflow/tensorflow.bzl": "neither",
}


@pytest.mark.parametrize(("path", "reason"), REFUSED.items())
def test_anything_else_is_refused_with_the_way_out(added, path, reason):
    with pytest.raises(PatchError, match=rf"(?s){path}: .*{reason}.*FROM=source WITH=.*acme"):
        added(change(PYTHON, path))


def test_the_source_route_takes_any_path(added):
    paths = [PYTHON, KERNEL, "tensorflow/core/kernels/BUILD", *REFUSED]
    plan = added(change(*paths) + diff_of("gone.bzl", "x\n", None), Target.select_source(MATRIX))
    assert (files_of(plan.on_top), plan.edits, plan.kernels) == ([*paths, "gone.bzl"], {}, [])


def test_a_deleted_file_is_refused(added):
    with pytest.raises(PatchError, match="deleted or renamed"):
        added(diff_of(PYTHON, "old\n", None))


@pytest.mark.parametrize(
    ("releases", "is_taken"),
    [("==2.14", True), ("2.14", True), (">=2.3, !=2.14", False), ("==2.14.0", False)],
)
def test_a_version_range(added, releases, is_taken):
    plan = added(f"Applies-To: {releases}\n{change(PYTHON)}")
    assert bool(plan.edits) == is_taken
    assert any("is skipped" in note and "2.14.1" in note for note in plan.notes) != is_taken


def test_a_patch_for_a_package_that_is_not_built(added):
    plan = added(change(PYTHON), Target.select(MATRIX, keras="3.10"))
    assert (plan.edits, "makes no wheel of that" in plan.notes[0]) == ({}, True)


def test_only_what_took_effect_is_recorded_and_each_patch_once(added, cache):
    plan = added(change(PYTHON, KERNEL, "RELEASE.md"))

    def recorded(python, kernel):
        trees = [patch_files({PYTHON: python}, plan.edits["tensorflow"], cache)]
        trees.append(patch_files({KERNEL: kernel}, plan.kernels, cache))
        return [(patch.name, patch.files) for patch, _ in patches_to_record(trees)]

    assert recorded(b"old\n", b"old\n") == [("acme/1", [PYTHON, KERNEL])]
    assert recorded(b"new\n", b"old\n") == [("acme/1", [KERNEL])]
    assert recorded(b"new\n", b"new\n") == []


def test_the_version_names_each_set_and_its_revision(tmp_path):
    first = make_set(tmp_path / "Our Fixes", {"1.diff": ""})
    second = make_set(tmp_path / "x", {"set.toml": 'name = "beta"\nrevision = 3'})
    target = DEFAULT.with_sets([first, second, first])
    version = target.version_of(target.tensorflow)
    assert version == "2.14.1+cu118.cudnn89.ourfixes.1.beta.3.2"
    # So that nobody gets a set's wheel without asking for it.
    assert Version(version) < Version(DEFAULT.version_of(DEFAULT.tensorflow))
    assert target.id != DEFAULT.id


@pytest.mark.parametrize(
    ("folder", "settings", "message"),
    [
        ("keras", "", "cannot be named"),
        ("2024", "", "cannot be named"),
        ("acme", "revision = 0", "revision"),
        ("acme", "revison = 2", "revison"),
        ("acme", "revision =", "set.toml"),
    ],
)
def test_a_set_that_cannot_name_a_wheel(tmp_path, folder, settings, message):
    with pytest.raises(UsageError, match=message):
        DEFAULT.with_sets([make_set(tmp_path / folder, {"set.toml": settings})])


def test_the_command_line(tmp_path):
    one, two = (make_set(tmp_path / name, {"1.diff": change("x.bzl")}) for name in ("a b", "c"))
    options = {"cache": tmp_path / "cache", **no_network()}
    refused(tfwheel("build", "--with", one, **options), "a-b/1 cannot change x.bzl", "FROM=source")
    refused(tfwheel("build", "--with", tmp_path / "none", **options), "is not a folder")
    refused(tfwheel("build", "--with", make_set(tmp_path / "e", {"x": ""}), **options), "no patch")
    for given in (["--with", one, "--with", two], ["--with", f"{one}:{two}"]):
        refused(tfwheel("verify", *given, **options), "+cu118.cudnn89.ab.1.c.1.2-")
    listed = succeeded(tfwheel("matrix", "--json", "--releases=2.14", "--with", two, **options))
    assert "cudnn89.c.1.2-cp311.report.json" in listed
    succeeded(tfwheel("build", "--from=source", "--dry-run", "--with", one, **options))


@pytest.fixture
def own_patches(tmp_path):
    return shutil.copytree(resources.PATCHES, tmp_path / "patches")


@pytest.mark.parametrize("diff", [change(PYTHON), change(KERNEL), diff_of(KERNEL, None, "new\n")])
def test_a_patch_among_ours_that_would_not_reach_the_wheel(own_patches, diff):
    make_set(own_patches, {"tensorflow/0099.diff": f"Description: Mine\n---\n{diff}"})
    with pytest.raises(PatchError, match=r"(?s)tensorflow/0099 .*not compiled.*WITH=FOLDER"):
        plan_for(DEFAULT, own_patches)


def test_a_new_header_among_ours_that_nothing_includes(own_patches, tmp_path, cache):
    shutil.rmtree(own_patches / "tensorflow")
    diff = diff_of("tensorflow/unused.h", None, "new\n")
    make_set(own_patches, {"tensorflow/1.patch": f"Description: Mine\n---\n{diff}"})
    with pytest.raises(PatchError, match="not compiled"):
        patch_kernel(tmp_path / "empty", plan_for(DEFAULT, own_patches), cache)


def test_a_patch_beside_ours_is_not_ignored_without_a_word(own_patches):
    assert list(left_out(DEFAULT, own_patches)) == []
    later = f"Description: Later\nApplies-To: >=2.15\n---\n{change(RNN_KERNEL)}"
    make_set(own_patches, {"acme/0001.patch": change(PYTHON), "tensorflow/0099.patch": later})
    stray, skipped = left_out(DEFAULT, own_patches)
    assert stray.endswith(f"add WITH={own_patches}/acme.")
    assert skipped.startswith("tensorflow/0099 is skipped")
    assert list(left_out(DEFAULT.with_sets([own_patches / "acme"]), own_patches)) == [skipped]


def test_the_landing_page_names_sets_and_untested_patches(tmp_path, root, cache):
    def publish_with(name, target, **report):
        wheels = make_release(tmp_path / name, target=target, **report)
        options = {"index": str(root), "artifacts": tmp_path / "release", "cache": cache}
        publish(wheels, channel=Channel.STAGING, **options)
        return (root / "index.html").read_text()

    assert "Patch sets" not in publish_with("plain", DEFAULT)
    assert "untested" not in (root / "staging/cu118-cudnn89/catalog.json").read_text()
    for revision in (1, 2):
        folder = make_set(tmp_path / "acme", {"set.toml": f"revision = {revision}"})
        page = publish_with(str(revision), DEFAULT.with_sets([folder]), untested=("acme/<1>",))
    assert "no test: <code>acme/&lt;1&gt;</code>" in page
    assert (page.count("<h3"), page.count(", with acme</h3>")) == (2, 1)
    assert "==2.14.1+cu118.cudnn89.acme.2.2" in page
    assert "==2.14.1+cu118.cudnn89.2" in page

    (root / "staging/cu118-cudnn89/catalog.json").unlink()
    tfwheel("index", "check", "--repair", "--index", root, cache=cache.root)
    assert (root / "index.html").read_text() == page
    assert "no test" not in publish_with("tested", DEFAULT.with_sets([folder]))
