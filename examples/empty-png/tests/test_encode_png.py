import numpy as np
import pytest
import tensorflow as tf

FIX = "empty-png/0001-refuse-empty-images"


@pytest.mark.fixes(FIX, stock="died of SIGABRT.*'image' Must be non NULL")
@pytest.mark.parametrize("shape", [(0, 8, 3), (8, 0, 3), (2, 0, 8, 3)])
def test_an_empty_image_raises(shape):
    with pytest.raises(tf.errors.InvalidArgumentError, match="no pixels"):
        tf.io.encode_png(tf.zeros(shape, tf.uint8))


@pytest.mark.needs(FIX)
def test_other_images_are_encoded_as_before():
    image = np.arange(8 * 8 * 3, dtype=np.uint8).reshape(8, 8, 3)
    np.testing.assert_array_equal(tf.io.decode_png(tf.io.encode_png(image)), image)
    assert tf.io.encode_png(tf.zeros((0, 8, 8, 3), tf.uint8)).shape == (0,)
