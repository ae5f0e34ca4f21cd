// A file of events that outlives the process, for `tfwheel simulate`.
#ifndef SIMGPU_COMMON_JOURNAL_H_
#define SIMGPU_COMMON_JOURNAL_H_

#include <stdio.h>
#include <stdlib.h>

namespace simgpu {

// Opened for each line, so that several processes can share it.
inline void WriteToJournal(const char* event, const char* detail) {
  const char* path = getenv("SIMGPU_JOURNAL");
  FILE* journal = path ? fopen(path, "a") : nullptr;
  if (journal == nullptr) return;
  fprintf(journal, "%s %s\n", event, detail);
  fclose(journal);
}

}  // namespace simgpu

#endif  // SIMGPU_COMMON_JOURNAL_H_
