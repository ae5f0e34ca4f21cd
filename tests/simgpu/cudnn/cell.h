// One step of each RNN cell, with cuDNN's two biases and its GRU, which resets
// after the product. Gates are in cuDNN's order: input, forget, new, output for
// LSTM, and reset, update, new for GRU.
#ifndef SIMGPU_CUDNN_CELL_H_
#define SIMGPU_CUDNN_CELL_H_

#include <cudnn.h>

#include <cmath>

namespace simgpu {

// Each pointer is to `size` values per gate, or to `size` values of state.
struct CellValues {
  const double* gates;      // After activation.
  const double* recurrent;  // R h + bias, before activation.
  const double* h_before;
  const double* c_before;
};

struct CellGradients {
  double* input;      // Of W x + bias.
  double* recurrent;  // Of R h + bias.
  double* h_before;   // Only the part that does not pass through R.
  double* c;          // In: of the new cell state. Out: of the one before.
};

inline double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// `gates` comes in as W x + bias and is activated in place.
inline void CellForward(cudnnRNNMode_t mode, int size, double* gates,
                        const double* recurrent, const double* h_before,
                        const double* c_before, double* h, double* c) {
  for (int j = 0; j < size; ++j) {
    const auto gate = [&](int n) -> double& { return gates[n * size + j]; };
    const auto sum = [&](int n) { return gate(n) + recurrent[n * size + j]; };
    if (mode == CUDNN_LSTM) {
      const double input = gate(0) = Sigmoid(sum(0));
      const double forget = gate(1) = Sigmoid(sum(1));
      const double fresh = gate(2) = std::tanh(sum(2));
      const double output = gate(3) = Sigmoid(sum(3));
      c[j] = forget * c_before[j] + input * fresh;
      h[j] = output * std::tanh(c[j]);
    } else if (mode == CUDNN_GRU) {
      const double reset = gate(0) = Sigmoid(sum(0));
      const double update = gate(1) = Sigmoid(sum(1));
      const double fresh = gate(2) =
          std::tanh(gate(2) + reset * recurrent[2 * size + j]);
      h[j] = (1 - update) * fresh + update * h_before[j];
    } else if (mode == CUDNN_RNN_TANH) {
      h[j] = gate(0) = std::tanh(sum(0));
    } else {
      h[j] = gate(0) = sum(0) < 0 ? 0 : sum(0);  // Keeps NaN.
    }
  }
}

// `dh` is the gradient of the h that CellForward wrote.
inline void CellBackward(cudnnRNNMode_t mode, int size, const CellValues& cell,
                         const double* dh, const CellGradients& d) {
  for (int j = 0; j < size; ++j) {
    const auto gate = [&](int n) { return cell.gates[n * size + j]; };
    const auto set = [&](int n, double gradient) {
      d.input[n * size + j] = d.recurrent[n * size + j] = gradient;
    };
    if (mode == CUDNN_LSTM) {
      const double input = gate(0), forget = gate(1);
      const double fresh = gate(2), output = gate(3);
      const double tanh_c =
          std::tanh(forget * cell.c_before[j] + input * fresh);
      const double dc = d.c[j] + dh[j] * output * (1 - tanh_c * tanh_c);
      set(0, dc * fresh * input * (1 - input));
      set(1, dc * cell.c_before[j] * forget * (1 - forget));
      set(2, dc * input * (1 - fresh * fresh));
      set(3, dh[j] * tanh_c * output * (1 - output));
      d.c[j] = dc * forget;
    } else if (mode == CUDNN_GRU) {
      const double reset = gate(0), update = gate(1), fresh = gate(2);
      const double dfresh = dh[j] * (1 - update) * (1 - fresh * fresh);
      set(0, dfresh * cell.recurrent[2 * size + j] * reset * (1 - reset));
      set(1, dh[j] * (cell.h_before[j] - fresh) * update * (1 - update));
      set(2, dfresh);
      d.recurrent[2 * size + j] *= reset;
      d.h_before[j] = dh[j] * update;
    } else if (mode == CUDNN_RNN_TANH) {
      set(0, dh[j] * (1 - gate(0) * gate(0)));
    } else {
      set(0, dh[j] * (gate(0) > 0));
    }
  }
}

}  // namespace simgpu

#endif  // SIMGPU_CUDNN_CELL_H_
