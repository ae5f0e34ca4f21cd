// The bfloat16 RNN kernels launch two device casts themselves, so replacing
// the Cast op does not reach them. Preloaded, this runs them on the CPU.
#define EIGEN_USE_THREADS

#include "tensorflow/core/kernels/cast_op.h"

namespace tensorflow {
namespace functor {

#define SIMGPU_CAST_ON_HOST(To, From)                    \
  template <>                                            \
  __attribute__((visibility("default"))) void            \
  CastFunctor<Eigen::GpuDevice, To, From>::operator()(   \
      const Eigen::GpuDevice&, TTypes<To>::Flat to,      \
      TTypes<From>::ConstFlat from, bool /*truncate*/) { \
    for (Eigen::Index i = 0; i < to.size(); ++i) {       \
      to(i) = static_cast<To>(from(i));                  \
    }                                                    \
  }

SIMGPU_CAST_ON_HOST(float, bfloat16)
SIMGPU_CAST_ON_HOST(bfloat16, float)

}  // namespace functor
}  // namespace tensorflow
