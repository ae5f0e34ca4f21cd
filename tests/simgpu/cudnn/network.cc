#include "cudnn/network.h"

#include <algorithm>
#include <utility>

#include "cudnn/cell.h"

namespace simgpu {
namespace {

Matrix Slice(const Vector& weights, Region region) {
  return Matrix(region.rows, region.columns, weights.data() + region.offset);
}

Matrix Repeated(const Matrix& bias, int times) {
  Matrix result(times, bias.size());
  for (int i = 0; i < times; ++i) std::copy_n(bias[0], bias.size(), result[i]);
  return result;
}

void Add(const double* values, int count, double* sum) {
  for (int i = 0; i < count; ++i) sum[i] += values[i];
}

void AddRows(const Matrix& matrix, double* sum) {
  for (int i = 0; i < matrix.rows(); ++i) Add(matrix[i], matrix.columns(), sum);
}

}  // namespace

PseudoLayer::PseudoLayer(const Model& model, int index, const Vector& weights)
    : model_(model),
      index_(index),
      input_(Slice(weights, model.InputWeights(index))),
      recurrent_(Slice(weights, model.RecurrentWeights(index))),
      projection_(Slice(weights, model.ProjectionWeights(index))),
      input_t_(input_.Transposed()),
      recurrent_t_(recurrent_.Transposed()),
      projection_t_(projection_.Transposed()),
      input_bias_(Slice(weights, model.InputBias(index))),
      recurrent_bias_(Slice(weights, model.RecurrentBias(index))) {}

int PseudoLayer::TimeOf(int step, int length) const {
  return index_ % model_.directions == 0 ? step : length - 1 - step;
}

int PseudoLayer::FirstColumn() const {
  return index_ % model_.directions * model_.output_size;
}

Tape PseudoLayer::Forward(const RowValues& in, RowValues& out) const {
  const int length = in.steps.rows();
  const int hidden = model_.hidden_size;
  const int output = model_.output_size;
  Tape tape{Matrix(length, input_.columns()),  Repeated(input_bias_, length),
            Repeated(recurrent_bias_, length), Matrix(length, hidden),
            Matrix(length + 1, output),        Matrix(length + 1, hidden)};
  std::copy_n(in.h[index_], output, tape.h[0]);
  std::copy_n(in.c[index_], hidden, tape.c[0]);
  for (int step = 0; step < length; ++step) {
    std::copy_n(in.steps[TimeOf(step, length)], input_.columns(), tape.x[step]);
  }
  AddProduct(tape.x, input_t_, tape.gates[0]);

  for (int step = 0; step < length; ++step) {
    double* h = tape.h[step + 1];
    AddProduct(1, tape.h[step], recurrent_t_, tape.recurrent[step]);
    CellForward(model_.mode, hidden, tape.gates[step], tape.recurrent[step],
                tape.h[step], tape.c[step], tape.unprojected[step],
                tape.c[step + 1]);
    if (model_.projected()) {
      AddProduct(1, tape.unprojected[step], projection_t_, h);
    } else {
      std::copy_n(tape.unprojected[step], output, h);
    }
    std::copy_n(h, output, out.steps[TimeOf(step, length)] + FirstColumn());
  }
  std::copy_n(tape.h[length], output, out.h[index_]);
  std::copy_n(tape.c[length], hidden, out.c[index_]);
  return tape;
}

void PseudoLayer::Backward(const Tape& tape, const RowValues& d_out,
                           RowValues& d_in, Vector& d_weights) const {
  const int length = tape.x.rows();
  const int hidden = model_.hidden_size;
  const int output = model_.output_size;
  Matrix d_input(length, model_.gate_rows());
  Matrix d_recurrent(length, model_.gate_rows());
  Matrix d_unprojected(length, hidden);
  Matrix dh(length + 1, output);  // Rows as in tape.h.
  double* dc = d_in.c[index_];
  std::copy_n(d_out.h[index_], output, dh[length]);
  std::copy_n(d_out.c[index_], hidden, dc);

  for (int step = length - 1; step >= 0; --step) {
    Add(d_out.steps[TimeOf(step, length)] + FirstColumn(), output,
        dh[step + 1]);
    if (model_.projected()) {
      AddProduct(1, dh[step + 1], projection_, d_unprojected[step]);
    } else {
      std::copy_n(dh[step + 1], output, d_unprojected[step]);
    }
    CellBackward(
        model_.mode, hidden,
        {tape.gates[step], tape.recurrent[step], tape.h[step], tape.c[step]},
        d_unprojected[step], {d_input[step], d_recurrent[step], dh[step], dc});
    AddProduct(1, d_recurrent[step], recurrent_, dh[step]);
  }
  std::copy_n(dh[0], output, d_in.h[index_]);

  Matrix dx(length, input_.columns());
  AddProduct(d_input, input_, dx[0]);
  for (int step = 0; step < length; ++step) {
    Add(dx[step], dx.columns(), d_in.steps[TimeOf(step, length)]);
  }

  const auto at = [&](Region region) { return &d_weights[region.offset]; };
  AddProduct(d_input.Transposed(), tape.x, at(model_.InputWeights(index_)));
  AddProduct(d_recurrent.Transposed(), Matrix(length, output, tape.h[0]),
             at(model_.RecurrentWeights(index_)));
  if (model_.projected()) {
    AddProduct(Matrix(length, output, dh[1]).Transposed(), tape.unprojected,
               at(model_.ProjectionWeights(index_)));
  }
  AddRows(d_input, at(model_.InputBias(index_)));
  AddRows(d_recurrent, at(model_.RecurrentBias(index_)));
}

Network::Network(const Model& model, const Vector& weights, DropoutDraw dropout)
    : model_(model), dropout_(dropout) {
  pseudo_layers_.reserve(model.pseudo_layers());
  for (int index = 0; index < model.pseudo_layers(); ++index) {
    pseudo_layers_.emplace_back(model, index, weights);
  }
}

RowValues Network::Forward(int row, RowValues in,
                           std::vector<Tape>& tapes) const {
  RowValues out{Matrix(), in.h, in.c};
  for (int layer = 0; layer < model_.layers; ++layer) {
    if (layer > 0) {
      in.steps = std::move(out.steps);
      dropout_.Apply(layer, row, in.steps);
    }
    out.steps = Matrix(in.steps.rows(), model_.y_size());
    for (int direction = 0; direction < model_.directions; ++direction) {
      const int index = layer * model_.directions + direction;
      tapes.push_back(pseudo_layers_[index].Forward(in, out));
    }
  }
  return out;
}

RowValues Network::Backward(int row, RowValues d_out,
                            const std::vector<Tape>& tapes,
                            Vector& d_weights) const {
  RowValues d_in{Matrix(), d_out.h, d_out.c};
  for (int layer = model_.layers - 1; layer >= 0; --layer) {
    const int first = layer * model_.directions;
    d_in.steps = Matrix(d_out.steps.rows(), tapes[first].x.columns());
    for (int index = first; index < first + model_.directions; ++index) {
      pseudo_layers_[index].Backward(tapes[index], d_out, d_in, d_weights);
    }
    if (layer > 0) {
      d_out.steps = std::move(d_in.steps);
      dropout_.Apply(layer, row, d_out.steps);
    }
  }
  return d_in;
}

}  // namespace simgpu
