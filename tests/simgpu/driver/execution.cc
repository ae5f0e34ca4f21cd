// Simulated libcuda: streams, events and launches. Every stream is
// synchronous, so there is never anything to wait for.
#include <cuda.h>

#include <cstring>

#include "common/calls.h"
#include "common/device.h"

struct CUstream_st {};
struct CUevent_st {};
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

SIMGPU_NO_OP(CUresult, cuStreamQuery, CUstream)
SIMGPU_NO_OP(CUresult, cuStreamSynchronize, CUstream)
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

SIMGPU_NO_OP(CUresult, cuEventRecord, CUevent, CUstream)
SIMGPU_NO_OP(CUresult, cuEventQuery, CUevent)
SIMGPU_NO_OP(CUresult, cuEventSynchronize, CUevent)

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

CUresult cuLaunchKernel(CUfunction function, unsigned, unsigned, unsigned,
                        unsigned, unsigned, unsigned, unsigned, CUstream,
                        void**, void**) {
  SIMGPU_CALL();
  LaunchDeviceKernel(function->name);
  return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream, CUhostFn function, void* argument) {
  SIMGPU_CALL();
  function(argument);
  return CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace simgpu
