// For our copy of an official file. The official copy has registered this
// exemption, and a second registration would log a warning.
#include_next "tensorflow/core/common_runtime/input_colocation_exemption_registry.h"

#undef REGISTER_INPUT_COLOCATION_EXEMPTION
#define REGISTER_INPUT_COLOCATION_EXEMPTION(...)
