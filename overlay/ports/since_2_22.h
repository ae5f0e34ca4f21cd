// Lets 2.14's kernel compile against TensorFlow 2.22. It is included after
// every other header, so the macros reach only the kernel.
#ifndef TFWHEEL_OVERLAY_PORTS_SINCE_2_22_H_
#define TFWHEEL_OVERLAY_PORTS_SINCE_2_22_H_

#include "absl/log/log_entry.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"

namespace tensorflow {
namespace profiler {
using tsl::profiler::ScopedAnnotation;
}  // namespace profiler
}  // namespace tensorflow

namespace tfwheel {

// Catches the cause of a failed cuDNN call as it is logged.
static struct ErrorSink : absl::LogSink {
  ErrorSink() { absl::AddLogSink(this); }
  ~ErrorSink() override { absl::RemoveLogSink(this); }
  void Send(const absl::LogEntry& entry) override {
    if (entry.log_severity() != absl::LogSeverity::kError) return;
    LoggedError() = std::string(entry.text_message());
  }
} error_sink;

}  // namespace tfwheel

// A stream no longer remembers a failed copy, so every status must be used.
#pragma clang diagnostic error "-Wunused-result"

#define TFWHEEL_MEM_ZERO MemZero

// Descriptors now come from DnnSupport, which CheckDnnSupport() has started.
#define createRnnDescriptor AsDnn()->CreateRnnDescriptor
#define createRnnSequenceTensorDescriptor \
  AsDnn()->CreateRnnSequenceTensorDescriptor
#define createRnnStateTensorDescriptor AsDnn()->CreateRnnStateTensorDescriptor
#define GetRnnAlgorithms AsDnn()->GetRnnAlgorithms

// This one also honours TF_CUDNN_DETERMINISTIC.
#define GetNumericOptions GetNumericOptionsForCuDnn

#endif  // TFWHEEL_OVERLAY_PORTS_SINCE_2_22_H_
