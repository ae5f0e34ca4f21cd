// For TensorFlow 2.18 and later.
#ifndef TFWHEEL_OVERLAY_PORTS_SINCE_2_18_H_
#define TFWHEEL_OVERLAY_PORTS_SINCE_2_18_H_

#include "since_2_17.h"

// This one also honours TF_CUDNN_DETERMINISTIC.
#define GetNumericOptions GetNumericOptionsForCuDnn

#endif  // TFWHEEL_OVERLAY_PORTS_SINCE_2_18_H_
