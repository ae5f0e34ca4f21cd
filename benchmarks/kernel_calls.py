"""For kernel_sample.py, beside stock TensorFlow: loads each library, and compares with stock."""

import ctypes
import json
import multiprocessing
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import kernels

Observed = tuple[Counter[tuple[str, str]], list[Any], bool]
X = np.random.default_rng(0).normal(size=(3, 8, 8, 3)).astype(np.float32)
SPARSE: dict[str, Any] = {"indices": [[1, 2], [0, 1], [1, 0]], "values": X[0, 0, 0]}


def sparse() -> Any:
    return tf.SparseTensor(**SPARSE, dense_shape=[2, 3])


def with_a_variable() -> list[Any]:
    variable = tf.Variable(X)
    variable.assign_add(X)
    variable.scatter_add(tf.IndexedSlices(X[:1], [2]))
    return [variable.sparse_read([2, 0]), variable.read_value()]


CALLS: dict[str, Callable[[], list[Any]]] = {
    "argmax_op.cc": lambda: [tf.argmax(X, 1), tf.argmin(X.astype(np.float64), 3, tf.int32)],
    "bucketize_op.cc": lambda: [tf.raw_ops.Bucketize(input=X, boundaries=[-1, 0, 0.5])],
    "ctc_decoder_ops.cc": lambda: [
        decode(X[0], [8] * 8)[0][0].values
        for decode in (tf.nn.ctc_greedy_decoder, tf.nn.ctc_beam_search_decoder)
    ],
    "cwise_op_select.cc": lambda: [tf.where(X > 0, X, 0.5), tf.compat.v1.where(X > 0, X, -X)],
    "data/experimental/ignore_errors_dataset_op.cc": lambda: list(
        tf.data.Dataset.from_tensor_slices(["1", "x", "3"])
        .map(tf.strings.to_number)
        .ignore_errors()
    ),
    "diag_op.cc": lambda: [
        tf.linalg.tensor_diag(X[0, 0]),
        tf.linalg.tensor_diag_part(X[0, ..., 0]),
    ],
    "image/adjust_contrast_op.cc": lambda: [tf.image.adjust_contrast(X, 1.7)],
    "image/encode_png_op.cc": lambda: [tf.io.encode_png((X > 0).astype(np.uint8))],
    "image/extract_image_patches_op.cc": lambda: [
        tf.image.extract_patches(X, [1, 3, 3, 1], [1, 2, 2, 1], [1, 1, 1, 1], "SAME")
    ],
    "quantize_op.cc": lambda: list(tf.quantization.quantize(X, -2, 2, tf.quint8)),
    "resource_variable_ops.cc": with_a_variable,
    "sparse_reorder_op.cc": lambda: [tf.sparse.reorder(sparse()).values],
    "sparse_softmax_op.cc": lambda: [tf.sparse.softmax(tf.sparse.reorder(sparse())).values],
    "sparse_tensor_dense_add_op.cc": lambda: [tf.sparse.add(sparse(), X[0, 0, :2])],
    "strided_slice_op.cc": lambda: [tf.constant(X)[::-1, 1:7:2, ..., 0], tf.constant(X)[1]],
    "unique_op.cc": lambda: [*tf.unique_with_counts([3, 1, 3, 2]), *tf.unique(["b", "a", "b"])],
}


def observe(name: str, library: str | None) -> Observed:
    """The registry, the results of the calls, and whether a marked kernel ran."""
    if library:
        tf.load_library(library)
    registry = Counter(
        (kernel.op, str(kernel))
        for kernel in kernels.get_all_registered_kernels().kernel
        if not (kernel.op.startswith("CudnnRNN") or kernel.label.startswith("tfwheel:"))
    )
    results = [np.asarray(tensor).tolist() for tensor in CALLS.get(name, list)()]
    return registry, results, bool(ctypes.CDLL(None).getenv(b"SAMPLED_KERNEL_RAN"))


def in_a_fork(name: str, library: str | None) -> Observed:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(observe, name, library).result()


def faults_of(name: str, library: str) -> dict[str, str]:
    stock_registry, expected, _ = in_a_fork(name, None)
    try:
        registry, results, ran = in_a_fork(name, library)
    except (BrokenProcessPool, tf.errors.OpError) as error:
        return {"registry": f"It failed: {error}"}
    odd = [*(registry - stock_registry), *(stock_registry - registry)]
    # The official build leaves some files out, so their kernels have none to replace.
    served = {op for op, _ in stock_registry}
    wrong = [text for op, text in odd if op in served]
    faults = {"registry": f"{len(wrong)} kernels differ, such as {wrong[0]!r}" if wrong else ""}
    if unserved := sorted({op for op, _ in odd} - served):
        faults["note"] = f"Stock has no kernel at all for {', '.join(unserved)}."
    if name in CALLS:
        faults["calls"] = "Ours did not run." * (not ran) + "Results differ." * (
            results != expected
        )
    return faults


if __name__ == "__main__":
    found = {name: faults_of(name, library) for name, library in json.load(sys.stdin).items()}
    Path(sys.argv[1]).write_text(json.dumps(found))
