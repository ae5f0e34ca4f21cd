// Ends the process with a message.
#ifndef SIMGPU_COMMON_FATAL_H_
#define SIMGPU_COMMON_FATAL_H_

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/journal.h"

namespace simgpu {

[[noreturn]] __attribute__((format(printf, 1, 2))) inline void Fatal(
    const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char message[1024];
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  fprintf(stderr, "simulated GPU: %s\n", message);
  WriteToJournal("stopped", message);
  abort();
}

}  // namespace simgpu

#endif  // SIMGPU_COMMON_FATAL_H_
