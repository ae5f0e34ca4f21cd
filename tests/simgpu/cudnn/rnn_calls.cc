// Simulated libcudnn: the three generations of calls that run an RNN.
#include <algorithm>
#include <cstdint>

#include "common/calls.h"
#include "cudnn/passes.h"
#include "cudnn/reserve_space.h"
#include "cudnn/status.h"

namespace simgpu {
namespace {

using Handle = cudnnHandle_t;
using RnnDesc = cudnnRNNDescriptor_t;
using DataDesc = cudnnRNNDataDescriptor_t;
using TensorDesc = cudnnTensorDescriptor_t;
using FilterDesc = cudnnFilterDescriptor_t;

// Unused, but not zero, so that the caller's allocation code runs.
constexpr size_t kWorkSpaceBytes = 256;

// Assumed from the API: devSeqLengths must be a copy of the descriptor's.
bool SameLengths(DataDesc batch, const int32_t* device_lengths) {
  return device_lengths && std::equal(batch->lengths.begin(),
                                      batch->lengths.end(), device_lengths);
}

// TensorFlow repeats one descriptor for every step, so all rows are full.
cudnnRNNDataStruct FullBatch(int length, const TensorDesc* steps) {
  const cudnnTensorStruct& step = *steps[0];
  return {step.type,
          /*time_major=*/true, length,
          step.dimensions[1],  std::vector<int>(step.dimensions[0], length),
          kUnspecified};
}

size_t ReserveBytes(RnnDesc rnn, const cudnnRNNDataStruct& batch) {
  return ReserveSpace::Bytes(rnn->ModelFor(batch), batch);
}

}  // namespace

extern "C" {

// cuDNN 8 and 9, with sequence lengths.

cudnnStatus_t cudnnGetRNNTempSpaceSizes(Handle, RnnDesc rnn,
                                        cudnnForwardMode_t mode, DataDesc batch,
                                        size_t* work_bytes,
                                        size_t* reserve_bytes) {
  SIMGPU_CALL();
  SetIfWanted(work_bytes, kWorkSpaceBytes);
  SetIfWanted(reserve_bytes,
              mode == CUDNN_FWD_MODE_TRAINING ? ReserveBytes(rnn, *batch) : 0);
  return kSuccess;
}

cudnnStatus_t cudnnRNNForward(Handle, RnnDesc rnn, cudnnForwardMode_t mode,
                              const int32_t* lengths, DataDesc batch,
                              const void* x, DataDesc y_desc, void* y,
                              TensorDesc, const void* hx, void* hy, TensorDesc,
                              const void* cx, void* cy, size_t,
                              const void* weights, size_t, void*,
                              size_t reserve_bytes, void* reserve) {
  SIMGPU_CALL();
  SIMGPU_REQUIRE(SameLengths(batch, lengths), kBadParam);
  return Forward(*rnn, *batch, mode, weights, {x, hx, cx}, {y, hy, cy},
                 y_desc->padding_fill, {reserve, reserve_bytes});
}

cudnnStatus_t cudnnRNNBackwardData_v8(
    Handle, RnnDesc rnn, const int32_t* lengths, DataDesc, const void*,
    const void* dy, DataDesc batch, void* dx, TensorDesc, const void* hx,
    const void* dhy, void* dhx, TensorDesc, const void* cx, const void* dcy,
    void* dcx, size_t, const void* weights, size_t, void*, size_t reserve_bytes,
    void* reserve) {
  SIMGPU_CALL();
  SIMGPU_REQUIRE(SameLengths(batch, lengths), kBadParam);
  return BackwardData(*rnn, *batch, weights, hx, cx, {dy, dhy, dcy},
                      {dx, dhx, dcx}, {reserve, reserve_bytes});
}

cudnnStatus_t cudnnRNNBackwardWeights_v8(Handle, RnnDesc rnn,
                                         cudnnWgradMode_t mode,
                                         const int32_t* lengths, DataDesc batch,
                                         const void* x, TensorDesc,
                                         const void* hx, DataDesc, const void*,
                                         size_t, void* d_weights, size_t, void*,
                                         size_t reserve_bytes, void* reserve) {
  SIMGPU_CALL();
  if (mode != CUDNN_WGRAD_MODE_ADD)
    Fatal("CUDNN_WGRAD_MODE_SET is not simulated");
  SIMGPU_REQUIRE(SameLengths(batch, lengths), kBadParam);
  return BackwardWeights(*rnn, *batch, x, hx, d_weights,
                         {reserve, reserve_bytes});
}

// cuDNN 7 and 8.0, with sequence lengths.

cudnnStatus_t cudnnRNNForwardInferenceEx(
    Handle, RnnDesc rnn, DataDesc batch, const void* x, TensorDesc,
    const void* hx, TensorDesc, const void* cx, FilterDesc, const void* weights,
    DataDesc y_desc, void* y, TensorDesc, void* hy, TensorDesc, void* cy,
    DataDesc, const void*, DataDesc, void*, DataDesc, void*, DataDesc, void*,
    void*, size_t) {
  SIMGPU_CALL();
  return Forward(*rnn, *batch, CUDNN_FWD_MODE_INFERENCE, weights, {x, hx, cx},
                 {y, hy, cy}, y_desc->padding_fill, {});
}

cudnnStatus_t cudnnRNNForwardTrainingEx(
    Handle, RnnDesc rnn, DataDesc batch, const void* x, TensorDesc,
    const void* hx, TensorDesc, const void* cx, FilterDesc, const void* weights,
    DataDesc y_desc, void* y, TensorDesc, void* hy, TensorDesc, void* cy,
    DataDesc, const void*, DataDesc, void*, DataDesc, void*, DataDesc, void*,
    void*, size_t, void* reserve, size_t reserve_bytes) {
  SIMGPU_CALL();
  return Forward(*rnn, *batch, CUDNN_FWD_MODE_TRAINING, weights, {x, hx, cx},
                 {y, hy, cy}, y_desc->padding_fill, {reserve, reserve_bytes});
}

cudnnStatus_t cudnnRNNBackwardDataEx(
    Handle, RnnDesc rnn, DataDesc, const void*, DataDesc, const void* dy,
    DataDesc, const void*, TensorDesc, const void* dhy, TensorDesc,
    const void* dcy, FilterDesc, const void* weights, TensorDesc,
    const void* hx, TensorDesc, const void* cx, DataDesc batch, void* dx,
    TensorDesc, void* dhx, TensorDesc, void* dcx, DataDesc, void*, void*,
    size_t, void* reserve, size_t reserve_bytes) {
  SIMGPU_CALL();
  return BackwardData(*rnn, *batch, weights, hx, cx, {dy, dhy, dcy},
                      {dx, dhx, dcx}, {reserve, reserve_bytes});
}

cudnnStatus_t cudnnRNNBackwardWeightsEx(Handle, RnnDesc rnn, DataDesc batch,
                                        const void* x, TensorDesc,
                                        const void* hx, DataDesc, const void*,
                                        void*, size_t, FilterDesc,
                                        void* d_weights, void* reserve,
                                        size_t reserve_bytes) {
  SIMGPU_CALL();
  return BackwardWeights(*rnn, *batch, x, hx, d_weights,
                         {reserve, reserve_bytes});
}

// cuDNN 7 and 8, without sequence lengths. The Ex calls share the two sizes.

cudnnStatus_t cudnnGetRNNWorkspaceSize(Handle, RnnDesc, int, const TensorDesc*,
                                       size_t* bytes) {
  SIMGPU_CALL();
  *bytes = kWorkSpaceBytes;
  return kSuccess;
}

cudnnStatus_t cudnnGetRNNTrainingReserveSize(Handle, RnnDesc rnn, int length,
                                             const TensorDesc* steps,
                                             size_t* bytes) {
  SIMGPU_CALL();
  *bytes = ReserveBytes(rnn, FullBatch(length, steps));
  return kSuccess;
}

cudnnStatus_t cudnnRNNForwardInference(Handle, RnnDesc rnn, int length,
                                       const TensorDesc* steps, const void* x,
                                       TensorDesc, const void* hx, TensorDesc,
                                       const void* cx, FilterDesc,
                                       const void* weights, const TensorDesc*,
                                       void* y, TensorDesc, void* hy,
                                       TensorDesc, void* cy, void*, size_t) {
  SIMGPU_CALL();
  return Forward(*rnn, FullBatch(length, steps), CUDNN_FWD_MODE_INFERENCE,
                 weights, {x, hx, cx}, {y, hy, cy}, kUnspecified, {});
}

cudnnStatus_t cudnnRNNForwardTraining(
    Handle, RnnDesc rnn, int length, const TensorDesc* steps, const void* x,
    TensorDesc, const void* hx, TensorDesc, const void* cx, FilterDesc,
    const void* weights, const TensorDesc*, void* y, TensorDesc, void* hy,
    TensorDesc, void* cy, void*, size_t, void* reserve, size_t reserve_bytes) {
  SIMGPU_CALL();
  return Forward(*rnn, FullBatch(length, steps), CUDNN_FWD_MODE_TRAINING,
                 weights, {x, hx, cx}, {y, hy, cy}, kUnspecified,
                 {reserve, reserve_bytes});
}

cudnnStatus_t cudnnRNNBackwardData(
    Handle, RnnDesc rnn, int length, const TensorDesc*, const void*,
    const TensorDesc*, const void* dy, TensorDesc, const void* dhy, TensorDesc,
    const void* dcy, FilterDesc, const void* weights, TensorDesc,
    const void* hx, TensorDesc, const void* cx, const TensorDesc* steps,
    void* dx, TensorDesc, void* dhx, TensorDesc, void* dcx, void*, size_t,
    void* reserve, size_t reserve_bytes) {
  SIMGPU_CALL();
  return BackwardData(*rnn, FullBatch(length, steps), weights, hx, cx,
                      {dy, dhy, dcy}, {dx, dhx, dcx}, {reserve, reserve_bytes});
}

cudnnStatus_t cudnnRNNBackwardWeights(Handle, RnnDesc rnn, int length,
                                      const TensorDesc* steps, const void* x,
                                      TensorDesc, const void* hx,
                                      const TensorDesc*, const void*,
                                      const void*, size_t, FilterDesc,
                                      void* d_weights, const void* reserve,
                                      size_t reserve_bytes) {
  SIMGPU_CALL();
  return BackwardWeights(*rnn, FullBatch(length, steps), x, hx, d_weights,
                         {reserve, reserve_bytes});
}

}  // extern "C"
}  // namespace simgpu
