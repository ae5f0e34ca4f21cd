// Lets 2.14's kernel compile against TensorFlow 2.11 and earlier. It is
// included after every other header, so the macros reach only the kernel.
#ifndef TFWHEEL_OVERLAY_PORTS_BEFORE_2_12_H_
#define TFWHEEL_OVERLAY_PORTS_BEFORE_2_12_H_

#define message() error_message()

// There are no numeric options: the process-wide TF32 setting applies.
#define createRnnDescriptor(layers, hidden, input, cell, batch, input_mode,   \
                            direction, mode, type, algorithm, numeric, ...)   \
  createRnnDescriptor(layers, hidden, input, cell, batch, input_mode,         \
                      direction, mode, type, algorithm, __VA_ARGS__)

#endif  // TFWHEEL_OVERLAY_PORTS_BEFORE_2_12_H_
