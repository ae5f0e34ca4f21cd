// Force-included before cudnn_rnn_ops.cc, so that the fix patches need know
// nothing of the overlay.
#ifndef TFWHEEL_OVERLAY_TAKE_OVER_KERNELS_H_
#define TFWHEEL_OVERLAY_TAKE_OVER_KERNELS_H_

// As the source file does before its first include.
#define EIGEN_USE_THREADS

#include "patch_markers.h"
#include "tensorflow/core/framework/op_kernel.h"

// The official kernels stay registered at priority 0, and the highest wins.
namespace tfwheel {
struct PreferredKernel : ::tensorflow::KernelDefBuilder {
  explicit PreferredKernel(const char* op) : KernelDefBuilder(op) {
    Priority(1);
  }
};
}  // namespace tfwheel

// `builder` starts with Name("Op"), which pasting turns into the class above.
#define TFWHEEL_Name ::tfwheel::PreferredKernel
#define TFWHEEL_JOIN_EXPANDED(a, b) a##b
#define TFWHEEL_JOIN(a, b) TFWHEEL_JOIN_EXPANDED(a, b)

#undef REGISTER_KERNEL_BUILDER
#define REGISTER_KERNEL_BUILDER(builder, ...)                          \
  static ::tensorflow::kernel_factory::OpKernelRegistrar TFWHEEL_JOIN( \
      registrar_, __COUNTER__)(TFWHEEL_##builder.Build(), #__VA_ARGS__, \
                               ::tfwheel::Create<__VA_ARGS__>);

#endif  // TFWHEEL_OVERLAY_TAKE_OVER_KERNELS_H_
