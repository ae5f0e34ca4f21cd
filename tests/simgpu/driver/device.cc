// Simulated libcuda: start-up, the device and its one context.
#include "common/device.h"

#include <cuda.h>
#include <dlfcn.h>

#include <atomic>
#include <cstdio>

#include "common/calls.h"
#include "common/symbols.h"
#include "common/unsimulated.h"
#include "driver/context.h"

static_assert(CUDA_VERSION / 1000 == 11,
              "use the CUDA 11 headers, whatever the TensorFlow release");

namespace simgpu {
namespace {

// CUDA 12 attributes, which the CUDA 11 header lacks.
constexpr int kHandleTypeFabricSupported = 128;
constexpr int kMulticastSupported = 132;

std::atomic<bool> context_retained{false};
thread_local CUcontext current_context = nullptr;

// When TensorFlow calls cuInit, all its kernels are registered and none has
// been built for the GPU yet. Other callers have no kernels to replace.
void InstallCpuKernels() {
  if (!dlopen("libtensorflow_framework.so.2", RTLD_LAZY | RTLD_NOLOAD)) return;
  LoadFunction<void()>("libsimgpu_cpu_kernels.so",
                       "simgpu_install_cpu_kernels")();
}

int DeviceAttribute(int attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return ComputeMajor();
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return ComputeMinor();
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return kMultiprocessors;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
      return kWarpSize;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y:
      return kThreadsPerBlock;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z:
      return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
      return 2147483647;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z:
      return 65535;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
      return kThreadsPerMultiprocessor;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR:
      return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR:
      return kRegisters;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
      return kSharedBytesPerBlock;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      return kSharedBytesPerMultiprocessor;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE:
      return kClockKilohertz;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH:
      return kMemoryBusBits;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE:
      return kL2CacheBytes;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
      return 1;
    case CU_DEVICE_ATTRIBUTE_ECC_ENABLED:
    case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED:
    case kHandleTypeFabricSupported:
    case kMulticastSupported:
      return 0;
  }
  char what[48];
  std::snprintf(what, sizeof what, "device attribute %d", attribute);
  Unsimulated(what);
  return 0;
}

struct ErrorText {
  const char* name;
  const char* description;
};

ErrorText Describe(CUresult error) {
  switch (error) {
    case CUDA_SUCCESS:
      return {"CUDA_SUCCESS", "no error"};
    case CUDA_ERROR_INVALID_VALUE:
      return {"CUDA_ERROR_INVALID_VALUE", "invalid argument"};
    case CUDA_ERROR_OUT_OF_MEMORY:
      return {"CUDA_ERROR_OUT_OF_MEMORY", "out of memory"};
    case CUDA_ERROR_NO_DEVICE:
      return {"CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"};
    case CUDA_ERROR_INVALID_DEVICE:
      return {"CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"};
    default:
      return {"CUDA_ERROR_SIMULATED", "simulated error"};
  }
}

}  // namespace

extern "C" {

long simgpu_call_count(const char* function) {
  return CallCounter::Total(function);
}

CUresult cuInit(unsigned) {
  SIMGPU_CALL();
  if (DeviceCount() == 0) return CUDA_ERROR_NO_DEVICE;
  InstallCpuKernels();
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  SIMGPU_CALL();
  *version = DriverVersion();
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  SIMGPU_CALL();
  *name = Describe(error).name;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** description) {
  SIMGPU_CALL();
  *description = Describe(error).description;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  SIMGPU_CALL();
  *count = DeviceCount();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  SIMGPU_CALL();
  if (ordinal < 0 || ordinal >= DeviceCount()) return CUDA_ERROR_INVALID_DEVICE;
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  SIMGPU_CALL();
  std::snprintf(name, size, "%s", kDeviceName);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice) {
  SIMGPU_CALL();
  std::snprintf(id, size, "0000:ff:00.0");
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  SIMGPU_CALL();
  *bytes = DeviceBytes();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute,
                              CUdevice) {
  SIMGPU_CALL();
  *value = DeviceAttribute(attribute);
  return CUDA_SUCCESS;
}

CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice) {
  SIMGPU_CALL();
  *major = ComputeMajor();
  *minor = ComputeMinor();
  return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int* can_access, CUdevice, CUdevice) {
  SIMGPU_CALL();
  *can_access = 0;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned* flags, int* active) {
  SIMGPU_CALL();
  *flags = 0;
  *active = context_retained;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  SIMGPU_CALL();
  context_retained = true;
  *context = PrimaryContext();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  SIMGPU_CALL();
  *context = current_context;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  SIMGPU_CALL();
  current_context = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  SIMGPU_CALL();
  *device = 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  SIMGPU_CALL();
  *least = kLeastStreamPriority;
  *greatest = kGreatestStreamPriority;
  return CUDA_SUCCESS;
}


// CUDA 11 callers ask for the _v2 names and CUDA 10 callers for the plain ones.
#undef cuDevicePrimaryCtxSetFlags
#undef cuDevicePrimaryCtxRelease
SIMGPU_NO_OP(CUresult, cuDevicePrimaryCtxSetFlags, CUdevice, unsigned)
SIMGPU_NO_OP(CUresult, cuDevicePrimaryCtxSetFlags_v2, CUdevice, unsigned)
SIMGPU_NO_OP(CUresult, cuDevicePrimaryCtxRelease, CUdevice)
SIMGPU_NO_OP(CUresult, cuDevicePrimaryCtxRelease_v2, CUdevice)

}  // extern "C"
}  // namespace simgpu
