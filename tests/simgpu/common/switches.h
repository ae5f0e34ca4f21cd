// Environment switches. They are read on every call and never at load time,
// because tests fork after importing TensorFlow and set them in the child.
#ifndef SIMGPU_COMMON_SWITCHES_H_
#define SIMGPU_COMMON_SWITCHES_H_

#include <stdlib.h>
#include <string.h>

#include "common/fatal.h"

namespace simgpu {

inline long IntSwitch(const char* name, long fallback) {
  const char* text = getenv(name);
  if (text == nullptr || *text == '\0') return fallback;
  char* end;
  const long value = strtol(text, &end, 10);
  if (*end != '\0' || value < 0) {
    Fatal("%s must be a whole number, not \"%s\"", name, text);
  }
  return value;
}

inline bool BoolSwitch(const char* name, bool fallback = false) {
  return IntSwitch(name, fallback) != 0;
}

// Whether the comma-separated list in the variable `name` holds `item`.
inline bool ListSwitchHas(const char* name, const char* item) {
  const char* rest = getenv(name);
  while (rest != nullptr && *rest != '\0') {
    const size_t length = strcspn(rest, ",");
    if (length == strlen(item) && strncmp(rest, item, length) == 0) return true;
    rest += length + (rest[length] == ',');
  }
  return false;
}

inline bool Tracing() { return BoolSwitch("SIMGPU_TRACE"); }

}  // namespace simgpu

#endif  // SIMGPU_COMMON_SWITCHES_H_
