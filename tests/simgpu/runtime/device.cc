// Simulated libcudart, CUDA 10 to 12: the device, its errors and its memory.
#include "common/device.h"

#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstring>

#include "common/calls.h"
#include "common/symbols.h"

namespace simgpu {
namespace {

constexpr int kCudaMajor = SIMGPU_CUDA_VERSION / 1000;

// The size of the caller's cudaDeviceProp, which grows with each major version.
constexpr size_t kPropertiesBytes = kCudaMajor <= 10   ? 712
                                    : kCudaMajor == 11 ? sizeof(cudaDeviceProp)
                                                       : 1032;

cudaError_t DescribeDevice(cudaDeviceProp* properties) {
  std::memset(properties, 0, kPropertiesBytes);
  std::strcpy(properties->name, kDeviceName);
  properties->major = ComputeMajor();
  properties->minor = ComputeMinor();
  properties->multiProcessorCount = kMultiprocessors;
  properties->warpSize = kWarpSize;
  properties->totalGlobalMem = DeviceBytes();
  properties->maxThreadsPerBlock = kThreadsPerBlock;
  properties->regsPerMultiprocessor = kRegisters;
  properties->sharedMemPerBlock = kSharedBytesPerBlock;
  properties->sharedMemPerMultiprocessor = kSharedBytesPerMultiprocessor;
  properties->l2CacheSize = kL2CacheBytes;
  properties->clockRate = kClockKilohertz;
  properties->memoryClockRate = kClockKilohertz;
  properties->memoryBusWidth = kMemoryBusBits;
  // CUDA 11 inserted a field where CUDA 10 has maxThreadsPerMultiProcessor.
  int& threads = kCudaMajor <= 10 ? properties->persistingL2CacheMaxSize
                                  : properties->maxThreadsPerMultiProcessor;
  threads = kThreadsPerMultiprocessor;
  return cudaSuccess;
}

}  // namespace

extern "C" {

long simgpu_call_count(const char* function) {
  return CallCounter::Total(function);
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  SIMGPU_CALL();
  *version = SIMGPU_CUDA_VERSION;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
  SIMGPU_CALL();
  *version = DriverVersion();
  return cudaSuccess;
}

SIMGPU_NO_OP(cudaError_t, cudaPeekAtLastError, void)
SIMGPU_NO_OP(cudaError_t, cudaGetLastError, void)

const char* cudaGetErrorName(cudaError_t) {
  SIMGPU_CALL();
  return "cudaErrorSimulated";
}

const char* cudaGetErrorString(cudaError_t) {
  SIMGPU_CALL();
  return "simulated error";
}

cudaError_t cudaGetDeviceCount(int* count) {
  SIMGPU_CALL();
  *count = DeviceCount();
  return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDevice(int* device) {
  SIMGPU_CALL();
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  SIMGPU_CALL();
  return device >= 0 && device < DeviceCount() ? cudaSuccess
                                               : cudaErrorInvalidDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  SIMGPU_CALL();
  return DescribeDevice(properties);
}

// CUDA 12's name for the same call.
cudaError_t cudaGetDeviceProperties_v2(cudaDeviceProp* properties, int) {
  SIMGPU_CALL();
  return DescribeDevice(properties);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute,
                                   int device) {
  SIMGPU_CALL();
  // The driver numbers its attributes the same way.
  static auto* const get =
      DriverFunction<cudaError_t(int*, int, int)>("cuDeviceGetAttribute");
  return get(value, attribute, device);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  SIMGPU_CALL();
  *least = kLeastStreamPriority;
  *greatest = kGreatestStreamPriority;
  return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t,
                                     cudaStreamCaptureStatus* status,
                                     unsigned long long*) {
  SIMGPU_CALL();
  *status = cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

// CUDA 12's name for it. The other results are set only during a capture.
cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t,
                                        cudaStreamCaptureStatus* status,
                                        unsigned long long*, cudaGraph_t*,
                                        const cudaGraphNode_t**, size_t*) {
  SIMGPU_CALL();
  *status = cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

// TensorFlow calls cudaFree(nullptr) only to start the runtime.
cudaError_t cudaFree(void* pointer) {
  SIMGPU_CALL();
  if (pointer != nullptr) Fatal("cudaFree of real memory is not simulated");
  return cudaSuccess;
}

// These two go through the driver, which counts all device operations.

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes,
                            cudaMemcpyKind, cudaStream_t stream) {
  SIMGPU_CALL();
  static auto* const copy =
      DriverFunction<cudaError_t(void*, const void*, size_t, cudaStream_t)>(
          "cuMemcpyAsync");
  return copy(to, from, bytes, stream);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes,
                            cudaStream_t stream) {
  SIMGPU_CALL();
  static auto* const fill =
      DriverFunction<cudaError_t(void*, uint8_t, size_t, cudaStream_t)>(
          "cuMemsetD8Async");
  return fill(to, value, bytes, stream);
}

}  // extern "C"
}  // namespace simgpu
