// For TensorFlow 2.16 and later. Like each port's header, it is included after
// TensorFlow's own, so that its macros reach only the kernel.
#ifndef TFWHEEL_OVERLAY_PORTS_SINCE_2_16_H_
#define TFWHEEL_OVERLAY_PORTS_SINCE_2_16_H_

// Descriptors now come from DnnSupport, which CheckDnnSupport() has started.
#define createRnnDescriptor AsDnn()->CreateRnnDescriptor
#define createRnnSequenceTensorDescriptor \
  AsDnn()->CreateRnnSequenceTensorDescriptor
#define createRnnStateTensorDescriptor AsDnn()->CreateRnnStateTensorDescriptor
#define GetRnnAlgorithms AsDnn()->GetRnnAlgorithms

namespace tensorflow {
namespace profiler {
using tsl::profiler::ScopedAnnotation;
}  // namespace profiler
}  // namespace tensorflow

#endif  // TFWHEEL_OVERLAY_PORTS_SINCE_2_16_H_
