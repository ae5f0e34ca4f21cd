// For TensorFlow 2.10 and earlier.
#ifndef TFWHEEL_OVERLAY_PORTS_BEFORE_2_11_H_
#define TFWHEEL_OVERLAY_PORTS_BEFORE_2_11_H_

#include "before_2_13.h"

namespace tsl {
using stream_executor::port::StatusOr;
using tensorflow::Status;
}  // namespace tsl

#endif  // TFWHEEL_OVERLAY_PORTS_BEFORE_2_11_H_
