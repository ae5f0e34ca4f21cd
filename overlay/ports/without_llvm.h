// Takes the place of tma_metadata.h, which includes LLVM's headers. Its class
// appears only in a method of StreamExecutor that the kernel never calls.
#ifndef XLA_STREAM_EXECUTOR_GPU_TMA_METADATA_H_
#define XLA_STREAM_EXECUTOR_GPU_TMA_METADATA_H_

namespace stream_executor {
namespace gpu {
class TmaDescriptor {};
}  // namespace gpu
}  // namespace stream_executor

#endif  // XLA_STREAM_EXECUTOR_GPU_TMA_METADATA_H_
