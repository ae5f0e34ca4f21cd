// An RNN's arithmetic on one row of a batch, in double precision. It knows
// nothing of padding, layouts or cuDNN's rules.
#ifndef SIMGPU_CUDNN_NETWORK_H_
#define SIMGPU_CUDNN_NETWORK_H_

#include <vector>

#include "cudnn/dropout.h"
#include "cudnn/matrix.h"
#include "cudnn/model.h"

namespace simgpu {

// One batch row's inputs or outputs, or the gradients of either.
struct RowValues {
  Matrix steps;  // One matrix row per valid time step.
  Matrix h;      // One matrix row per pseudo-layer.
  Matrix c;      // Likewise; only an LSTM uses it.
};

// What one pseudo-layer computed, in the order in which it took the steps.
struct Tape {
  Matrix x;
  Matrix gates;
  Matrix recurrent;
  Matrix unprojected;
  Matrix h;  // Starts with the initial state, so it has one row more.
  Matrix c;  // Likewise.
};

// One direction of one layer.
class PseudoLayer {
 public:
  PseudoLayer(const Model& model, int index, const Vector& weights);

  // Writes this direction's columns of `out.steps`, and its final states.
  Tape Forward(const RowValues& in, RowValues& out) const;
  // Adds to `d_in.steps` and `d_weights`, and writes its states' gradients.
  void Backward(const Tape& tape, const RowValues& d_out, RowValues& d_in,
                Vector& d_weights) const;

 private:
  int TimeOf(int step, int length) const;
  int FirstColumn() const;

  const Model model_;
  const int index_;
  const Matrix input_, recurrent_, projection_;
  const Matrix input_t_, recurrent_t_, projection_t_;  // Transposed.
  const Matrix input_bias_, recurrent_bias_;
};

class Network {
 public:
  Network(const Model& model, const Vector& weights, DropoutDraw dropout);

  // `row` picks the dropout masks. Appends one tape per pseudo-layer.
  RowValues Forward(int row, RowValues in, std::vector<Tape>& tapes) const;
  // Returns the inputs' gradients and adds the weights' to `d_weights`.
  RowValues Backward(int row, RowValues d_out, const std::vector<Tape>& tapes,
                     Vector& d_weights) const;

 private:
  const Model model_;
  const DropoutDraw dropout_;
  std::vector<PseudoLayer> pseudo_layers_;
};

}  // namespace simgpu

#endif  // SIMGPU_CUDNN_NETWORK_H_
