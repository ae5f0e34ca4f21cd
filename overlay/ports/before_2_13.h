// For TensorFlow 2.12 and earlier.
#ifndef TFWHEEL_OVERLAY_PORTS_BEFORE_2_13_H_
#define TFWHEEL_OVERLAY_PORTS_BEFORE_2_13_H_

#include "before_2_14.h"

#define message() error_message()

// The ops take no bfloat16, so no kernel is registered for it.
#undef TF_CALL_bfloat16
#define TF_CALL_bfloat16(register_kernel)

#endif  // TFWHEEL_OVERLAY_PORTS_BEFORE_2_13_H_
