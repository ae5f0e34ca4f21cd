// Catches the cause of a failed cuDNN call as TensorFlow's own logger logs it.
#ifndef TFWHEEL_OVERLAY_PORTS_TF_LOG_SINK_H_
#define TFWHEEL_OVERLAY_PORTS_TF_LOG_SINK_H_

#include "tensorflow/core/platform/logging.h"

namespace tfwheel {

struct ErrorSink : tensorflow::TFLogSink {
  ErrorSink() { tensorflow::TFAddLogSink(this); }
  void Send(const tensorflow::TFLogEntry& entry) override {
    if (entry.log_severity() != absl::LogSeverity::kError) return;
    LoggedError() = entry.ToString();
  }
};

// Never destroyed: other threads may log while the process ends.
static const ErrorSink* const error_sink = new ErrorSink;

}  // namespace tfwheel

#endif  // TFWHEEL_OVERLAY_PORTS_TF_LOG_SINK_H_
