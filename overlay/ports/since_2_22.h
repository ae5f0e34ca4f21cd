// Users' own copies of the first port to TensorFlow 2.22 include this.
#ifndef TFWHEEL_OVERLAY_PORTS_SINCE_2_22_H_
#define TFWHEEL_OVERLAY_PORTS_SINCE_2_22_H_

#include "absl_log_sink.h"
#include "since_2_18.h"

#endif  // TFWHEEL_OVERLAY_PORTS_SINCE_2_22_H_
