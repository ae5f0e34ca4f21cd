// With before_2_12.h, lets 2.14's kernel compile against TensorFlow 2.3 and
// 2.4, as C++14.
#ifndef TFWHEEL_OVERLAY_PORTS_BEFORE_2_5_H_
#define TFWHEEL_OVERLAY_PORTS_BEFORE_2_5_H_

// manylinux2010 has only the older of glibc's two memcpy symbols.
__asm__(".symver memcpy, memcpy@GLIBC_2.2.5");

namespace tsl {
using stream_executor::port::StatusOr;
using tensorflow::Status;
}  // namespace tsl

namespace tensorflow {
inline Status OkStatus() { return Status::OK(); }
}  // namespace tensorflow

// In 2.3, Eigen's bfloat16 is not TensorFlow's. No kernel is registered for it.
namespace Eigen {
using TfBfloat16 = tensorflow::bfloat16;
}  // namespace Eigen
using Eigen::TfBfloat16;
#define bfloat16 TfBfloat16

// TensorFlow's 64-bit integer is long long here, and int64_t is long.
#define int64_t ::tensorflow::int64
#define AutotuneSingleton AutoTuneSingleton
#define tensorflow_accelerator_device_info tensorflow_gpu_device_info
#define value() ValueOrDie()

// cuDNN takes the lengths from the descriptor, not from the device.
#define DoRnnForward(stream, rnn, descriptor, data, lengths, ...) \
  DoRnnForward(stream, rnn, descriptor, data, __VA_ARGS__)
#define DoRnnBackward(stream, rnn, descriptor, data, lengths, ...) \
  DoRnnBackward(stream, rnn, descriptor, data, __VA_ARGS__)

#endif  // TFWHEEL_OVERLAY_PORTS_BEFORE_2_5_H_
