// For TensorFlow 2.6 and earlier.
#ifndef TFWHEEL_OVERLAY_PORTS_BEFORE_2_7_H_
#define TFWHEEL_OVERLAY_PORTS_BEFORE_2_7_H_

#include "before_2_9.h"

#define AutotuneSingleton AutoTuneSingleton

#endif  // TFWHEEL_OVERLAY_PORTS_BEFORE_2_7_H_
