// For TensorFlow 2.13 and earlier. Like each port's header, it is included after
// TensorFlow's own, so that its macros reach only the kernel.
#ifndef TFWHEEL_OVERLAY_PORTS_BEFORE_2_14_H_
#define TFWHEEL_OVERLAY_PORTS_BEFORE_2_14_H_

// There are no numeric options: the process-wide TF32 setting applies.
#define createRnnDescriptor(layers, hidden, input, cell, batch, input_mode,   \
                            direction, mode, type, algorithm, numeric, ...)   \
  createRnnDescriptor(layers, hidden, input, cell, batch, input_mode,         \
                      direction, mode, type, algorithm, __VA_ARGS__)

#endif  // TFWHEEL_OVERLAY_PORTS_BEFORE_2_14_H_
