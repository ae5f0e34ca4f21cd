// TensorFlow 2.20's Abseil leaves these to its library, where a later clang has
// given them other symbols than ours would look for.
#ifndef TFWHEEL_OVERLAY_PORTS_LOG_OPERATORS_H_
#define TFWHEEL_OVERLAY_PORTS_LOG_OPERATORS_H_

#include "absl/log/internal/log_message.h"

namespace absl {
ABSL_NAMESPACE_BEGIN
namespace log_internal {
template LogMessage& LogMessage::operator<<(const bool&);
template LogMessage& LogMessage::operator<<(const float&);
template LogMessage& LogMessage::operator<<(const long&);
}  // namespace log_internal
ABSL_NAMESPACE_END
}  // namespace absl

#endif  // TFWHEEL_OVERLAY_PORTS_LOG_OPERATORS_H_
