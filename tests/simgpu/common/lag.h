// SIMGPU_DELAY_MS: how long after it is queued a copy or a cuDNN call counts as
// having run. Results are still written at once, because the CPU kernels that
// stand in for the GPU's do not wait.
#ifndef SIMGPU_COMMON_LAG_H_
#define SIMGPU_COMMON_LAG_H_

#include <chrono>

#include "common/switches.h"

namespace simgpu {

using Clock = std::chrono::steady_clock;

inline std::chrono::milliseconds Delay() {
  return std::chrono::milliseconds(IntSwitch("SIMGPU_DELAY_MS", 0));
}

// When work that is queued now will have run.
inline Clock::time_point Due() { return Clock::now() + Delay(); }

}  // namespace simgpu

#endif  // SIMGPU_COMMON_LAG_H_
