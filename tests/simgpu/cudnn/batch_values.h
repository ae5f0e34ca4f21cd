// Moves a batch between cuDNN's memory layouts and the network's single rows.
#ifndef SIMGPU_CUDNN_BATCH_VALUES_H_
#define SIMGPU_CUDNN_BATCH_VALUES_H_

#include <algorithm>

#include "cudnn/descriptors.h"
#include "cudnn/elements.h"
#include "cudnn/network.h"

namespace simgpu {

// A batch's sequences and states in device memory: x, hx and cx; y, hy and cy;
// or the gradients of either.
template <typename Pointer>
struct Tensors {
  Pointer steps;
  Pointer h;
  Pointer c;
};
using InTensors = Tensors<const void*>;
using OutTensors = Tensors<void*>;

// The same in doubles. States are [pseudo-layer, row, unit] even when the
// sequences are batch-major.
class BatchValues {
 public:
  // All NaN, until rows are set.
  BatchValues(const Model& model, const cudnnRNNDataStruct& batch, int width)
      : model_(model),
        batch_(batch),
        width_(width),
        steps_(batch.positions() * width, kUnspecified),
        h_(StateOffset(model.pseudo_layers(), 0, model.output_size),
           kUnspecified),
        c_(StateOffset(model.pseudo_layers(), 0, model.hidden_size),
           kUnspecified) {}

  // What the padding holds is dropped, so it cannot affect any result.
  BatchValues(const Model& model, const cudnnRNNDataStruct& batch, int width,
              InTensors from)
      : model_(model),
        batch_(batch),
        width_(width),
        steps_(Load(model.type, from.steps, batch.positions() * width)),
        h_(Load(model.type, from.h,
                StateOffset(model.pseudo_layers(), 0, model.output_size))),
        c_(Load(model.type, model.is_lstm() ? from.c : nullptr,
                StateOffset(model.pseudo_layers(), 0, model.hidden_size))) {
    for (int row = 0; row < batch.rows(); ++row) FillPadding(row, 0);
  }

  const Vector& steps() const { return steps_; }
  const Vector& h() const { return h_; }
  const Vector& c() const { return c_; }

  RowValues Row(int row) const {
    RowValues values{Matrix(batch_.lengths[row], width_),
                     Matrix(model_.pseudo_layers(), model_.output_size),
                     Matrix(model_.pseudo_layers(), model_.hidden_size)};
    for (int time = 0; time < batch_.lengths[row]; ++time) {
      std::copy_n(&steps_[StepOffset(row, time)], width_, values.steps[time]);
    }
    GetState(h_, row, values.h);
    GetState(c_, row, values.c);
    return values;
  }

  void SetRow(int row, const RowValues& values, double padding) {
    for (int time = 0; time < batch_.lengths[row]; ++time) {
      std::copy_n(values.steps[time], width_, &steps_[StepOffset(row, time)]);
    }
    FillPadding(row, padding);
    SetState(values.h, row, h_);
    SetState(values.c, row, c_);
  }

  void StoreTo(OutTensors to) const {
    Store(model_.type, steps_, to.steps);
    Store(model_.type, h_, to.h);
    if (model_.is_lstm()) Store(model_.type, c_, to.c);
  }

 private:
  size_t StepOffset(int row, int time) const {
    return batch_.Position(row, time) * width_;
  }

  size_t StateOffset(size_t pseudo_layer, int row, int units) const {
    return (pseudo_layer * batch_.rows() + row) * units;
  }

  void FillPadding(int row, double value) {
    for (int time = batch_.lengths[row]; time < batch_.max_length; ++time) {
      std::fill_n(&steps_[StepOffset(row, time)], width_, value);
    }
  }

  void GetState(const Vector& all, int row, Matrix& state) const {
    const int units = state.columns();
    for (int i = 0; i < state.rows(); ++i) {
      std::copy_n(&all[StateOffset(i, row, units)], units, state[i]);
    }
  }

  void SetState(const Matrix& state, int row, Vector& all) const {
    const int units = state.columns();
    for (int i = 0; i < state.rows(); ++i) {
      std::copy_n(state[i], units, &all[StateOffset(i, row, units)]);
    }
  }

  const Model& model_;
  const cudnnRNNDataStruct& batch_;
  const int width_;
  Vector steps_, h_, c_;
};

}  // namespace simgpu

#endif  // SIMGPU_CUDNN_BATCH_VALUES_H_
