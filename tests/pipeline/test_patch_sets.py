"""Patch sets on the real source and the real wheel."""

import json
import os
import shutil
from zipfile import ZipFile

import pytest

from support.command import call, refused, succeeded, tfwheel
from support.sets import diff_of, edit_of, make_set
from tfwheel import resources
from tfwheel.build import build
from tfwheel.errors import CompileError
from tfwheel.fetch import fetch
from tfwheel.fetch.environments import our_python
from tfwheel.fetch.kernel_source import fetch_kernel_source
from tfwheel.manifest import read_dist_info, read_fixes, read_manifest
from tfwheel.matrix import Target
from tfwheel.pack import built_wheels
from tfwheel.pack.sbom import SBOM_PATH
from tfwheel.patch.fates import KERNELS
from tfwheel.verify.checks import untested_patches
from tfwheel.verify.sets import run_set_tests
from tfwheel.verify.suite import suite_options
from tfwheel.verify.testbed import set_up

EXAMPLE = resources.ROOT / "examples/empty-png"
NN_OPS, DENSE = "tensorflow/python/ops/nn_ops.py", "keras/src/layers/core/dense.py"
PNG = f"{KERNELS}image/encode_png_op.cc"
# With the priority that custom ops use to win, which would pull L2Loss off the GPU.
NEW_KERNEL = """#include "tensorflow/core/framework/op_kernel.h"
using namespace tensorflow;
struct Seven : OpKernel {
  using OpKernel::OpKernel;
  void Compute(OpKernelContext* context) override { context->set_output(0, Tensor(7.0f)); }
};
REGISTER_KERNEL_BUILDER(
    Name("L2Loss").Device(DEVICE_CPU).TypeConstraint<float>("T").Priority(1), Seven);
"""
A_TYPES_IDENTITY = """#include "tensorflow/core/framework/type_index.h"
TypeIndex OfSeven() { return TypeIndex::Make<Seven>(); }
"""
TESTS = """
import pytest
import tensorflow as tf


@pytest.mark.fixes("acme/1-python", stock="cannot import name 'acme'")
def test_python():
    from tensorflow.python.ops import acme, nn_ops
    assert nn_ops.ACME + acme.VALUE == 3


class Kernels(tf.test.TestCase):
    @pytest.mark.fixes("acme/2-new-kernel", stock="2.0 != 7")
    def test_the_new_kernel(self):
        with tf.device("CPU"):
            self.assertEqual(float(tf.nn.l2_loss([2.0])), 7)

    @pytest.mark.fixes("acme/2-new-kernel", stock="")
    def test_that_passes_on_stock(self):
        self.assertIn("GPU", tf.nn.l2_loss([2.0]).device)
        self.assertEqual(float(tf.nn.l2_loss(tf.constant([2.0], tf.float64))), 2)


@pytest.mark.fixes("acme/misspelt", stock="")
def test_misspelt():
    pass


@pytest.mark.fixes("acme/4-later", stock="")
def test_for_another_release():
    assert False
"""


@pytest.fixture(scope="module")
def source(target, cache):
    return fetch_kernel_source(target, None, cache)


@pytest.fixture(scope="module")
def acme(inputs, tmp_path_factory):
    nn_ops = ZipFile(inputs.official_wheel).read(NN_OPS).decode()
    dense = ZipFile(inputs.keras_wheel).read(DENSE).decode()
    python = diff_of("tensorflow/python/ops/acme.py", None, "VALUE = 2\n")
    python += diff_of(NN_OPS.replace(".py", "_test.py"), "old\n", "new\n")
    files = {
        "0-more.diff": diff_of(NN_OPS, nn_ops, f"{nn_ops}ACME = 1\n"),
        "1-python.patch": python,
        "2-new-kernel.diff": diff_of(f"{KERNELS}acme_op.cc", None, NEW_KERNEL),
        "3-keras.diff": diff_of(DENSE.replace("src/", ""), dense, f"{dense}ACME = 1\n"),
        "4-later.diff": "Applies-To: >=2.15\n" + diff_of("tensorflow/later.py", None, "x\n"),
        "5-upstream.diff": diff_of(NN_OPS, nn_ops.replace("def gelu(", "def gelo("), nn_ops),
        "tests/test_acme.py": TESTS,
    }
    return make_set(tmp_path_factory.mktemp("sets") / "acme", files)


def test_two_sets_from_the_command_to_their_tests(acme, target, inputs, engine, cache, own_dist):
    options = ["--with", EXAMPLE, "--with", acme, "--dist", own_dist]
    output = succeeded(tfwheel("build", *options, cache=cache.root))
    for note in ("nn_ops_test.py is skipped", "acme/4-later is skipped", "5-upstream is left out"):
        assert note in output
    target = target.with_sets([EXAMPLE, acme])
    wheel, keras = wheels = built_wheels(target, own_dist)
    assert "2.14.1+cu118.cudnn89.emptypng.1.acme.1.2-" in wheel.name

    in_effect = ["acme/0-more", "acme/1-python", "acme/2-new-kernel"]
    in_effect += ["empty-png/0001-refuse-empty-images"]
    pedigree = json.loads(read_dist_info(wheel, SBOM_PATH))["metadata"]["component"]["pedigree"]
    for names in (
        [patch.name for patch in read_manifest(wheel).patches],
        [patch["resolves"][0]["id"] for patch in pedigree["patches"]],
        json.loads(succeeded(tfwheel("inspect", "--json", wheel, cache=cache.root)))["patches"],
    ):
        assert [name for name in names if name.startswith(("acme", "empty"))] == in_effect
    assert ZipFile(keras).read(DENSE).endswith(b"ACME = 1\n")

    patches = read_fixes(wheels)
    with set_up(target, wheels, inputs, real_gpu=False, engine=engine, cache=cache) as bed:
        doctor = bed.simulated.run([bed.ours, bed.ours.with_name("tf-rnn-doctor"), "--json"]).output
        runs = [
            run_set_tests(each, python, which, bed.simulated, suite_options(patches))
            for python, which in ((bed.ours, "patched"), (bed.stock, "stock"))
            for each in target.sets
        ]
    assert json.loads(doctor[doctor.index("{") :])["added_patches"] == [*in_effect, "acme/3-keras"]
    assert [(run.collected, run.count("passed")) for run in runs] == [
        (4, 4),
        (4, 3),
        (3, 3),
        (3, 2),
    ]
    misspelt, proves_nothing = (t for run in runs for t in run.tests if t.outcome != "passed")
    assert "has no patch 'acme/misspelt'" in misspelt.detail
    assert "passes on the stock wheel" in proves_nothing.detail
    added = [patch for patch in patches if patch.name.startswith(("acme", "empty"))]
    assert untested_patches(runs, added) == ("acme/0-more", "acme/3-keras")


@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [
        ("cwise_ops.h", "template", "template ", "header that official code also uses"),
        ("concat_lib_cpu.cc", "MemCpyCopier<T>()", "MemCpyCopier<T>{}", "ConcatCPU would change"),
        (
            "bucketize_op.cc",
            "REGISTER_KERNEL(double);\n",
            "",
            'Name("Bucketize").Device(DEVICE_CPU',
        ),
    ],
)
def test_a_refusal_comes_before_any_compile(source, cache, tmp_path, file, old, new, reason):
    path = f"{KERNELS}{file}"
    folder = make_set(tmp_path / "acme", {"1.diff": edit_of(path, source.read(path), old, new)})
    result = tfwheel("build", "--with", folder, "--dist", tmp_path / "dist", cache=cache.root)
    refused(result, f"acme/1 cannot change {path}", reason, f"FROM=source WITH={folder}")
    assert ("Compile " in result.stdout, (tmp_path / "dist").exists()) == (False, False)


def test_code_that_the_wheel_does_not_export(cache, dist, tmp_path):
    text = f'extern "C" int not_exported();\nint x = not_exported();\n{NEW_KERNEL}'
    folder = make_set(tmp_path / "acme", {"1.diff": diff_of(f"{KERNELS}acme_op.cc", None, text)})
    result = tfwheel("build", "--with", folder, "--dist", tmp_path / "dist", cache=cache.root)
    refused(result, "do not export", "not_exported", "FROM=source")


def test_a_checkout_on_the_host_gives_the_same_library(source, target, cache, own_dist, tmp_path):
    def library(*options):
        options = ["--with", EXAMPLE, "--dist", own_dist, *options]
        succeeded(tfwheel("build", *options, cache=cache.root))
        files = read_manifest(built_wheels(target.with_sets([EXAMPLE]), own_dist)[0]).files
        return next(pin.sha256 for pin in files if pin.file.endswith(".so"))

    with cache.scratch("a-checkout") as scratch:
        checkout = shutil.copytree(source.path, scratch / "tf", True, copy_function=os.link)
        # As it is after making the patch. git writes a new file, so the cache's stays whole.
        call("git", "apply", *EXAMPLE.glob("*.patch"), cwd=checkout, env={"GIT_DIR": os.devnull})
        assert "no pixels" in (checkout / PNG).read_text()
        assert library("--source", checkout, "--engine=host") == library()


@pytest.mark.only_in_test_all
@pytest.mark.parametrize("tf", ["2.3", "2.10", "2.22"])  # Each links or registers in its own way.
def test_a_new_kernel_on_another_release(tf, target, engine, cache, own_dist, tmp_path):
    def build_with(text):
        make_set(tmp_path / "acme", {"1.diff": diff_of(f"{KERNELS}acme_op.cc", None, text)})
        return [each.path for each in build(target, dist=own_dist, engine=engine, cache=cache)]

    (tmp_path / "acme").mkdir()
    target = Target.select(target.matrix, tf=tf).with_sets([tmp_path / "acme"])
    python = our_python(target, build_with(NEW_KERNEL), fetch(target, cache), cache)
    assert (
        call(python, "-c", "import tensorflow as tf; print(tf.nn.l2_loss([2.0]).numpy())")
        == "7.0\n"
    )
    if tf == "2.3":
        with pytest.raises(CompileError, match="a resource or a variant"):
            build_with(NEW_KERNEL + A_TYPES_IDENTITY)
