// Simulated libcuda: streams, events and launches. There is nothing to wait
// for unless SIMGPU_DELAY_MS is set.
#include <cuda.h>

#include "common/calls.h"
#include "common/device.h"
#include "driver/delayed_copies.h"
#include "driver/modules.h"

struct CUstream_st {};
struct CUevent_st {
  simgpu::Clock::time_point due;
};

namespace simgpu {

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
