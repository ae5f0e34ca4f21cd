// Makes TensorFlow build the CPU kernel wherever it would build a GPU one,
// except for cuDNN ops and plumbing. Placement stays as on a real GPU. It works
// because device memory is host memory and streams are synchronous.
//
// C++14, for TensorFlow 2.3.
#include <cstdio>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "common/journal.h"
#include "common/switches.h"
#include "tensorflow/core/framework/kernel_def_util.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tensorflow {
void* GlobalKernelRegistry();  // Exported, but in no header.
}  // namespace tensorflow

namespace simgpu {
namespace {

namespace tf = tensorflow;
using Factory = tf::kernel_factory::OpKernelFactory;

// These mirror two private structs in tensorflow/core/framework/op_kernel.cc.
// Compare them with each new TensorFlow release.
struct KernelRegistration {
  const tf::KernelDef def;
  const std::string kernel_class_name;
  std::unique_ptr<Factory> factory;
};
struct KernelRegistry {
  tf::mutex mu;
  std::unordered_multimap<std::string, KernelRegistration> registry;
};

using Registrations = std::vector<const KernelRegistration*>;

// Has the GPU's kernel compile and launch its code, which is then skipped, and
// the CPU's kernel give the results.
class CompileThenCompute : public tf::OpKernel {
 public:
  CompileThenCompute(tf::OpKernelConstruction* context, Factory& gpu,
                     Factory& cpu)
      : OpKernel(context),
        gpu_(gpu.Create(context)),
        cpu_(cpu.Create(context)) {}

  void Compute(tf::OpKernelContext* context) override {
    gpu_->Compute(context);
    if (!context->status().ok()) return;
    for (int index = 0; index < context->num_outputs(); ++index) {
      delete context->release_output(index).tensor;
    }
    cpu_->Compute(context);
  }

 private:
  const std::unique_ptr<tf::OpKernel> gpu_, cpu_;
};

// Most of the CPU's kernels for these refuse that layout.
bool SlidesOverChannelsFirst(const tf::NodeDef& node) {
  const bool slides = node.op().find("Conv") != std::string::npos ||
                      node.op().find("Pool") != std::string::npos;
  const tf::AttrValue* format = tf::AttrSlice(node).Find("data_format");
  return slides && format && format->s().rfind("NC", 0) == 0;
}

class PreferCpuFactory : public Factory {
 public:
  PreferCpuFactory(Registrations cpu, std::unique_ptr<Factory> gpu,
                   bool is_generated)
      : cpu_(std::move(cpu)),
        gpu_(std::move(gpu)),
        is_generated_(is_generated) {}

  tf::OpKernel* Create(tf::OpKernelConstruction* context) override {
    const char* op = context->def().op().c_str();
    const KernelRegistration* cpu = ListSwitchHas("SIMGPU_GPU_KERNELS", op)
                                        ? nullptr
                                        : BestCpuKernel(context->def());
    if (Tracing()) {
      std::fprintf(stderr, "simulated GPU: kernel %s is %s\n", op,
                   cpu ? cpu->kernel_class_name.c_str() : "the GPU's own");
    }
    if (cpu && SlidesOverChannelsFirst(context->def())) {
      WriteToJournal("channels-first", op);
    }
    if (cpu && is_generated_ && BoolSwitch("SIMGPU_COMPILE_KERNELS")) {
      return new CompileThenCompute(context, *gpu_, *cpu->factory);
    }
    // The GPU's own kernel aborts by name if it launches device code.
    return (cpu ? cpu->factory : gpu_)->Create(context);
  }

 private:
  const KernelRegistration* BestCpuKernel(const tf::NodeDef& node) const {
    const KernelRegistration* best = nullptr;
    for (const KernelRegistration* each : cpu_) {
      bool match = false;
      if (tf::KernelAttrsMatch(each->def, tf::AttrSlice(node), &match).ok() &&
          match && (!best || each->def.priority() > best->def.priority())) {
        best = each;
      }
    }
    return best;
  }

  const Registrations cpu_;
  const std::unique_ptr<Factory> gpu_;
  const bool is_generated_;
};

bool KeepsGpuKernel(const std::string& op) {
  for (const char* prefix : {"Cudnn", "Xla", "_Xla"}) {
    if (op.rfind(prefix, 0) == 0) return true;
  }
  for (const char* plumbing :
       {"Const", "HostConst", "_Send", "_Recv", "_HostSend", "_HostRecv",
        "_Arg", "_Retval", "_DeviceArg", "_DeviceRetval"}) {
    if (op == plumbing) return true;
  }
  return false;
}

void InstallCpuKernels() {
  // The first lookup moves JIT-labelled kernels to their final keys.
  tf::GetRegisteredKernelsForOp("NoOp");
  auto* kernels = static_cast<KernelRegistry*>(tf::GlobalKernelRegistry());
  tf::mutex_lock lock(kernels->mu);

  // Grouped by KernelDef, because the registry's keys differ between releases.
  std::map<std::string, Registrations> cpu_kernels;
  for (const auto& entry : kernels->registry) {
    const tf::KernelDef& def = entry.second.def;
    if (def.device_type() == "CPU" && def.label().empty()) {
      cpu_kernels[def.op()].push_back(&entry.second);
    }
  }
  for (auto& entry : kernels->registry) {
    KernelRegistration& kernel = entry.second;
    const std::string& op = kernel.def.op();
    if (kernel.def.device_type() != "GPU" || KeepsGpuKernel(op)) continue;
    // Only the element-wise kernels that MLIR generates compile at run time.
    const bool is_generated = kernel.kernel_class_name.rfind("Mlir", 0) == 0;
    kernel.factory = std::make_unique<PreferCpuFactory>(
        cpu_kernels[op], std::move(kernel.factory), is_generated);
  }
}

}  // namespace

// Called by the simulated cuInit.
extern "C" __attribute__((visibility("default"))) void
simgpu_install_cpu_kernels() {
  static const bool installed = (InstallCpuKernels(), true);
  static_cast<void>(installed);
}

}  // namespace simgpu
