// Calls from one simulated library into another, which are not linked.
#ifndef SIMGPU_COMMON_SYMBOLS_H_
#define SIMGPU_COMMON_SYMBOLS_H_

#include <dlfcn.h>

#include "common/fatal.h"

namespace simgpu {

template <typename Function>
Function* LoadFunction(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_NOW);
  void* function = handle ? dlsym(handle, name) : nullptr;
  if (function == nullptr) Fatal("%s", dlerror());
  return reinterpret_cast<Function*>(function);
}

template <typename Function>
Function* DriverFunction(const char* name) {
  return LoadFunction<Function>("libcuda.so.1", name);
}

}  // namespace simgpu

#endif  // SIMGPU_COMMON_SYMBOLS_H_
