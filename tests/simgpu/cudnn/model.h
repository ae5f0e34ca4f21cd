// The shape of an RNN, and where its parameters lie in the weight space.
#ifndef SIMGPU_CUDNN_MODEL_H_
#define SIMGPU_CUDNN_MODEL_H_

#include <cudnn.h>

#include <cstddef>

namespace simgpu {

// Rows by columns of elements, at an element offset into the weight space.
struct Region {
  size_t offset;
  int rows;
  int columns;

  size_t end() const { return offset + size_t{1} * rows * columns; }
};

// A pseudo-layer is cuDNN's word for one direction of one layer; its index is
// layer * directions + direction.
//
// The weight space holds each pseudo-layer's input, recurrent and projection
// matrices in turn, then all biases, with no gaps. Evidence: the offsets that
// cudnnGetRNNWeightParams of cuDNN 8.6.0 gives for stacked, bidirectional and
// projected networks.
struct Model {
  cudnnRNNMode_t mode;
  cudnnDataType_t type;
  int input_size;
  int hidden_size;
  int output_size;  // Less than hidden_size if projected.
  int layers;
  int directions;

  bool is_lstm() const { return mode == CUDNN_LSTM; }
  bool projected() const { return output_size != hidden_size; }
  int gates() const { return is_lstm() ? 4 : mode == CUDNN_GRU ? 3 : 1; }
  int gate_rows() const { return gates() * hidden_size; }
  int pseudo_layers() const { return layers * directions; }
  int y_size() const { return output_size * directions; }

  Region InputWeights(int pseudo_layer) const {
    size_t offset = 0;
    for (int before = 0; before < pseudo_layer; ++before) {
      offset += size_t{1} * gate_rows() * (InputSize(before) + output_size);
      if (projected()) offset += size_t{1} * output_size * hidden_size;
    }
    return {offset, gate_rows(), InputSize(pseudo_layer)};
  }
  Region RecurrentWeights(int pseudo_layer) const {
    return {InputWeights(pseudo_layer).end(), gate_rows(), output_size};
  }
  Region ProjectionWeights(int pseudo_layer) const {
    return {RecurrentWeights(pseudo_layer).end(), projected() ? output_size : 0,
            hidden_size};
  }
  Region InputBias(int pseudo_layer) const {
    const size_t all_matrices = InputWeights(pseudo_layers()).offset;
    return {all_matrices + size_t{2} * pseudo_layer * gate_rows(), gate_rows(),
            1};
  }
  Region RecurrentBias(int pseudo_layer) const {
    return {InputBias(pseudo_layer).end(), gate_rows(), 1};
  }
  size_t parameters() const { return InputBias(pseudo_layers()).offset; }

 private:
  int InputSize(int pseudo_layer) const {
    return pseudo_layer < directions ? input_size : y_size();
  }
};

}  // namespace simgpu

#endif  // SIMGPU_CUDNN_MODEL_H_
