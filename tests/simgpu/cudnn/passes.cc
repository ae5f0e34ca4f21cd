#include "cudnn/passes.h"

#include <atomic>
#include <vector>

#include "common/journal.h"
#include "common/switches.h"
#include "cudnn/network.h"
#include "cudnn/reserve_space.h"
#include "cudnn/status.h"

namespace simgpu {
namespace {

std::atomic<long> forward_calls{0};
std::atomic<long> backward_calls{0};

bool ToldToFail(const char* pass) { return ListSwitchHas("SIMGPU_FAIL", pass); }

bool InputMatches(const Model& model, const cudnnRNNDataStruct& batch) {
  return batch.type == model.type && batch.vector_size == model.input_size;
}

// Short rows need padded IO. Evidence: inferred from the logs in TensorFlow
// issue 41630, where they end in CUDNN_STATUS_EXECUTION_FAILED.
bool PaddingIsAllowed(const cudnnRNNStruct& rnn,
                      const cudnnRNNDataStruct& batch) {
  return rnn.padded_io || batch.RowsOfLength(batch.max_length) == batch.rows();
}

bool Fits(Buffer reserve, const Model& model, const cudnnRNNDataStruct& batch) {
  return reserve.memory && reserve.bytes >= ReserveSpace::Bytes(model, batch);
}

DropoutDraw DrawDropout(cudnnDropoutDescriptor_t dropout) {
  if (dropout == nullptr || dropout->probability == 0) return {};
  return DropoutGenerator::Draw(dropout->states, dropout->probability);
}

}  // namespace

// Both count only calls that succeeded.
extern "C" long simgpu_forward_calls() { return forward_calls; }
extern "C" long simgpu_backward_calls() { return backward_calls; }

cudnnStatus_t Forward(const cudnnRNNStruct& rnn,
                      const cudnnRNNDataStruct& batch, cudnnForwardMode_t mode,
                      const void* weights, InTensors in, OutTensors out,
                      double padding_fill, Buffer reserve) {
  const Model model = rnn.ModelFor(batch);
  const bool training = mode == CUDNN_FWD_MODE_TRAINING;
  SIMGPU_REQUIRE(weights && in.steps && out.steps, kBadParam);
  SIMGPU_REQUIRE(InputMatches(model, batch), kBadParam);
  SIMGPU_REQUIRE(!training || Fits(reserve, model, batch), kBadParam);
  SIMGPU_REQUIRE(PaddingIsAllowed(rnn, batch), kExecutionFailed);
  // Evidence: JAX issue 17966.
  SIMGPU_REQUIRE(batch.RowsOfLength(0) < batch.rows(), kExecutionFailed);
  SIMGPU_REQUIRE(!ToldToFail("forward"), kExecutionFailed);

  const Vector parameters = Load(model.type, weights, model.parameters());
  const DropoutDraw dropout =
      training ? DrawDropout(rnn.dropout) : DropoutDraw{};
  const BatchValues inputs(model, batch, model.input_size, in);
  if (training) {
    ReserveSpace::Record record{};
    record.x = Digest(inputs.steps());
    record.hx = Digest(inputs.h());
    record.cx = Digest(inputs.c());
    record.weights = Digest(parameters);
    record.dropout = dropout;
    ReserveSpace(model, batch, reserve.memory).SaveForward(record, in.steps);
  }

  const Network network(model, parameters, dropout);
  BatchValues outputs(model, batch, model.y_size());
  for (int row = 0; row < batch.rows(); ++row) {
    // NVIDIA does not say what an empty row's results are: they stay NaN.
    if (batch.lengths[row] == 0) continue;
    std::vector<Tape> tapes;
    outputs.SetRow(row, network.Forward(row, inputs.Row(row), tapes),
                   padding_fill);
  }
  outputs.StoreTo(out);
  rnn.in_use_until = Due();
  ++forward_calls;
  WriteToJournal("forward", "");
  return kSuccess;
}

cudnnStatus_t BackwardData(const cudnnRNNStruct& rnn,
                           const cudnnRNNDataStruct& batch, const void* weights,
                           const void* hx, const void* cx, InTensors d_out,
                           OutTensors d_in, Buffer reserve) {
  const Model model = rnn.ModelFor(batch);
  SIMGPU_REQUIRE(weights && d_out.steps && d_in.steps, kBadParam);
  SIMGPU_REQUIRE(InputMatches(model, batch), kBadParam);
  SIMGPU_REQUIRE(Fits(reserve, model, batch), kBadParam);
  SIMGPU_REQUIRE(PaddingIsAllowed(rnn, batch), kExecutionFailed);
  // Evidence: JAX issue 17966.
  SIMGPU_REQUIRE(batch.RowsOfLength(0) == 0, kExecutionFailed);
  SIMGPU_REQUIRE(!ToldToFail("backward"), kExecutionFailed);

  ReserveSpace space(model, batch, reserve.memory);
  const Vector parameters = Load(model.type, weights, model.parameters());
  const BatchValues inputs(model, batch, model.input_size, {space.x(), hx, cx});
  ReserveSpace::Record record;
  // A backward pass uses the reserve space up. Evidence: TensorFlow issue 26331.
  const bool follows_forward =
      space.ReadRecord(&record) && !record.has_weight_gradient &&
      record.x == Digest(inputs.steps()) && record.hx == Digest(inputs.h()) &&
      record.cx == Digest(inputs.c()) && record.weights == Digest(parameters);

  BatchValues d_inputs(model, batch, model.input_size);
  Vector d_weights(model.parameters(), follows_forward ? 0 : kUnspecified);
  if (follows_forward) {
    const Network network(model, parameters, record.dropout);
    const BatchValues d_outputs(model, batch, model.y_size(), d_out);
    for (int row = 0; row < batch.rows(); ++row) {
      std::vector<Tape> tapes;
      network.Forward(row, inputs.Row(row), tapes);
      // That dx is zero at padded steps is assumed: TensorFlow relies on it.
      d_inputs.SetRow(
          row, network.Backward(row, d_outputs.Row(row), tapes, d_weights),
          /*padding=*/0);
    }
  }
  d_inputs.StoreTo(d_in);
  space.SaveWeightGradient(record, d_weights);
  ++backward_calls;
  WriteToJournal("backward", "");
  return kSuccess;
}

cudnnStatus_t BackwardWeights(const cudnnRNNStruct& rnn,
                              const cudnnRNNDataStruct& batch, const void* x,
                              const void* hx, void* d_weights, Buffer reserve) {
  const Model model = rnn.ModelFor(batch);
  SIMGPU_REQUIRE(x && d_weights, kBadParam);
  SIMGPU_REQUIRE(InputMatches(model, batch), kBadParam);
  SIMGPU_REQUIRE(Fits(reserve, model, batch), kBadParam);
  SIMGPU_REQUIRE(PaddingIsAllowed(rnn, batch), kExecutionFailed);
  SIMGPU_REQUIRE(batch.RowsOfLength(0) == 0, kExecutionFailed);
  SIMGPU_REQUIRE(!ToldToFail("backward_weights"), kExecutionFailed);

  // Hardware multiplies by this x and hx, so a gradient that was computed from
  // forward's is right only if they are the same.
  const ReserveSpace space(model, batch, reserve.memory);
  const BatchValues inputs(model, batch, model.input_size, {x, hx, nullptr});
  ReserveSpace::Record record;
  const bool follows_backward_data =
      space.ReadRecord(&record) && record.has_weight_gradient &&
      record.x == Digest(inputs.steps()) && record.hx == Digest(inputs.h());

  const Vector gradient = space.WeightGradient();
  Vector sum = Load(model.type, d_weights, model.parameters());
  for (size_t i = 0; i < sum.size(); ++i) {
    sum[i] += follows_backward_data ? gradient[i] : kUnspecified;
  }
  Store(model.type, sum, d_weights);
  rnn.in_use_until = Due();
  return kSuccess;
}

}  // namespace simgpu
