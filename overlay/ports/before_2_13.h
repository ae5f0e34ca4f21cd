// For TensorFlow 2.12 and earlier.
#ifndef TFWHEEL_OVERLAY_PORTS_BEFORE_2_13_H_
#define TFWHEEL_OVERLAY_PORTS_BEFORE_2_13_H_

#include "before_2_14.h"

#define message() error_message()

#endif  // TFWHEEL_OVERLAY_PORTS_BEFORE_2_13_H_
