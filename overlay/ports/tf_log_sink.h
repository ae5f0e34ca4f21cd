// Catches the cause of a failed cuDNN call as TensorFlow's own logger logs it.
#ifndef TFWHEEL_OVERLAY_PORTS_TF_LOG_SINK_H_
#define TFWHEEL_OVERLAY_PORTS_TF_LOG_SINK_H_

#include <dlfcn.h>

#include <set>

#include "tensorflow/core/platform/logging.h"

namespace tfwheel {

struct ErrorSink : tensorflow::TFLogSink {
  // Each of TensorFlow's large libraries has a logger of its own.
  ErrorSink() {
    using Add = void (*)(tensorflow::TFLogSink*);
    const Add linked = &tensorflow::TFAddLogSink;
    std::set<Add> loggers = {linked};
    Dl_info symbol = {};
    dladdr(reinterpret_cast<void*>(linked), &symbol);
    for (const char* name :
         {"libtensorflow_cc.so.2", "_pywrap_tensorflow_internal.so"}) {
      void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
      if (library == nullptr || symbol.dli_sname == nullptr) continue;
      loggers.insert(reinterpret_cast<Add>(dlsym(library, symbol.dli_sname)));
    }
    loggers.erase(nullptr);
    for (Add add : loggers) add(this);
  }

  void Send(const tensorflow::TFLogEntry& entry) override {
    if (entry.log_severity() != absl::LogSeverity::kError) return;
    LoggedError() = entry.ToString();
  }
};

// Never destroyed: other threads may log while the process ends.
static const ErrorSink* const error_sink = new ErrorSink;

}  // namespace tfwheel

#endif  // TFWHEEL_OVERLAY_PORTS_TF_LOG_SINK_H_
