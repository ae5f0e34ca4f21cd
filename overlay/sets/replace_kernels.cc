// Lets a patch set's kernels take the places of the official ones.
//
// A higher priority would also win, but priority ranks devices too, so a CPU
// kernel would pull its op off the GPU. Static objects are made in the order of
// linking: this file, then the set's kernels, then after_kernels.cc.
//
// C++14, for TensorFlow 2.3.
#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "tensorflow/core/framework/kernel_def.pb.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tensorflow {
void* GlobalKernelRegistry();  // Exported, but in no header.
}  // namespace tensorflow

namespace tfwheel {
namespace {

namespace tf = tensorflow;

// These mirror two private structs in tensorflow/core/framework/op_kernel.cc.
struct Registration {
  tf::KernelDef def;
  const std::string kernel_class_name;
  std::unique_ptr<tf::kernel_factory::OpKernelFactory> factory;
};
struct Registry {
  tf::mutex mu;
  std::unordered_multimap<std::string, Registration> kernels;
};

Registry& TheRegistry() {
  return *static_cast<Registry*>(tf::GlobalKernelRegistry());
}

const std::unordered_set<const Registration*> kEarlier = [] {
  // The first lookup moves JIT-labelled kernels to their final keys.
  tf::GetRegisteredKernelsForOp("NoOp");
  std::unordered_set<const Registration*> all;
  tf::mutex_lock lock(TheRegistry().mu);
  for (const auto& entry : TheRegistry().kernels) all.insert(&entry.second);
  return all;
}();

std::set<std::string> Values(const tf::KernelDef::AttrConstraint& constraint) {
  const auto& list = constraint.allowed_values().list();
  std::set<std::string> values(list.s().begin(), list.s().end());
  for (int type : list.type()) values.insert(std::to_string(type));
  for (auto number : list.i()) values.insert(std::to_string(number));
  for (bool truth : list.b()) values.insert(std::to_string(truth));
  return values;
}

// Whether `wide` takes every node that `narrow` does.
bool Covers(const tf::KernelDef& wide, const tf::KernelDef& narrow) {
  for (const auto& limit : wide.constraint()) {
    const std::set<std::string> allowed = Values(limit);
    bool is_kept = false;
    for (const auto& other : narrow.constraint()) {
      if (other.name() != limit.name()) continue;
      const std::set<std::string> taken = Values(other);
      is_kept |= std::includes(allowed.begin(), allowed.end(), taken.begin(),
                               taken.end());
    }
    if (!is_kept) return false;
  }
  return true;
}

void Replace(const std::string& key, Registration& ours) {
  auto& kernels = TheRegistry().kernels;
  std::vector<decltype(kernels.begin())> covered, same;
  const auto range = kernels.equal_range(key);
  for (auto each = range.first; each != range.second; ++each) {
    const tf::KernelDef& def = each->second.def;
    if (!kEarlier.count(&each->second) || !Covers(ours.def, def)) continue;
    covered.push_back(each);
    if (Covers(def, ours.def) && def.priority() == ours.def.priority()) {
      same.push_back(each);
    }
  }
  // A changed file has its official twin. A new one takes over what it covers.
  for (auto each : same.empty() ? covered : same) {
    ours.def.set_priority(each->second.def.priority());
    kernels.erase(each);
  }
}

}  // namespace

void ReplaceOfficialKernels() {
  tf::mutex_lock lock(TheRegistry().mu);
  std::vector<std::pair<const std::string, Registration>*> added;
  for (auto& entry : TheRegistry().kernels) {
    if (!kEarlier.count(&entry.second)) added.push_back(&entry);
  }
  for (auto* entry : added) Replace(entry->first, entry->second);
}

}  // namespace tfwheel
