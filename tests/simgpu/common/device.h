// The simulated device, as both the driver and the runtime describe it.
#ifndef SIMGPU_COMMON_DEVICE_H_
#define SIMGPU_COMMON_DEVICE_H_

#include <cstddef>

#include "common/fatal.h"
#include "common/switches.h"

namespace simgpu {

constexpr char kDeviceName[] = "Simulated GPU";
// TensorFlow may ignore a GPU with fewer than 8.
constexpr int kMultiprocessors = 16;
constexpr int kWarpSize = 32;
constexpr int kThreadsPerBlock = 1024;
constexpr int kThreadsPerMultiprocessor = 2048;
constexpr int kRegisters = 65536;
constexpr int kSharedBytesPerBlock = 48 << 10;
constexpr int kSharedBytesPerMultiprocessor = 96 << 10;
constexpr int kL2CacheBytes = 4 << 20;
constexpr int kClockKilohertz = 1000000;
constexpr int kMemoryBusBits = 256;
constexpr int kLeastStreamPriority = 0;
constexpr int kGreatestStreamPriority = -1;

inline int DeviceCount() {
  const long count = IntSwitch("SIMGPU_DEVICE_COUNT", 1);
  if (count > 1) Fatal("SIMGPU_DEVICE_COUNT must be 0 or 1");
  return count;
}

// Every supported wheel carries device code for 7.0.
inline int Capability() { return IntSwitch("SIMGPU_COMPUTE_CAPABILITY", 70); }
inline int ComputeMajor() { return Capability() / 10; }
inline int ComputeMinor() { return Capability() % 10; }

inline size_t DeviceBytes() {
  return static_cast<size_t>(IntSwitch("SIMGPU_MEMORY_MB", 2048)) << 20;
}

inline int DriverVersion() {
  return IntSwitch("SIMGPU_DRIVER_VERSION", SIMGPU_CUDA_VERSION);
}

// Device code cannot run here, and skipping it silently would leave its
// outputs unwritten.
inline void LaunchDeviceKernel(const char* name) {
  if (BoolSwitch("SIMGPU_SKIP_LAUNCHES")) return;
  Fatal("cannot launch the device kernel %.300s", name);
}

}  // namespace simgpu

#endif  // SIMGPU_COMMON_DEVICE_H_
