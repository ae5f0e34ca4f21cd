// Simulated libcuda: copies and memsets. All write before they return.
#include <cuda.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "common/calls.h"
#include "driver/delayed_copies.h"

namespace simgpu {
namespace {

std::atomic<long> device_operations{0};

// Either side is a pointer or a CUdeviceptr.
template <typename To, typename From>
CUresult Copy(To to, From from, size_t bytes) {
  ++device_operations;
  std::memmove(reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from),
               bytes);
  return CUDA_SUCCESS;
}

template <typename Element>
CUresult Fill(CUdeviceptr to, Element value, size_t count) {
  ++device_operations;
  std::fill_n(reinterpret_cast<Element*>(to), count, value);
  return CUDA_SUCCESS;
}

}  // namespace

extern "C" {

long simgpu_device_operations() { return device_operations; }

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                       CUstream) {
  SIMGPU_CALL();
  return Copy(to, from, bytes);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  SIMGPU_CALL();
  return Copy(to, from, bytes);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes,
                           CUstream) {
  SIMGPU_CALL();
  DelayCopyFrom(from, bytes);
  return Copy(to, from, bytes);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  SIMGPU_CALL();
  return Copy(to, from, bytes);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream) {
  SIMGPU_CALL();
  return Copy(to, from, bytes);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  SIMGPU_CALL();
  return Copy(to, from, bytes);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                           CUstream) {
  SIMGPU_CALL();
  return Copy(to, from, bytes);
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext,
                      size_t bytes) {
  SIMGPU_CALL();
  return Copy(to, from, bytes);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext, CUdeviceptr from,
                           CUcontext, size_t bytes, CUstream) {
  SIMGPU_CALL();
  return Copy(to, from, bytes);
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
  SIMGPU_CALL();
  return Fill(to, value, count);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count,
                         CUstream) {
  SIMGPU_CALL();
  return Fill(to, value, count);
}

CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
  SIMGPU_CALL();
  return Fill(to, value, count);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count,
                          CUstream) {
  SIMGPU_CALL();
  return Fill(to, value, count);
}

}  // extern "C"
}  // namespace simgpu
