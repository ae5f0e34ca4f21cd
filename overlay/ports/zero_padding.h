// Does from the kernel what tensorflow/0009 does in cuda_dnn.cc.
#ifndef TFWHEEL_OVERLAY_PORTS_ZERO_PADDING_H_
#define TFWHEEL_OVERLAY_PORTS_ZERO_PADDING_H_

#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/platform/stream_executor.h"

// A port says so where Stream has another name for it.
#ifndef TFWHEEL_MEM_ZERO
#define TFWHEEL_MEM_ZERO ThenMemZero
#endif

namespace tfwheel {

// Zeroes the steps past each row's length, with one device call for each
// stretch of them that is contiguous in memory.
inline tensorflow::Status ZeroPadding(tensorflow::OpKernelContext* context,
                                      const tensorflow::Tensor& lengths,
                                      bool time_major,
                                      tensorflow::Tensor* output) {
  const int* length_of = lengths.flat<int>().data();
  const size_t inner = output->dim_size(1), count = output->dim_size(0) * inner;
  const auto is_padding = [&](size_t index) {
    const int first = index / inner, second = index % inner;
    return time_major ? first >= length_of[second] : second >= length_of[first];
  };
  const size_t step_bytes = output->TotalBytes() / count;
  char* data = const_cast<char*>(output->tensor_data().data());
  stream_executor::Stream* stream = context->op_device_context()->stream();

  for (size_t end = 0; end < count; ++end) {
    const size_t start = end;
    while (end < count && is_padding(end)) ++end;
    if (end == start) continue;
    stream_executor::DeviceMemoryBase stretch(data + start * step_bytes,
                                              (end - start) * step_bytes);
    if (!stream->TFWHEEL_MEM_ZERO(&stretch, stretch.size()).ok()) {
      return tensorflow::errors::Internal("Failed to zero the RNN's padding.");
    }
  }
  return tensorflow::Status();
}

}  // namespace tfwheel

#endif  // TFWHEEL_OVERLAY_PORTS_ZERO_PADDING_H_
