"""The recompiled cuda_dnn.cc serves every cuDNN op, not only RNNs."""

import os

import numpy as np
import pytest
import tensorflow as tf

import device
import release

LABELS = [[1, 2, 1], [3, 3, 2]]


def batch_norm(x, scale, offset):
    return tf.compat.v1.nn.fused_batch_norm(x, scale, offset, is_training=True)[0]


def ctc(logits):
    labels = tf.sparse.from_dense(tf.constant(LABELS))
    return tf.nn.ctc_loss(labels, logits, None, tf.constant([8, 8]), blank_index=0)


OPS = {
    "convolution": (lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"), [(2, 8, 8, 4), (3, 3, 4, 8)]),
    "max pooling": (lambda x: tf.nn.max_pool3d(x, 2, 2, "VALID"), [(2, 4, 4, 4, 3)]),
    "average pooling": (lambda x: tf.nn.avg_pool2d(x, 2, 2, "VALID"), [(2, 8, 8, 4)]),
    "batch norm": (batch_norm, [(4, 6, 6, 4), (4,), (4,)]),
    "ctc": (ctc, [(8, 2, 5)]),
}


@pytest.mark.gpu_only
@pytest.mark.parametrize("name", OPS)
def test_values_and_gradients_match_the_cpu(name):
    os.environ["TF_CUDNN_CTC_LOSS"] = "1"
    op, shapes = OPS[name]

    def run_on(device_name):
        random = np.random.RandomState(0)
        with tf.device(device_name), tf.GradientTape() as tape:
            inputs = [tf.constant(random.randn(*shape), tf.float32) for shape in shapes]
            tape.watch(inputs)
            output = op(*inputs)
            loss = tf.reduce_sum(output * random.randn(*output.shape))
            assert device_name in output.device
            return [output, *tape.gradient(loss, inputs)]

    for on_gpu, on_cpu in zip(run_on("GPU:0"), run_on("CPU:0")):
        np.testing.assert_allclose(on_gpu, on_cpu, rtol=1e-3, atol=1e-3, equal_nan=False)


@pytest.mark.simulated_only
@pytest.mark.only_if(release.RECOMPILES_CUDA_DNN)
def test_a_refused_convolution_plan_is_an_exception_not_a_crash():
    os.environ.update(SIMGPU_GPU_KERNELS="Conv2D", SIMGPU_SKIP_LAUNCHES="1")
    os.environ["SIMGPU_KEEP_GOING"] = "1"  # The autotuner starts cuBLAS.
    with pytest.raises(tf.errors.NotFoundError, match="No algorithm worked"):
        tf.nn.conv2d(tf.ones([1, 8, 8, 4]), tf.ones([3, 3, 4, 4]), 1, "SAME")
    assert device.cudnn_calls("cudnnBackendFinalize") > 0
