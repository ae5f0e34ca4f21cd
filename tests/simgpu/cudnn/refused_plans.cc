// Simulated libcudnn: a graph API that offers one engine and refuses its plan.
//
// Convolutions are not simulated. This exists because refusal is routine on a
// GPU (TensorFlow's CreateOpRunners skips such plans), and a cuda_dnn.cc built
// without -DNV_CUDNN_DISABLE_EXCEPTION crashes on it.
#include <cudnn.h>

#include <cstdint>

#include "common/calls.h"
#include "cudnn/status.h"

namespace simgpu {
namespace {

struct BackendDescriptor {
  cudnnBackendDescriptorType_t type;
};

}  // namespace

extern "C" {

cudnnStatus_t cudnnBackendCreateDescriptor(
    cudnnBackendDescriptorType_t type, cudnnBackendDescriptor_t* descriptor) {
  SIMGPU_CALL();
  *descriptor = new BackendDescriptor{type};
  return kSuccess;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(
    cudnnBackendDescriptor_t descriptor) {
  SIMGPU_CALL();
  delete static_cast<BackendDescriptor*>(descriptor);
  return kSuccess;
}

SIMGPU_NO_OP(cudnnStatus_t, cudnnBackendSetAttribute, cudnnBackendDescriptor_t,
             cudnnBackendAttributeName_t, cudnnBackendAttributeType_t, int64_t,
             const void*)

// Lists are empty and numbers are zero, except that there is one engine.
cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type,
                                       int64_t wanted, int64_t* count,
                                       void* values) {
  SIMGPU_CALL();
  const bool is_number = type == CUDNN_TYPE_INT64;
  if (is_number && wanted > 0) {
    *static_cast<int64_t*>(values) =
        name == CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT;
  }
  if (count != nullptr) {
    *count = is_number || name == CUDNN_ATTR_ENGINEHEUR_RESULTS ||
             name == CUDNN_ATTR_ENGINECFG_ENGINE;
  }
  return kSuccess;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  SIMGPU_CALL();
  const auto type = static_cast<BackendDescriptor*>(descriptor)->type;
  SIMGPU_REQUIRE(type != CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                 kNotSupported);
  return kSuccess;
}

}  // extern "C"
}  // namespace simgpu
