// Simulated libcudart: what nvcc's generated code calls to launch a kernel.
#include <cuda_runtime_api.h>
#include <cxxabi.h>

#include <cstdlib>
#include <mutex>
#include <unordered_map>

#include "common/calls.h"
#include "common/device.h"

namespace simgpu {
namespace {

// Kept only so that a launch can name its kernel when it aborts.
std::mutex mutex;
auto& kernel_names = *new std::unordered_map<const void*, const char*>;

const char* KernelName(const void* host_stub) {
  std::lock_guard lock(mutex);
  const auto found = kernel_names.find(host_stub);
  return found == kernel_names.end() ? "(unregistered)" : found->second;
}

}  // namespace

extern "C" {

// Registration runs thousands of times on import; it is not counted or traced.
void** __cudaRegisterFatBinary(void*) {
  static void* handle;
  return &handle;
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterVar(void**, char*, char*, const char*, int, size_t, int,
                       int) {}
void __cudaRegisterFunction(void**, const char* host_stub, char*,
                            const char* name, int, uint3*, uint3*, dim3*, dim3*,
                            int*) {
  std::lock_guard lock(mutex);
  kernel_names[host_stub] = name;
}

// Must return 0, or <<<...>>> skips the launch without a word.
SIMGPU_NO_OP(unsigned, __cudaPushCallConfiguration, dim3, dim3, size_t, void*)
SIMGPU_NO_OP(cudaError_t, __cudaPopCallConfiguration, dim3*, dim3*, size_t*,
             void*)

cudaError_t cudaLaunchKernel(const void* host_stub, dim3, dim3, void**, size_t,
                             cudaStream_t) {
  SIMGPU_CALL();
  const char* name = KernelName(host_stub);
  char* readable = abi::__cxa_demangle(name, nullptr, nullptr, nullptr);
  LaunchDeviceKernel(readable ? readable : name);
  std::free(readable);
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t,
                                  cudaStreamCaptureStatus* status) {
  SIMGPU_CALL();
  *status = cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

// TensorFlow sizes some launches with this first.
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks,
                                                                   const void*,
                                                                   int, size_t,
                                                                   unsigned) {
  SIMGPU_CALL();
  *blocks = kThreadsPerMultiprocessor / kThreadsPerBlock;
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  SIMGPU_CALL();
  // The struct's size varies by CUDA version; these fields are in all of them.
  attributes->sharedSizeBytes = 0;
  attributes->maxThreadsPerBlock = kThreadsPerBlock;
  attributes->ptxVersion = Capability();
  return cudaSuccess;
}

}  // extern "C"
}  // namespace simgpu
