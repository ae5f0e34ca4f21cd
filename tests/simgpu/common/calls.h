// Counts and traces calls to simulated functions.
#ifndef SIMGPU_COMMON_CALLS_H_
#define SIMGPU_COMMON_CALLS_H_

#include <atomic>
#include <cstdio>
#include <string_view>

#include "common/switches.h"

namespace simgpu {

// Hidden, so that each library keeps a list of its own.
class __attribute__((visibility("hidden"))) CallCounter {
 public:
  explicit CallCounter(const char* function)
      : function_(WithoutV2(function)), next_(first_.load()) {
    while (!first_.compare_exchange_weak(next_, this)) {
    }
  }

  void Record() {
    ++calls_;
    if (Tracing()) {
      std::fprintf(stderr, "simulated GPU: call %.*s\n",
                   static_cast<int>(function_.size()), function_.data());
    }
  }

  static long Total(std::string_view function) {
    long total = 0;
    for (const CallCounter* each = first_; each; each = each->next_) {
      if (each->function_ == WithoutV2(function)) total += each->calls_;
    }
    return total;
  }

 private:
  // cuda.h renames many functions by macro; tests use the documented name.
  static std::string_view WithoutV2(std::string_view name) {
    return name.substr(0, name.rfind("_v2"));
  }

  static inline std::atomic<CallCounter*> first_{nullptr};
  const std::string_view function_;
  CallCounter* next_;
  std::atomic<long> calls_{0};
};

}  // namespace simgpu

// The first statement of every simulated function.
#define SIMGPU_CALL()                             \
  do {                                            \
    static simgpu::CallCounter counter(__func__); \
    counter.Record();                             \
  } while (false)

// Defines a function that has nothing to do but succeed, which is 0 in every
// CUDA library.
#define SIMGPU_NO_OP(Result, function, ...) \
  Result function(__VA_ARGS__) {            \
    SIMGPU_CALL();                          \
    return Result{};                        \
  }

#endif  // SIMGPU_COMMON_CALLS_H_
