"""`tfwheel simulate`, and the README's example under it."""

import re

import pytest

from support.command import refused, succeeded, tfwheel
from tfwheel import resources

EXAMPLE = resources.ROOT / "examples/text_classifier.py"


@pytest.fixture
def simulate(cache, dist):
    def run(*arguments, **options):
        return tfwheel("simulate", "--dist", dist, *arguments, cache=cache.root, **options)

    return run


def calls_in(output):
    pattern = r"cuDNN calls: \d+ \((\d+) forward, (\d+) backward\)"
    return tuple(map(int, re.fullmatch(pattern, output.splitlines()[-1]).groups()))


ROWS = [
    pytest.param("11.8", "slice index 0|Tried to stack|CUDNN_STATUS_BAD_PARAM"),
    pytest.param("12.5", "Failed to call DoRnnBackward", marks=pytest.mark.only_in_test_all),
]


@pytest.mark.parametrize(("cuda", "symptom"), ROWS)
def test_the_example_fails_on_stock_and_trains_on_ours(cuda, symptom, simulate):
    stock = simulate("--cuda", cuda, "--stock", "--", EXAMPLE, traceback_is_fine=True)
    assert stock.returncode == 1
    assert re.search(symptom, stock.stdout), stock.stdout

    output = succeeded(simulate("--cuda", cuda, "--", EXAMPLE))
    losses = [float(loss) for loss in re.findall(r"loss: ([\d.]+)", output)]
    assert losses[-1] < losses[0] / 2
    # Ten epochs of three batches, in two directions.
    assert calls_in(output) == (60, 60)
    assert "on a simulated GPU" in output


@pytest.mark.parametrize(
    ("end", "status"), [("sys.exit(17)", 17), ("os.kill(os.getpid(), 9)", 137)]
)
def test_the_script_gets_its_arguments_and_gives_its_status(end, status, simulate, tmp_path):
    (tmp_path / "helper.py").touch()
    lines = ["import os, sys, helper", "print(sys.argv[1:], os.getcwd(), flush=True)", end]
    (tmp_path / "my job.py").write_text("\n".join(lines))
    result = simulate("--", "my job.py", "--stock", "two words", "--", cwd=tmp_path)
    assert f"['--stock', 'two words', '--'] {tmp_path}" in result.stdout
    assert (result.returncode, calls_in(result.stdout)) == (status, (0, 0))


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("tf.function(tf.square, jit_compile=True)(tf.ones(3))", "not simulated: "),
        (
            "tf.nn.max_pool1d(tf.ones([1, 4, 4]), 2, 2, 'VALID', 'NCW')",
            "not simulated: MaxPool with channels first",
        ),
    ],
)
def test_an_op_that_is_not_simulated_is_named(line, named, simulate, tmp_path):
    (tmp_path / "job.py").write_text(f"import tensorflow as tf\n{line}")
    result = simulate(tmp_path / "job.py", traceback_is_fine=True)
    assert result.returncode != 0
    assert f"The script needs something that is {named}" in result.stdout


def test_a_convolution_in_a_graph_runs(simulate, tmp_path):
    lines = [
        "import tensorflow as tf",
        "layers = tf.keras.layers",
        "model = tf.keras.Sequential([layers.Conv1D(4, 2), layers.MaxPool1D(), layers.GRU(1)])",
        "model.compile('adam', 'mse')",
        "model.fit(tf.ones([2, 8, 4]), tf.ones([2, 1]))",
    ]
    (tmp_path / "job.py").write_text("\n".join(lines))
    assert calls_in(succeeded(simulate(tmp_path / "job.py"))) == (1, 1)


def test_slips_are_refused_before_anything_is_built(tmp_path):
    refused(tfwheel("simulate", "--", "absent.py", cache=tmp_path), "'absent.py' is not a file")
    secret = tfwheel(
        "simulate", "--install", "x @ https://a:pw@127.0.0.1/x", EXAMPLE, cache=tmp_path
    )
    refused(secret, "a package's name")
    assert "pw" not in secret.stdout
    assert not (tmp_path / "downloads").exists()
