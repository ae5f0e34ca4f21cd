// For TensorFlow 2.3 and 2.4.
#ifndef TFWHEEL_OVERLAY_PORTS_BEFORE_2_5_H_
#define TFWHEEL_OVERLAY_PORTS_BEFORE_2_5_H_

#include "before_2_7.h"

// In 2.3, Eigen's bfloat16 is not TensorFlow's. No kernel is registered for it.
namespace Eigen {
using TfBfloat16 = tensorflow::bfloat16;
}  // namespace Eigen
using Eigen::TfBfloat16;
#define bfloat16 TfBfloat16

// TensorFlow's 64-bit integer is long long here, and the standard one is long.
namespace tensorflow {
using int64_t = int64;
}  // namespace tensorflow

// cuDNN takes the lengths from the descriptor, not from the device.
#define DoRnnForward(stream, rnn, descriptor, data, lengths, ...) \
  DoRnnForward(stream, rnn, descriptor, data, __VA_ARGS__)
#define DoRnnBackward(stream, rnn, descriptor, data, lengths, ...) \
  DoRnnBackward(stream, rnn, descriptor, data, __VA_ARGS__)

#endif  // TFWHEEL_OVERLAY_PORTS_BEFORE_2_5_H_
