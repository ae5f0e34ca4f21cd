// Simulated libcuda: streams, events and launches. There is nothing to wait
// for unless SIMGPU_DELAY_MS is set.
#include <cuda.h>

#include <cstring>

#include "common/calls.h"
#include "common/device.h"
#include "driver/delayed_copies.h"

struct CUstream_st {};
struct CUevent_st {
  simgpu::Clock::time_point due;
};
struct CUmod_st {};
struct CUfunc_st {
  const char* name;
};

namespace simgpu {
namespace {

// Modules load, so that a launch can name its kernel when it aborts.
CUmod_st any_module;

}  // namespace

extern "C" {

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  SIMGPU_CALL();
  *stream = new CUstream_st;
  return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned, int) {
  SIMGPU_CALL();
  *stream = new CUstream_st;
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  SIMGPU_CALL();
  delete stream;
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus* status) {
  SIMGPU_CALL();
  *status = CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream) {
  SIMGPU_CALL();
  CatchUpTo(Due());
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream) {
  SIMGPU_CALL();
  CatchUpTo(Due());
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  SIMGPU_CALL();
  CatchUpTo(Due());
  return CUDA_SUCCESS;
}

SIMGPU_NO_OP(CUresult, cuStreamWaitEvent, CUstream, CUevent, unsigned)

CUresult cuEventCreate(CUevent* event, unsigned) {
  SIMGPU_CALL();
  *event = new CUevent_st;
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  SIMGPU_CALL();
  delete event;
  return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent, CUevent) {
  SIMGPU_CALL();
  *milliseconds = 1;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream) {
  SIMGPU_CALL();
  event->due = Due();
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  SIMGPU_CALL();
  if (Clock::now() < event->due) return CUDA_ERROR_NOT_READY;
  CatchUpTo(event->due);
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
  SIMGPU_CALL();
  CatchUpTo(event->due);
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void*) {
  SIMGPU_CALL();
  *module = &any_module;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadFatBinary(CUmodule* module, const void*) {
  SIMGPU_CALL();
  *module = &any_module;
  return CUDA_SUCCESS;
}

SIMGPU_NO_OP(CUresult, cuModuleUnload, CUmodule)

CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char* name) {
  SIMGPU_CALL();
  *function = new CUfunc_st{strdup(name)};
  return CUDA_SUCCESS;
}

// XLA asks how many registers and how much shared memory its kernels take.
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute, CUfunction) {
  SIMGPU_CALL();
  *value = 0;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned, unsigned, unsigned,
                        unsigned, unsigned, unsigned, unsigned, CUstream,
                        void**, void**) {
  SIMGPU_CALL();
  LaunchDeviceKernel(function->name);
  return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream, CUhostFn function, void* argument) {
  SIMGPU_CALL();
  CatchUpTo(Due());
  function(argument);
  return CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace simgpu
