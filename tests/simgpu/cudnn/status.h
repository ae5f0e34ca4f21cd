// Status codes, as numbered by the cuDNN version being simulated.
#ifndef SIMGPU_CUDNN_STATUS_H_
#define SIMGPU_CUDNN_STATUS_H_

#include <cudnn.h>

#include <cstdio>

#include "common/switches.h"

static_assert(CUDNN_MAJOR == 8,
              "use the cuDNN 8 headers, whatever the TensorFlow release");

namespace simgpu {

constexpr int kCudnnMajor = SIMGPU_CUDNN_MAJOR;

// cuDNN 9 renumbered the codes.
inline cudnnStatus_t Numbered(cudnnStatus_t before_9, int since_9) {
  return kCudnnMajor >= 9 ? static_cast<cudnnStatus_t>(since_9) : before_9;
}

constexpr cudnnStatus_t kSuccess = CUDNN_STATUS_SUCCESS;
const cudnnStatus_t kNotInitialized =
    Numbered(CUDNN_STATUS_NOT_INITIALIZED, 1001);
const cudnnStatus_t kBadParam = Numbered(CUDNN_STATUS_BAD_PARAM, 2000);
const cudnnStatus_t kNotSupported = Numbered(CUDNN_STATUS_NOT_SUPPORTED, 3000);
const cudnnStatus_t kAllocFailed = Numbered(CUDNN_STATUS_ALLOC_FAILED, 4004);
const cudnnStatus_t kExecutionFailed =
    Numbered(CUDNN_STATUS_EXECUTION_FAILED, 5000);

inline cudnnStatus_t Refuse(cudnnStatus_t status, const char* function,
                            const char* requirement) {
  if (Tracing()) {
    std::fprintf(stderr, "simulated GPU: %s requires %s\n", function,
                 requirement);
  }
  return status;
}

}  // namespace simgpu

// Returns `status` unless `condition` holds. SIMGPU_TRACE=1 shows which failed.
#define SIMGPU_REQUIRE(condition, status)                                  \
  do {                                                                     \
    if (!(condition)) return simgpu::Refuse(status, __func__, #condition); \
  } while (false)

#endif  // SIMGPU_CUDNN_STATUS_H_
