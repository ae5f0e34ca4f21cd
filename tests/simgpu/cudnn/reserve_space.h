// What one training pass hands to the next through the caller's reserve space.
//
// Real cuDNN keeps activations there. The simulator keeps forward's inputs and
// replays them, so whatever forward saw, NaN included, reaches the gradients.
// Unless the backward calls get forward's reserve space and the same data, the
// gradients are unspecified.
#ifndef SIMGPU_CUDNN_RESERVE_SPACE_H_
#define SIMGPU_CUDNN_RESERVE_SPACE_H_

#include <cstdint>
#include <cstring>
#include <initializer_list>

#include "cudnn/descriptors.h"
#include "cudnn/dropout.h"
#include "cudnn/elements.h"
#include "cudnn/model.h"

namespace simgpu {

inline uint64_t Digest(const Vector& values) {
  uint64_t digest = 0;
  for (double value : values) {
    uint64_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    digest = Mix(digest, bits);
  }
  return digest;
}

class ReserveSpace {
 public:
  // Digests of the inputs that the backward calls are given again.
  struct Record {
    uint64_t shape;
    uint64_t x, hx, cx, weights;
    DropoutDraw dropout;
    bool has_weight_gradient;
  };

  // The layout is a Record, the weight gradient in double, then x as given.
  static size_t Bytes(const Model& model, const cudnnRNNDataStruct& batch) {
    return XOffset(model) + XBytes(model, batch);
  }

  ReserveSpace(const Model& model, const cudnnRNNDataStruct& batch,
               const void* memory)
      : model_(model),
        batch_(batch),
        memory_(static_cast<char*>(const_cast<void*>(memory))) {}

  void SaveForward(Record record, const void* x) {
    record.shape = ShapeDigest();
    record.has_weight_gradient = false;
    std::memcpy(memory_, &record, sizeof record);
    std::memcpy(memory_ + XOffset(model_), x, XBytes(model_, batch_));
  }

  // False unless a forward call of this very shape filled the memory.
  bool ReadRecord(Record* record) const {
    std::memcpy(record, memory_, sizeof *record);
    return record->shape == ShapeDigest();
  }

  const void* x() const { return memory_ + XOffset(model_); }

  void SaveWeightGradient(Record record, const Vector& gradient) {
    record.has_weight_gradient = true;
    std::memcpy(memory_, &record, sizeof record);
    Store(CUDNN_DATA_DOUBLE, gradient, memory_ + sizeof(Record));
  }

  Vector WeightGradient() const {
    return Load(CUDNN_DATA_DOUBLE, memory_ + sizeof(Record),
                model_.parameters());
  }

 private:
  static size_t XOffset(const Model& model) {
    return sizeof(Record) + model.parameters() * sizeof(double);
  }

  static size_t XBytes(const Model& model, const cudnnRNNDataStruct& batch) {
    return batch.positions() * model.input_size * ElementBytes(model.type);
  }

  uint64_t ShapeDigest() const {
    uint64_t digest = 0;
    for (int value : std::initializer_list<int>{
             model_.mode, model_.type, model_.input_size, model_.hidden_size,
             model_.output_size, model_.layers, model_.directions,
             batch_.time_major, batch_.max_length}) {
      digest = Mix(digest, value);
    }
    for (int length : batch_.lengths) digest = Mix(digest, length);
    return digest;
  }

  const Model& model_;
  const cudnnRNNDataStruct& batch_;
  char* const memory_;
};

}  // namespace simgpu

#endif  // SIMGPU_CUDNN_RESERVE_SPACE_H_
