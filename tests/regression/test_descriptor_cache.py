"""Which calls of one kernel share a cached descriptor."""

import numpy as np
import pytest
import tensorflow as tf

import device
from rnn_case import Case, one_kernel


def run_on_one_kernel(*batches):
    kernel = one_kernel()
    for lengths in batches:
        case = Case(lengths)
        case.assert_close(case.forward(kernel))


@pytest.mark.fixes(
    "tensorflow/0001-cache-key-max-seq-length", stock="Failed to call (Then|Do)RnnForward"
)
def test_a_longer_batch_with_a_short_row_after_a_full_one():
    run_on_one_kernel([74, 74], [74, 75])


@pytest.mark.fixes(
    "tensorflow/0002-cache-key-padded-io", stock="Failed to call (Then|Do)RnnForward"
)
def test_a_short_row_after_a_full_batch_of_the_same_shape():
    run_on_one_kernel([5, 5], [5, 4], [5, 5])


@pytest.mark.fixes(
    "tensorflow/0002-cache-key-padded-io", stock="Failed to call (Then|Do)RnnBackward"
)
def test_the_backward_kernel_has_the_same_key():
    def backward(case, seed):
        # Another seed makes another forward kernel, so that only the backward one is shared.
        arguments = case.arguments()
        y, h, c, reserve, host = tf.raw_ops.CudnnRNNV3(**arguments, seed=seed)
        results = {"output": y, "output_h": h, "output_c": c}
        seeds = {f"{name}_backprop": tf.ones_like(value) for name, value in results.items()}
        return tf.raw_ops.CudnnRNNBackpropV3(
            **arguments, **results, **seeds, reserve_space=reserve, host_reserved=host
        )

    backward(Case([5, 5]), seed=1)
    input_gradient = backward(Case([5, 4]), seed=2)[0].numpy()
    assert input_gradient[:4].all()
    assert not input_gradient[4, 1].any()


@pytest.mark.simulated_only
@pytest.mark.fixes("tensorflow/0002-cache-key-padded-io", stock="shared a descriptor")
def test_each_batch_size_has_its_own_descriptor():
    kernel = one_kernel()
    # Sizes 2048 apart fall into the same slot of stock's smallest hash table.
    batches = [Case([1] * size).arguments() for size in (1, 2049, 4097)]
    before = device.descriptors_created()
    for arguments in batches * 2:
        kernel(**arguments)
    created = device.descriptors_created() - before
    assert created >= len(batches), "two batch sizes shared a descriptor"
    assert created == len(batches)


def run_lengths(kernel, lengths, **options):
    """One full row of each length. Returns the outputs."""
    arguments = Case([max(lengths)], **options).arguments()
    x = arguments.pop("input")
    del arguments["sequence_lengths"]
    return [kernel(input=x[:n], sequence_lengths=[n], **arguments)[0].numpy() for n in lengths]


@pytest.mark.simulated_only
@pytest.mark.fixes("tensorflow/0007-bounded-descriptor-cache", stock=r"assert (1200|1) == 256")
def test_the_cache_keeps_the_256_most_recently_used():
    """Stock 2.3 keeps one for all lengths: it is tensorflow/0001 that makes its cache grow."""
    kernel = one_kernel()
    # Length 1 is the oldest entry, but is used again and again.
    run_lengths(kernel, [n for length in range(2, 1201) for n in (1, length)])
    live = device.live_descriptors(256)
    assert live == 256

    def descriptors_made_for(lengths):
        before = device.descriptors_created()
        run_lengths(kernel, lengths)
        return device.descriptors_created() - before

    to_lay_out_params = descriptors_made_for([1])
    assert descriptors_made_for([1, *range(946, 1201)]) == to_lay_out_params
    assert descriptors_made_for([945]) == to_lay_out_params + 1


def test_a_full_cache_does_not_restart_dropout():
    kernel = one_kernel(dropout=0.5, seed=1)
    first, *_, again = run_lengths(kernel, [20, *range(21, 321), 20], layers=2)
    assert not np.allclose(first, again)
