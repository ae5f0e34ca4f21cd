// Ends the process with a message.
#ifndef SIMGPU_COMMON_FATAL_H_
#define SIMGPU_COMMON_FATAL_H_

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

namespace simgpu {

[[noreturn]] __attribute__((format(printf, 1, 2))) inline void Fatal(
    const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("simulated GPU: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  abort();
}

}  // namespace simgpu

#endif  // SIMGPU_COMMON_FATAL_H_
