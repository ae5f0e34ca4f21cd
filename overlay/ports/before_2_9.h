// For TensorFlow 2.8 and earlier.
#ifndef TFWHEEL_OVERLAY_PORTS_BEFORE_2_9_H_
#define TFWHEEL_OVERLAY_PORTS_BEFORE_2_9_H_

#include <sstream>

#include "before_2_10.h"

// manylinux2010 has only the older of glibc's two memcpy symbols.
__asm__(".symver memcpy, memcpy@GLIBC_2.2.5");
// Nor has its libstdc++ this constructor, so the library brings its own.
template std::basic_stringstream<char>::basic_stringstream();

#define tensorflow_accelerator_device_info tensorflow_gpu_device_info

#endif  // TFWHEEL_OVERLAY_PORTS_BEFORE_2_9_H_
