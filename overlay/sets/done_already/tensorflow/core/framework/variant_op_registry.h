// For our copy of an official file. The official copy has registered these
// functions, and a second registration would abort.
#include_next "tensorflow/core/framework/variant_op_registry.h"

#undef REGISTER_UNARY_VARIANT_DECODE_FUNCTION
#undef REGISTER_UNARY_VARIANT_UNARY_OP_FUNCTION
#undef REGISTER_UNARY_VARIANT_BINARY_OP_FUNCTION
#undef INTERNAL_REGISTER_UNARY_VARIANT_DEVICE_COPY_FUNCTION
#define REGISTER_UNARY_VARIANT_DECODE_FUNCTION(...)
#define REGISTER_UNARY_VARIANT_UNARY_OP_FUNCTION(...)
#define REGISTER_UNARY_VARIANT_BINARY_OP_FUNCTION(...)
#define INTERNAL_REGISTER_UNARY_VARIANT_DEVICE_COPY_FUNCTION(...)
