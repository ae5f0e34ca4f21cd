// The three passes over a batch, with cuDNN's rules. Every generation of
// cuDNN's API ends up here.
#ifndef SIMGPU_CUDNN_PASSES_H_
#define SIMGPU_CUDNN_PASSES_H_

#include <cudnn.h>

#include "cudnn/batch_values.h"
#include "cudnn/descriptors.h"

namespace simgpu {

// The caller's reserve space.
struct Buffer {
  const void* memory;
  size_t bytes;
};

// `reserve` is ignored in inference.
cudnnStatus_t Forward(const cudnnRNNStruct& rnn,
                      const cudnnRNNDataStruct& batch, cudnnForwardMode_t mode,
                      const void* weights, InTensors in, OutTensors out,
                      double padding_fill, Buffer reserve);

cudnnStatus_t BackwardData(const cudnnRNNStruct& rnn,
                           const cudnnRNNDataStruct& batch, const void* weights,
                           const void* hx, const void* cx, InTensors d_out,
                           OutTensors d_in, Buffer reserve);

// Adds to `d_weights`.
cudnnStatus_t BackwardWeights(const cudnnRNNStruct& rnn,
                              const cudnnRNNDataStruct& batch, const void* x,
                              const void* hx, void* d_weights, Buffer reserve);

}  // namespace simgpu

#endif  // SIMGPU_CUDNN_PASSES_H_
