// Simulated libcudnn: descriptors. None needs a device.
#include "cudnn/descriptors.h"

#include <atomic>
#include <cstdint>

#include "common/calls.h"
#include "cudnn/dropout.h"
#include "cudnn/elements.h"
#include "cudnn/status.h"

namespace simgpu {
namespace {

std::atomic<long> live_rnn_descriptors{0};
std::atomic<long> zero_lengths_seen{0};
std::atomic<long> destroyed_in_use{0};

cudnnStatus_t GetDimensions(const cudnnTensorStruct& tensor, int wanted,
                            cudnnDataType_t* type, int* rank, int* dimensions) {
  *type = tensor.type;
  *rank = tensor.dimensions.size();
  std::copy_n(tensor.dimensions.begin(), std::min(wanted, *rank), dimensions);
  return kSuccess;
}

// Evidence for the refused sizes: cuDNN 8.6.0, called on the host.
cudnnStatus_t SetRnn(cudnnRNNDescriptor_t rnn, const cudnnRNNStruct& value,
                     cudnnRNNAlgo_t algorithm, cudnnRNNInputMode_t input_mode) {
  const Model& model = value.model;
  SIMGPU_REQUIRE(model.hidden_size > 0 && model.layers > 0, kBadParam);
  SIMGPU_REQUIRE(model.output_size > 0, kBadParam);
  SIMGPU_REQUIRE(model.output_size <= model.hidden_size, kNotSupported);
  SIMGPU_REQUIRE(model.is_lstm() || !model.projected(), kNotSupported);
  if (input_mode != CUDNN_LINEAR_INPUT) Fatal("skip_input is not simulated");
  if (!IsRnnType(model.type))
    Fatal("data type %d is not simulated", model.type);
  // TensorFlow's autotuner then settles on the one algorithm that is simulated.
  SIMGPU_REQUIRE(algorithm == CUDNN_RNN_ALGO_STANDARD, kNotSupported);
  *rnn = value;
  return kSuccess;
}

cudnnStatus_t GetRnn(const cudnnRNNStruct& rnn, int* hidden_size, int* layers,
                     cudnnDropoutDescriptor_t* dropout,
                     cudnnRNNInputMode_t* input_mode,
                     cudnnDirectionMode_t* direction, cudnnRNNMode_t* mode,
                     cudnnRNNAlgo_t* algorithm, cudnnDataType_t* precision) {
  SetIfWanted(hidden_size, rnn.model.hidden_size);
  SetIfWanted(layers, rnn.model.layers);
  SetIfWanted(dropout, rnn.dropout);
  SetIfWanted(input_mode, CUDNN_LINEAR_INPUT);
  SetIfWanted(direction, rnn.model.directions == 2 ? CUDNN_BIDIRECTIONAL
                                                   : CUDNN_UNIDIRECTIONAL);
  SetIfWanted(mode, rnn.model.mode);
  SetIfWanted(algorithm, CUDNN_RNN_ALGO_STANDARD);
  SetIfWanted(precision, rnn.math_precision);
  return kSuccess;
}

int Directions(cudnnDirectionMode_t mode) {
  return mode == CUDNN_BIDIRECTIONAL ? 2 : 1;
}

}  // namespace

extern "C" {

long simgpu_live_rnn_descriptors() { return live_rnn_descriptors; }
long simgpu_zero_lengths_seen() { return zero_lengths_seen; }
long simgpu_rnn_descriptors_destroyed_in_use() { return destroyed_in_use; }

#define SIMGPU_DESCRIPTOR_LIFETIME(Kind)                                      \
  cudnnStatus_t cudnnCreate##Kind##Descriptor(cudnn##Kind##Struct** made) {   \
    SIMGPU_CALL();                                                            \
    *made = new cudnn##Kind##Struct();                                        \
    return kSuccess;                                                          \
  }                                                                           \
  cudnnStatus_t cudnnDestroy##Kind##Descriptor(cudnn##Kind##Struct* unused) { \
    SIMGPU_CALL();                                                            \
    delete unused;                                                            \
    return kSuccess;                                                          \
  }

SIMGPU_DESCRIPTOR_LIFETIME(Tensor)
SIMGPU_DESCRIPTOR_LIFETIME(Filter)
SIMGPU_DESCRIPTOR_LIFETIME(Dropout)
SIMGPU_DESCRIPTOR_LIFETIME(RNNData)

// Tensors and filters.

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor,
                                         cudnnDataType_t type, int rank,
                                         const int* dimensions, const int*) {
  SIMGPU_CALL();
  for (int i = 0; i < rank; ++i) SIMGPU_REQUIRE(dimensions[i] > 0, kBadParam);
  *tensor = {type, {dimensions, dimensions + rank}};
  return kSuccess;
}

cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t tensor,
                                         int wanted, cudnnDataType_t* type,
                                         int* rank, int* dimensions,
                                         int* strides) {
  SIMGPU_CALL();
  int stride = 1;
  for (int i = tensor->dimensions.size(); strides && i-- > 0;) {
    if (i < wanted) strides[i] = stride;
    stride *= tensor->dimensions[i];
  }
  return GetDimensions(*tensor, wanted, type, rank, dimensions);
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filter,
                                         cudnnDataType_t type,
                                         cudnnTensorFormat_t, int rank,
                                         const int* dimensions) {
  SIMGPU_CALL();
  *filter = {{type, {dimensions, dimensions + rank}}};
  return kSuccess;
}

cudnnStatus_t cudnnGetFilterNdDescriptor(cudnnFilterDescriptor_t filter,
                                         int wanted, cudnnDataType_t* type,
                                         cudnnTensorFormat_t* format, int* rank,
                                         int* dimensions) {
  SIMGPU_CALL();
  *format = CUDNN_TENSOR_NCHW;
  return GetDimensions(*filter, wanted, type, rank, dimensions);
}

// Dropout.

cudnnStatus_t cudnnDropoutGetStatesSize(cudnnHandle_t, size_t* bytes) {
  SIMGPU_CALL();
  *bytes = sizeof(DropoutGenerator);
  return kSuccess;
}

// TensorFlow passes null states when it only wants parameter sizes.
cudnnStatus_t cudnnSetDropoutDescriptor(cudnnDropoutDescriptor_t dropout,
                                        cudnnHandle_t, float probability,
                                        void* states, size_t bytes,
                                        unsigned long long seed) {
  SIMGPU_CALL();
  SIMGPU_REQUIRE(probability >= 0 && probability <= 1, kBadParam);
  SIMGPU_REQUIRE(!states || bytes >= sizeof(DropoutGenerator), kBadParam);
  if (states != nullptr) DropoutGenerator::Seed(states, seed);
  *dropout = {probability, states};
  return kSuccess;
}

// Batches of sequences. Evidence: cuDNN 7.6.5 and 8.0.5 to 9.29, called on the
// host. Only 7.6.5 refuses a zero length; all refuse a negative or long one,
// and all read paddingFill at the tensor's own width.

cudnnStatus_t cudnnSetRNNDataDescriptor(cudnnRNNDataDescriptor_t data,
                                        cudnnDataType_t type,
                                        cudnnRNNDataLayout_t layout,
                                        int max_length, int rows,
                                        int vector_size, const int* lengths,
                                        void* padding_fill) {
  SIMGPU_CALL();
  SIMGPU_REQUIRE(max_length > 0 && rows > 0 && vector_size > 0 && lengths,
                 kBadParam);
  if (!IsRnnType(type)) Fatal("data type %d is not simulated", type);
  if (layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED) {
    Fatal("the packed layout is not simulated");
  }
  zero_lengths_seen += std::count(lengths, lengths + rows, 0);
  const int min_length =
      BoolSwitch("SIMGPU_REJECT_ZERO_LENGTH", kCudnnMajor == 7) ? 1 : 0;
  for (int row = 0; row < rows; ++row) {
    SIMGPU_REQUIRE(lengths[row] >= min_length && lengths[row] <= max_length,
                   kBadParam);
  }
  double fill = padding_fill ? Load(type, padding_fill, 1)[0] : kUnspecified;
  // For a caller that is known to pass a float: the 4 bytes after it are
  // whatever the stack held, which in some builds happens to be zero.
  if (type == CUDNN_DATA_DOUBLE && BoolSwitch("SIMGPU_FLOAT_PADDING_FILL")) {
    fill = kUnspecified;
  }
  *data = {type,
           layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED,
           max_length,
           vector_size,
           {lengths, lengths + rows},
           fill};
  return kSuccess;
}

cudnnStatus_t cudnnGetRNNDataDescriptor(cudnnRNNDataDescriptor_t data,
                                        cudnnDataType_t* type,
                                        cudnnRNNDataLayout_t* layout,
                                        int* max_length, int* rows,
                                        int* vector_size, int wanted,
                                        int* lengths, void* padding_fill) {
  SIMGPU_CALL();
  *type = data->type;
  *layout = data->time_major ? CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED
                             : CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED;
  *max_length = data->max_length;
  *rows = data->rows();
  *vector_size = data->vector_size;
  std::copy_n(data->lengths.begin(), std::min(wanted, *rows), lengths);
  Store(data->type, {data->padding_fill}, padding_fill);
  return kSuccess;
}

// RNNs.

cudnnStatus_t cudnnCreateRNNDescriptor(cudnnRNNDescriptor_t* rnn) {
  SIMGPU_CALL();
  *rnn = new cudnnRNNStruct();
  ++live_rnn_descriptors;
  return kSuccess;
}

cudnnStatus_t cudnnDestroyRNNDescriptor(cudnnRNNDescriptor_t rnn) {
  SIMGPU_CALL();
  if (rnn == nullptr) return kSuccess;
  --live_rnn_descriptors;
  if (Clock::now() < rnn->in_use_until) ++destroyed_in_use;
  delete rnn;
  return kSuccess;
}

cudnnStatus_t cudnnSetRNNDescriptor_v8(
    cudnnRNNDescriptor_t rnn, cudnnRNNAlgo_t algorithm, cudnnRNNMode_t mode,
    cudnnRNNBiasMode_t bias_mode, cudnnDirectionMode_t direction,
    cudnnRNNInputMode_t input_mode, cudnnDataType_t type,
    cudnnDataType_t precision, cudnnMathType_t, int32_t input_size,
    int32_t hidden_size, int32_t projection_size, int32_t layers,
    cudnnDropoutDescriptor_t dropout, uint32_t flags) {
  SIMGPU_CALL();
  SIMGPU_REQUIRE(input_size > 0, kBadParam);
  if (bias_mode != CUDNN_RNN_DOUBLE_BIAS) {
    Fatal("bias mode %d is not simulated", bias_mode);
  }
  const Model model{mode,
                    type,
                    input_size,
                    hidden_size,
                    projection_size,
                    layers,
                    Directions(direction)};
  const bool padded_io = flags & CUDNN_RNN_PADDED_IO_ENABLED;
  return SetRnn(rnn, {model, precision, dropout, padded_io}, algorithm,
                input_mode);
}

cudnnStatus_t cudnnGetRNNDescriptor_v8(
    cudnnRNNDescriptor_t rnn, cudnnRNNAlgo_t* algorithm, cudnnRNNMode_t* mode,
    cudnnRNNBiasMode_t* bias_mode, cudnnDirectionMode_t* direction,
    cudnnRNNInputMode_t* input_mode, cudnnDataType_t* type,
    cudnnDataType_t* precision, cudnnMathType_t* math_type, int32_t* input_size,
    int32_t* hidden_size, int32_t* projection_size, int32_t* layers,
    cudnnDropoutDescriptor_t* dropout, uint32_t* flags) {
  SIMGPU_CALL();
  SetIfWanted(bias_mode, CUDNN_RNN_DOUBLE_BIAS);
  SetIfWanted(type, rnn->model.type);
  SetIfWanted(math_type, CUDNN_DEFAULT_MATH);
  SetIfWanted(input_size, rnn->model.input_size);
  SetIfWanted(projection_size, rnn->model.output_size);
  SetIfWanted(flags, rnn->padded_io ? CUDNN_RNN_PADDED_IO_ENABLED : 0);
  return GetRnn(*rnn, hidden_size, layers, dropout, input_mode, direction, mode,
                algorithm, precision);
}

// RNNs in cuDNN 7's style, where later calls add padding and projection.

cudnnStatus_t cudnnSetRNNDescriptor_v6(
    cudnnHandle_t, cudnnRNNDescriptor_t rnn, int hidden_size, int layers,
    cudnnDropoutDescriptor_t dropout, cudnnRNNInputMode_t input_mode,
    cudnnDirectionMode_t direction, cudnnRNNMode_t mode,
    cudnnRNNAlgo_t algorithm, cudnnDataType_t precision) {
  SIMGPU_CALL();
  const Model model{mode,        precision, /*input_size=*/0,     hidden_size,
                    hidden_size, layers,    Directions(direction)};
  return SetRnn(rnn, {model, precision, dropout, /*padded_io=*/false},
                algorithm, input_mode);
}

cudnnStatus_t cudnnGetRNNDescriptor_v6(
    cudnnHandle_t, cudnnRNNDescriptor_t rnn, int* hidden_size, int* layers,
    cudnnDropoutDescriptor_t* dropout, cudnnRNNInputMode_t* input_mode,
    cudnnDirectionMode_t* direction, cudnnRNNMode_t* mode,
    cudnnRNNAlgo_t* algorithm, cudnnDataType_t* precision) {
  SIMGPU_CALL();
  return GetRnn(*rnn, hidden_size, layers, dropout, input_mode, direction, mode,
                algorithm, precision);
}

// cuDNN 7's name for the same call.
cudnnStatus_t cudnnGetRNNDescriptor(
    cudnnHandle_t, cudnnRNNDescriptor_t rnn, int* hidden_size, int* layers,
    cudnnDropoutDescriptor_t* dropout, cudnnRNNInputMode_t* input_mode,
    cudnnDirectionMode_t* direction, cudnnRNNMode_t* mode,
    cudnnRNNAlgo_t* algorithm, cudnnDataType_t* precision) {
  SIMGPU_CALL();
  return GetRnn(*rnn, hidden_size, layers, dropout, input_mode, direction, mode,
                algorithm, precision);
}

cudnnStatus_t cudnnSetRNNPaddingMode(cudnnRNNDescriptor_t rnn, unsigned mode) {
  SIMGPU_CALL();
  rnn->padded_io = mode == CUDNN_RNN_PADDED_IO_ENABLED;
  return kSuccess;
}

SIMGPU_NO_OP(cudnnStatus_t, cudnnSetRNNMatrixMathType, cudnnRNNDescriptor_t,
             cudnnMathType_t)

cudnnStatus_t cudnnSetRNNProjectionLayers(cudnnHandle_t,
                                          cudnnRNNDescriptor_t rnn,
                                          int recurrent_size, int output_size) {
  SIMGPU_CALL();
  SIMGPU_REQUIRE(output_size == 0, kNotSupported);
  cudnnRNNStruct projected = *rnn;
  projected.model.output_size = recurrent_size;
  return SetRnn(rnn, projected, CUDNN_RNN_ALGO_STANDARD, CUDNN_LINEAR_INPUT);
}

cudnnStatus_t cudnnGetRNNProjectionLayers(cudnnHandle_t,
                                          cudnnRNNDescriptor_t rnn,
                                          int* recurrent_size,
                                          int* output_size) {
  SIMGPU_CALL();
  *recurrent_size = rnn->model.output_size;
  *output_size = 0;
  return kSuccess;
}

}  // extern "C"
}  // namespace simgpu
