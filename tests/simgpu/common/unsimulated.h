// What happens when TensorFlow asks for something that is not simulated.
// Generated files with thousands of names include this: C headers only.
#ifndef SIMGPU_COMMON_UNSIMULATED_H_
#define SIMGPU_COMMON_UNSIMULATED_H_

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "common/fatal.h"
#include "common/switches.h"

namespace simgpu {

// Aborts, because TensorFlow swallows many errors and a test would then pass
// on a fallback path. SIMGPU_KEEP_GOING=1 lists all that a new release needs.
__attribute__((noinline)) inline intptr_t Unsimulated(const char* what) {
  if (!BoolSwitch("SIMGPU_KEEP_GOING")) Fatal("%s is not simulated", what);
  fprintf(stderr, "simulated GPU: %s is not simulated\n", what);
  // The caller's next step is to ask for the error's text, and print it.
  if (strstr(what, "String"))
    return reinterpret_cast<intptr_t>("not simulated");
  return 801;  // CUDA_ERROR_NOT_SUPPORTED and cudaErrorNotSupported.
}

}  // namespace simgpu

// Weak, so that a simulated function of the same name replaces it.
#define SIMGPU_UNSIMULATED(name)                     \
  extern "C" __attribute__((weak)) intptr_t name() { \
    return simgpu::Unsimulated(#name);               \
  }

// All that a library does when nothing else in it is simulated.
#define SIMGPU_VERSION_GETTER(name, major)        \
  extern "C" int name(int property, int* value) { \
    *value = property == 0 ? major : 0;           \
    return 0;                                     \
  }

#endif  // SIMGPU_COMMON_UNSIMULATED_H_
