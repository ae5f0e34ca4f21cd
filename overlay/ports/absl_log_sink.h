// Catches the cause of a failed cuDNN call as Abseil logs it.
#ifndef TFWHEEL_OVERLAY_PORTS_ABSL_LOG_SINK_H_
#define TFWHEEL_OVERLAY_PORTS_ABSL_LOG_SINK_H_

#include "absl/log/log_entry.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"

namespace tfwheel {

static struct ErrorSink : absl::LogSink {
  ErrorSink() { absl::AddLogSink(this); }
  ~ErrorSink() override { absl::RemoveLogSink(this); }
  void Send(const absl::LogEntry& entry) override {
    if (entry.log_severity() != absl::LogSeverity::kError) return;
    LoggedError() = std::string(entry.text_message());
  }
} error_sink;

}  // namespace tfwheel

#endif  // TFWHEEL_OVERLAY_PORTS_ABSL_LOG_SINK_H_
