// Simulated libcudnn: the size of the weight space and its parameters' places.
#include <cstdint>

#include "common/calls.h"
#include "cudnn/descriptors.h"
#include "cudnn/elements.h"
#include "cudnn/status.h"

namespace simgpu {
namespace {

constexpr int kProjectionId = 8;

enum class Parameter { kMatrix, kBias };

// Ids count the input gates, then the recurrent gates, then the projection.
// A parameter that the model lacks has no rows.
Region FindParameter(const Model& model, int pseudo_layer, int id,
                     Parameter kind) {
  const bool matrix = kind == Parameter::kMatrix;
  if (id >= 2 * model.gates()) {
    return matrix ? model.ProjectionWeights(pseudo_layer) : Region{};
  }
  const Region all_gates = id < model.gates()
                               ? (matrix ? model.InputWeights(pseudo_layer)
                                         : model.InputBias(pseudo_layer))
                               : (matrix ? model.RecurrentWeights(pseudo_layer)
                                         : model.RecurrentBias(pseudo_layer));
  const size_t gate = id % model.gates();
  return {all_gates.offset + gate * model.hidden_size * all_gates.columns,
          model.hidden_size, all_gates.columns};
}

cudnnStatus_t DescribeParameter(const Model& model, int pseudo_layer, int id,
                                Parameter kind, const void* weights,
                                cudnnTensorStruct* shape, void** address) {
  SIMGPU_REQUIRE(pseudo_layer >= 0 && pseudo_layer < model.pseudo_layers(),
                 kBadParam);
  SIMGPU_REQUIRE(id >= 0 && id <= kProjectionId, kBadParam);
  const Region region = FindParameter(model, pseudo_layer, id, kind);
  if (region.rows == 0) {
    SetIfWanted(shape, cudnnTensorStruct{model.type, {}});
    SetIfWanted(address, nullptr);
    return kSuccess;
  }
  SetIfWanted(shape,
              cudnnTensorStruct{model.type, {1, region.rows, region.columns}});
  // As integers, because TensorFlow passes null weights to get offsets.
  SetIfWanted(address, reinterpret_cast<void*>(
                           reinterpret_cast<uintptr_t>(weights) +
                           region.offset * ElementBytes(model.type)));
  return kSuccess;
}

size_t WeightBytes(const Model& model) {
  return model.parameters() * ElementBytes(model.type);
}

}  // namespace

extern "C" {

cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t,
                                         cudnnRNNDescriptor_t rnn,
                                         size_t* bytes) {
  SIMGPU_CALL();
  *bytes = WeightBytes(rnn->model);
  return kSuccess;
}

cudnnStatus_t cudnnGetRNNWeightParams(
    cudnnHandle_t, cudnnRNNDescriptor_t rnn, int32_t pseudo_layer, size_t,
    const void* weights, int32_t id, cudnnTensorDescriptor_t matrix_shape,
    void** matrix, cudnnTensorDescriptor_t bias_shape, void** bias) {
  SIMGPU_CALL();
  if (cudnnStatus_t error =
          DescribeParameter(rnn->model, pseudo_layer, id, Parameter::kMatrix,
                            weights, matrix_shape, matrix)) {
    return error;
  }
  return DescribeParameter(rnn->model, pseudo_layer, id, Parameter::kBias,
                           weights, bias_shape, bias);
}

cudnnStatus_t cudnnGetRNNParamsSize(cudnnHandle_t, cudnnRNNDescriptor_t rnn,
                                    cudnnTensorDescriptor_t x, size_t* bytes,
                                    cudnnDataType_t) {
  SIMGPU_CALL();
  *bytes = WeightBytes(rnn->ModelFor(*x));
  return kSuccess;
}

cudnnStatus_t cudnnGetRNNLinLayerMatrixParams(
    cudnnHandle_t, cudnnRNNDescriptor_t rnn, int pseudo_layer,
    cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t, const void* weights,
    int id, cudnnFilterDescriptor_t shape, void** matrix) {
  SIMGPU_CALL();
  return DescribeParameter(rnn->ModelFor(*x), pseudo_layer, id,
                           Parameter::kMatrix, weights, shape, matrix);
}

cudnnStatus_t cudnnGetRNNLinLayerBiasParams(
    cudnnHandle_t, cudnnRNNDescriptor_t rnn, int pseudo_layer,
    cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t, const void* weights,
    int id, cudnnFilterDescriptor_t shape, void** bias) {
  SIMGPU_CALL();
  return DescribeParameter(rnn->ModelFor(*x), pseudo_layer, id,
                           Parameter::kBias, weights, shape, bias);
}

}  // extern "C"
}  // namespace simgpu
