// Added by tfwheel. TFWHEEL_PATCH_LABELS names the patches in this build.
#ifndef TFWHEEL_OVERLAY_PATCH_MARKERS_H_
#define TFWHEEL_OVERLAY_PATCH_MARKERS_H_

#include "tensorflow/core/framework/op_kernel.h"

namespace tfwheel {
template <typename Kernel>
::tensorflow::OpKernel* Create(::tensorflow::OpKernelConstruction* context) {
  return new Kernel(context);
}

// Lists each patch in the kernel registry, as a labelled NoOp kernel that no
// graph selects. The registry then shows what is loaded, not what is on disk.
class PatchMarker : public ::tensorflow::OpKernel {
 public:
  using OpKernel::OpKernel;
  void Compute(::tensorflow::OpKernelContext*) override {}
};

static const bool kPatchesListed = [] {
  for (const char* label : {TFWHEEL_PATCH_LABELS}) {
    ::tensorflow::kernel_factory::OpKernelRegistrar(
        ::tensorflow::KernelDefBuilder("NoOp")
            .Device(::tensorflow::DEVICE_CPU)
            .Label(label)
            .Build(),
        "PatchMarker", Create<PatchMarker>);
  }
  return true;
}();
}  // namespace tfwheel

#endif  // TFWHEEL_OVERLAY_PATCH_MARKERS_H_
