// For TensorFlow 2.17 and later.
#ifndef TFWHEEL_OVERLAY_PORTS_SINCE_2_17_H_
#define TFWHEEL_OVERLAY_PORTS_SINCE_2_17_H_

#include "since_2_16.h"

// A stream no longer remembers a failed copy, so every status must be used.
#pragma clang diagnostic error "-Wunused-result"

#define TFWHEEL_MEM_ZERO MemZero

#endif  // TFWHEEL_OVERLAY_PORTS_SINCE_2_17_H_
