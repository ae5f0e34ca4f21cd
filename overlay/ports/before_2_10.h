// For TensorFlow 2.9 and earlier.
#ifndef TFWHEEL_OVERLAY_PORTS_BEFORE_2_10_H_
#define TFWHEEL_OVERLAY_PORTS_BEFORE_2_10_H_

#include "before_2_11.h"

namespace tensorflow {
inline Status OkStatus() { return Status::OK(); }
}  // namespace tensorflow

#define value() ValueOrDie()

#endif  // TFWHEEL_OVERLAY_PORTS_BEFORE_2_10_H_
