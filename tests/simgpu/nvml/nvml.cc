// Simulated libnvidia-ml. Without it TensorFlow 2.22 silently finds no GPU.
// nvml.h is not among the wheel's headers, so the few types are declared here.
#include <cstdio>

#include "common/calls.h"

namespace simgpu {

enum NvmlResult { kSuccess = 0, kNotSupported = 3 };

// nvmlFieldValue_t.
struct FieldValue {
  unsigned field_id;
  unsigned scope_id;
  long long timestamp;
  long long latency_microseconds;
  int value_type;
  NvmlResult result;
  unsigned long long value;
};

constexpr int kUnsignedIntValue = 1;

extern "C" {

SIMGPU_NO_OP(NvmlResult, nvmlInit_v2, void)
SIMGPU_NO_OP(NvmlResult, nvmlShutdown, void)

const char* nvmlErrorString(NvmlResult) {
  SIMGPU_CALL();
  return "Not Supported";
}

NvmlResult nvmlSystemGetDriverVersion(char* version, unsigned size) {
  SIMGPU_CALL();
  std::snprintf(version, size, "570.0.0");
  return kSuccess;
}

NvmlResult nvmlDeviceGetHandleByPciBusId_v2(const char*, void** device) {
  SIMGPU_CALL();
  static int only_device;
  *device = &only_device;
  return kSuccess;
}

NvmlResult nvmlDeviceGetCurrPcieLinkGeneration(void*, unsigned* generation) {
  SIMGPU_CALL();
  *generation = 3;
  return kSuccess;
}

NvmlResult nvmlDeviceGetCurrPcieLinkWidth(void*, unsigned* lanes) {
  SIMGPU_CALL();
  *lanes = 16;
  return kSuccess;
}

// TensorFlow asks only for the number of NVLinks.
NvmlResult nvmlDeviceGetFieldValues(void*, int count, FieldValue* fields) {
  SIMGPU_CALL();
  for (int i = 0; i < count; ++i) {
    fields[i].value_type = kUnsignedIntValue;
    fields[i].result = kSuccess;
    fields[i].value = 0;
  }
  return kSuccess;
}

NvmlResult nvmlDeviceGetNvLinkState(void*, unsigned, int*) {
  SIMGPU_CALL();
  return kNotSupported;
}

NvmlResult nvmlDeviceGetMigMode(void*, unsigned*, unsigned*) {
  SIMGPU_CALL();
  return kNotSupported;
}

NvmlResult nvmlDeviceGetGpuFabricInfoV(void*, void*) {
  SIMGPU_CALL();
  return kNotSupported;
}

}  // extern "C"
}  // namespace simgpu
