#include "driver/delayed_copies.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <thread>

namespace simgpu {
namespace {

struct DelayedCopy {
  Clock::time_point due;
  uintptr_t source;
  std::string bytes_when_queued;
};

std::mutex mutex;
// Never destroyed: TensorFlow polls its events during exit.
auto& queue = *new std::deque<DelayedCopy>;
std::atomic<long> spoiled_copies{0};

// Through the kernel, because the source may have been unmapped.
bool SourceIsIntact(const DelayedCopy& copy) {
  std::string now(copy.bytes_when_queued.size(), 0);
  const int memory = open("/proc/self/mem", O_RDONLY);
  if (memory < 0) Fatal("SIMGPU_DELAY_MS needs /proc/self/mem");
  const size_t count = pread(memory, now.data(), now.size(), copy.source);
  close(memory);
  return count == now.size() && now == copy.bytes_when_queued;
}

}  // namespace

extern "C" long simgpu_spoiled_copies() { return spoiled_copies; }

void DelayCopyFrom(const void* source, size_t bytes) {
  if (Delay().count() == 0) return;
  std::lock_guard lock(mutex);
  queue.push_back({Due(), reinterpret_cast<uintptr_t>(source),
                   std::string(static_cast<const char*>(source), bytes)});
}

void CatchUpTo(Clock::time_point time) {
  std::this_thread::sleep_until(time);
  std::lock_guard lock(mutex);
  for (; !queue.empty() && queue.front().due <= time; queue.pop_front()) {
    if (!SourceIsIntact(queue.front())) ++spoiled_copies;
  }
}

}  // namespace simgpu
