// Copies from the host that have been queued and have not run yet.
#ifndef SIMGPU_DRIVER_DELAYED_COPIES_H_
#define SIMGPU_DRIVER_DELAYED_COPIES_H_

#include <cstddef>

#include "common/lag.h"

namespace simgpu {

// Has the source read again when the copy is due. Does nothing without a delay.
void DelayCopyFrom(const void* source, size_t bytes);

// Sleeps until `time`, then runs every copy that is due. Whatever tells the
// host that the device has caught up must call this first.
void CatchUpTo(Clock::time_point time);

}  // namespace simgpu

#endif  // SIMGPU_DRIVER_DELAYED_COPIES_H_
