// Converts between device memory (half, float or double) and doubles.
#ifndef SIMGPU_CUDNN_ELEMENTS_H_
#define SIMGPU_CUDNN_ELEMENTS_H_

#include <cudnn.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "cudnn/matrix.h"

namespace simgpu {

// What the simulator writes wherever cuDNN leaves a value unspecified.
constexpr double kUnspecified = std::numeric_limits<double>::quiet_NaN();

// IEEE binary16, by arithmetic: F16C and _Float16 are not available everywhere.
class Half {
 public:
  explicit Half(double value)
      : bits_((std::signbit(value) ? kSign : 0) | Encode(std::fabs(value))) {}

  operator double() const {
    const double magnitude = Decode(bits_ & ~kSign);
    return bits_ & kSign ? -magnitude : magnitude;
  }

 private:
  static constexpr int kSign = 0x8000;
  static constexpr int kInfinity = 0x7C00;
  static constexpr int kNan = 0x7E00;
  static constexpr int kMantissaBits = 10;
  static constexpr int kLeastExponent = -14;

  // The leading 1 of a normal number carries into the exponent field, which
  // makes subnormals and rounding up to the next power of two fall out.
  static int Encode(double magnitude) {
    if (std::isnan(magnitude)) return kNan;
    if (magnitude >= 65536) return kInfinity;
    if (magnitude == 0) return 0;
    const int exponent = std::max(std::ilogb(magnitude), kLeastExponent);
    return ((exponent - kLeastExponent) << kMantissaBits) +
           std::lrint(std::ldexp(magnitude, kMantissaBits - exponent));
  }

  static double Decode(int bits) {
    if (bits >= kInfinity) return bits == kInfinity ? HUGE_VAL : kUnspecified;
    const int shift = std::max((bits >> kMantissaBits) - 1, 0);
    return std::ldexp(bits - (shift << kMantissaBits),
                      shift + kLeastExponent - kMantissaBits);
  }

  uint16_t bits_;
};

inline bool IsRnnType(cudnnDataType_t type) {
  return type == CUDNN_DATA_HALF || type == CUDNN_DATA_FLOAT ||
         type == CUDNN_DATA_DOUBLE;
}

inline size_t ElementBytes(cudnnDataType_t type) {
  return type == CUDNN_DATA_HALF ? 2 : type == CUDNN_DATA_FLOAT ? 4 : 8;
}

// A null pointer reads as zeros, which is how states are left out.
inline Vector Load(cudnnDataType_t type, const void* from, size_t count) {
  if (from == nullptr) return Vector(count);
  const auto load = [count](auto* at) { return Vector(at, at + count); };
  if (type == CUDNN_DATA_HALF) return load(static_cast<const Half*>(from));
  if (type == CUDNN_DATA_FLOAT) return load(static_cast<const float*>(from));
  return load(static_cast<const double*>(from));
}

template <typename Element>
void StoreAs(const Vector& values, void* to) {
  auto* at = static_cast<Element*>(to);
  for (double value : values) *at++ = static_cast<Element>(value);
}

// A null pointer means that the caller does not want the values.
inline void Store(cudnnDataType_t type, const Vector& values, void* to) {
  if (to == nullptr) return;
  if (type == CUDNN_DATA_HALF) return StoreAs<Half>(values, to);
  if (type == CUDNN_DATA_FLOAT) return StoreAs<float>(values, to);
  return StoreAs<double>(values, to);
}

}  // namespace simgpu

#endif  // SIMGPU_CUDNN_ELEMENTS_H_
