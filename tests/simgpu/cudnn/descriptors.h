// The structs behind cuDNN's opaque descriptor handles.
#ifndef SIMGPU_CUDNN_DESCRIPTORS_H_
#define SIMGPU_CUDNN_DESCRIPTORS_H_

#include <cudnn.h>

#include <algorithm>
#include <vector>

#include "common/lag.h"
#include "cudnn/model.h"

struct cudnnTensorStruct {
  cudnnDataType_t type;
  std::vector<int> dimensions;
};

struct cudnnFilterStruct : cudnnTensorStruct {};

struct cudnnDropoutStruct {
  float probability;
  void* states;
};

// A batch of padded sequences.
struct cudnnRNNDataStruct {
  cudnnDataType_t type;
  bool time_major;
  int max_length;
  int vector_size;
  std::vector<int> lengths;
  double padding_fill;

  int rows() const { return lengths.size(); }
  int RowsOfLength(int length) const {
    return std::count(lengths.begin(), lengths.end(), length);
  }
  size_t positions() const { return lengths.size() * max_length; }
  size_t Position(size_t row, size_t time) const {
    return time_major ? time * rows() + row : row * max_length + time;
  }
};

struct cudnnRNNStruct {
  simgpu::Model model;
  cudnnDataType_t math_precision;
  cudnnDropoutDescriptor_t dropout;
  bool padded_io;
  // When the last call that was given this descriptor will have run.
  mutable simgpu::Clock::time_point in_use_until = {};

  // cudnnSetRNNDescriptor_v6 gives neither input size nor data type, so such a
  // descriptor takes them from the x of each call.
  simgpu::Model ModelFor(cudnnDataType_t x_type, int x_size) const {
    simgpu::Model result = model;
    if (result.input_size == 0) {
      result.type = x_type;
      result.input_size = x_size;
    }
    return result;
  }
  simgpu::Model ModelFor(const cudnnRNNDataStruct& x) const {
    return ModelFor(x.type, x.vector_size);
  }
  simgpu::Model ModelFor(const cudnnTensorStruct& x_step) const {
    return ModelFor(x_step.type, x_step.dimensions[1]);
  }
};

namespace simgpu {

// For results that the caller may decline with a null pointer.
template <typename T, typename Value>
void SetIfWanted(T* to, Value value) {
  if (to != nullptr) *to = static_cast<T>(value);
}

}  // namespace simgpu

#endif  // SIMGPU_CUDNN_DESCRIPTORS_H_
