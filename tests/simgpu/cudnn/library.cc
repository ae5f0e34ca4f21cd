// Simulated libcudnn 7, 8 or 9: its version, errors and handle.
#include <cudnn.h>

#include "common/calls.h"
#include "common/device.h"
#include "common/symbols.h"
#include "cudnn/status.h"

struct cudnnContext {};

namespace simgpu {
namespace {

long Version() {
  return IntSwitch("SIMGPU_CUDNN_VERSION", kCudnnMajor == 7   ? 7605
                                           : kCudnnMajor == 8 ? 8906
                                                              : 91002);
}

size_t FreeDeviceBytes() {
  size_t free_bytes, total_bytes;
  DriverFunction<int(size_t*, size_t*)>("cuMemGetInfo_v2")(&free_bytes,
                                                           &total_bytes);
  return free_bytes;
}

}  // namespace

extern "C" {

long simgpu_call_count(const char* function) {
  return CallCounter::Total(function);
}

size_t cudnnGetVersion() {
  SIMGPU_CALL();
  return Version();
}

cudnnStatus_t cudnnGetProperty(libraryPropertyType property, int* value) {
  SIMGPU_CALL();
  const long version = Version();
  const int major_unit = version < 10000 ? 1000 : 10000;  // Wider since 9.
  *value = property == MAJOR_VERSION   ? version / major_unit
           : property == MINOR_VERSION ? version % major_unit / 100
                                       : version % 100;
  return kSuccess;
}

const char* cudnnGetErrorString(cudnnStatus_t status) {
  SIMGPU_CALL();
  if (status == kSuccess) return "CUDNN_STATUS_SUCCESS";
  if (status == kNotInitialized) return "CUDNN_STATUS_NOT_INITIALIZED";
  if (status == kBadParam) return "CUDNN_STATUS_BAD_PARAM";
  if (status == kNotSupported) return "CUDNN_STATUS_NOT_SUPPORTED";
  if (status == kExecutionFailed) return "CUDNN_STATUS_EXECUTION_FAILED";
  if (status == kAllocFailed) {
    return kCudnnMajor >= 9
               ? "CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"
               : "CUDNN_STATUS_ALLOC_FAILED";
  }
  return "CUDNN_UNKNOWN_STATUS";
}

// cuDNN 9 only.
void cudnnGetLastErrorString(char* message, size_t size) {
  SIMGPU_CALL();
  if (size > 0) *message = '\0';
}

// A handle needs device memory outside TensorFlow's pool. Assumed: TensorFlow
// logs the free memory when this call fails. The amount is the simulator's own.
cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  SIMGPU_CALL();
  const size_t handle_bytes = IntSwitch("SIMGPU_CUDNN_HANDLE_MB", 64) << 20;
  SIMGPU_REQUIRE(DeviceCount() > 0, kNotInitialized);
  SIMGPU_REQUIRE(FreeDeviceBytes() >= handle_bytes, kAllocFailed);
  *handle = new cudnnContext;
  return kSuccess;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  SIMGPU_CALL();
  delete handle;
  return kSuccess;
}

SIMGPU_NO_OP(cudnnStatus_t, cudnnSetStream, cudnnHandle_t, cudaStream_t)

// TensorFlow calls these to load cuDNN 8's sub-libraries early,
SIMGPU_NO_OP(cudnnStatus_t, cudnnOpsInferVersionCheck, void)
SIMGPU_NO_OP(cudnnStatus_t, cudnnOpsTrainVersionCheck, void)
SIMGPU_NO_OP(cudnnStatus_t, cudnnCnnInferVersionCheck, void)
SIMGPU_NO_OP(cudnnStatus_t, cudnnCnnTrainVersionCheck, void)
SIMGPU_NO_OP(cudnnStatus_t, cudnnAdvInferVersionCheck, void)
SIMGPU_NO_OP(cudnnStatus_t, cudnnAdvTrainVersionCheck, void)
// and these for cuDNN 9's.
SIMGPU_NO_OP(cudnnStatus_t, cudnnGraphVersionCheck, void)
SIMGPU_NO_OP(cudnnStatus_t, cudnnOpsVersionCheck, void)
SIMGPU_NO_OP(cudnnStatus_t, cudnnCnnVersionCheck, void)
SIMGPU_NO_OP(cudnnStatus_t, cudnnAdvVersionCheck, void)

}  // extern "C"
}  // namespace simgpu
