// The simulated driver's only context.
#ifndef SIMGPU_DRIVER_CONTEXT_H_
#define SIMGPU_DRIVER_CONTEXT_H_

#include <cuda.h>

struct CUctx_st {};

namespace simgpu {

inline CUcontext PrimaryContext() {
  static CUctx_st context;
  return &context;
}

}  // namespace simgpu

#endif  // SIMGPU_DRIVER_CONTEXT_H_
