// Linked after a patch set's kernels; see replace_kernels.cc.
namespace tfwheel {
void ReplaceOfficialKernels();
static const bool kReplaced = (ReplaceOfficialKernels(), true);
}  // namespace tfwheel
