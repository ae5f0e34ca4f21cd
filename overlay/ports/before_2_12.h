// Users' own copies of the first port to TensorFlow 2.11 include this.
#ifndef TFWHEEL_OVERLAY_PORTS_BEFORE_2_12_H_
#define TFWHEEL_OVERLAY_PORTS_BEFORE_2_12_H_

#include "before_2_13.h"

#endif  // TFWHEEL_OVERLAY_PORTS_BEFORE_2_12_H_
