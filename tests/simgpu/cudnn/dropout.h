// Dropout between layers. The random numbers are not cuDNN's; what is simulated
// is where their state lives and when it restarts.
#ifndef SIMGPU_CUDNN_DROPOUT_H_
#define SIMGPU_CUDNN_DROPOUT_H_

#include <cstdint>
#include <cstring>

#include "cudnn/elements.h"
#include "cudnn/matrix.h"

namespace simgpu {

// Folds `value` into `hash` with SplitMix64's finaliser.
inline uint64_t Mix(uint64_t hash, uint64_t value) {
  uint64_t z = (hash ^ value) + 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

// All the masks of one forward call.
struct DropoutDraw {
  double probability = 0;
  uint64_t key = 0;

  // Masks one batch row's input to `layer`, or the gradient of that input.
  void Apply(int layer, int row, Matrix& steps) const {
    if (probability == 0) return;
    const uint64_t stream = Mix(Mix(key, layer), row);
    for (size_t i = 0; i < steps.size(); ++i) {
      const double uniform = (Mix(stream, i) >> 11) * 0x1p-53;
      steps[0][i] *= uniform < probability ? 0 : 1 / (1 - probability);
    }
  }
};

// Lives in the caller's `states` buffer: cudnnSetDropoutDescriptor initialises
// it and each forward call advances it. Assumed from the API, and from
// TensorFlow's caching of that buffer.
class DropoutGenerator {
 public:
  static void Seed(void* states, uint64_t seed) {
    DropoutGenerator generator;
    generator.seed_ = seed;
    std::memcpy(states, &generator, sizeof generator);
  }

  // Missing or overwritten states make every masked value NaN.
  static DropoutDraw Draw(void* states, double probability) {
    if (states == nullptr) return {kUnspecified};
    DropoutGenerator generator;
    std::memcpy(&generator, states, sizeof generator);
    if (generator.mark_ != kSeeded) return {kUnspecified};
    ++generator.draws_;
    std::memcpy(states, &generator, sizeof generator);
    return {probability, Mix(Mix(0, generator.seed_), generator.draws_)};
  }

 private:
  static constexpr uint64_t kSeeded = 0x5EEDED5EEDED5EED;

  uint64_t mark_ = kSeeded;
  uint64_t seed_ = 0;
  uint64_t draws_ = 0;
};

}  // namespace simgpu

#endif  // SIMGPU_CUDNN_DROPOUT_H_
