// On a ported release cuda_dnn.cc is the official one, which only logs its errors.
// This finds them out from the outside.
#ifndef TFWHEEL_OVERLAY_PORTS_CUDNN_ERRORS_H_
#define TFWHEEL_OVERLAY_PORTS_CUDNN_ERRORS_H_

#include <dlfcn.h>

#include <string>

#include "tensorflow/core/platform/strcat.h"
#include "tensorflow/core/platform/stream_executor.h"

namespace tfwheel {

// Repeats the steps of CudnnSupport::Init(), with the caller's CUDA context.
inline std::string WhyCudnnDidNotStart(
    stream_executor::StreamExecutor* executor) {
  using tensorflow::strings::StrCat;
  const std::string name = StrCat("libcudnn.so.", TFWHEEL_CUDNN_MAJOR);
  void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD);
  const auto find = [&](auto** function, const char* symbol) {
    *reinterpret_cast<void**>(function) = dlsym(library, symbol);
    return *function != nullptr;
  };
  int (*property)(int, int*);
  int (*create)(void**);
  int (*destroy)(void*);
  const char* (*describe)(int);
  if (library == nullptr || !find(&property, "cudnnGetProperty") ||
      !find(&create, "cudnnCreate") || !find(&destroy, "cudnnDestroy") ||
      !find(&describe, "cudnnGetErrorString")) {
    return StrCat(name, " is not loaded. Run tf-rnn-doctor.");
  }

  int version[3] = {};
  for (int part = 0; part < 3; ++part) property(part, &version[part]);
  if (version[0] != TFWHEEL_CUDNN_MAJOR || version[1] < TFWHEEL_CUDNN_MINOR) {
    return StrCat("cuDNN ", version[0], ".", version[1], ".", version[2],
                  " is loaded, but TensorFlow needs ", TFWHEEL_CUDNN_MAJOR, ".",
                  TFWHEEL_CUDNN_MINOR,
                  " or a later one with the same major version.");
  }

  void* handle = nullptr;
  const int status = create(&handle);
  if (status == 0) {
    destroy(handle);
    return "cuDNN starts now, so GPU memory may have been short. Try again.";
  }
  tensorflow::int64 free = 0, total = 0;
  executor->DeviceMemoryUsage(&free, &total);
  return StrCat("cuDNN could not create a handle: ", describe(status),
                ". GPU memory: ", free >> 20, " MiB free of ", total >> 20,
                " MiB. If little is free, stop other processes on this GPU and "
                "turn on memory growth: set TF_FORCE_GPU_ALLOW_GROWTH=true.");
}

// The last error that this thread logged, where the release has log sinks.
inline std::string& LoggedError() {
  static thread_local std::string error;
  return error;
}

}  // namespace tfwheel

namespace stream_executor {
namespace gpu {
inline std::string LastCudnnError() {
  std::string error;
  error.swap(tfwheel::LoggedError());
  return error.empty() ? "see cuDNN's status in the log." : error;
}
}  // namespace gpu
}  // namespace stream_executor

#endif  // TFWHEEL_OVERLAY_PORTS_CUDNN_ERRORS_H_
