// Lets a patch set's kernels take the places of the official ones.
//
// A higher priority would also win, but priority ranks devices too, so a CPU
// kernel would pull its op off the GPU. Static objects are made in the order of
// linking: this file, then the set's kernels, then after_kernels.cc.
//
// C++14, for TensorFlow 2.3.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "old_symbols.h"
#include "tensorflow/core/framework/kernel_def.pb.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tensorflow {
void* GlobalKernelRegistry();  // Exported, but in no header.
}  // namespace tensorflow

namespace tfwheel {
namespace {

namespace tf = tensorflow;

// These mirror two private structs in tensorflow/core/framework/op_kernel.cc.
// `Owner` was a unique_ptr, and in recent releases is a shared_ptr.
template <typename Owner>
struct Registration {
  tf::KernelDef def;
  const std::string kernel_class_name;
  Owner factory;
};
template <typename Owner>
struct Registry {
  tf::mutex mu;
  std::unordered_multimap<std::string, Registration<Owner>> kernels;

  static Registry& Get() {
    return *static_cast<Registry*>(tf::GlobalKernelRegistry());
  }
};
using Unique = std::unique_ptr<tf::kernel_factory::OpKernelFactory>;
using Shared = std::shared_ptr<tf::kernel_factory::OpKernelFactory>;

// Walking the map and reading the definitions works with either owner.
const std::unordered_set<const tf::KernelDef*> kEarlier = [] {
  // The first lookup moves JIT-labelled kernels to their final keys.
  tf::GetRegisteredKernelsForOp("NoOp");
  auto& registry = Registry<Unique>::Get();
  tf::mutex_lock lock(registry.mu);
  std::unordered_set<const tf::KernelDef*> all;
  for (const auto& entry : registry.kernels) all.insert(&entry.second.def);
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

template <typename Map>
void Replace(Map& kernels, const std::string& key, tf::KernelDef& ours) {
  std::vector<typename Map::iterator> covered, same;
  const auto range = kernels.equal_range(key);
  for (auto each = range.first; each != range.second; ++each) {
    const tf::KernelDef& def = each->second.def;
    if (!kEarlier.count(&def) || !Covers(ours, def)) continue;
    covered.push_back(each);
    if (Covers(def, ours) && def.priority() == ours.priority()) {
      same.push_back(each);
    }
  }
  // A changed file has its official twin. A new one takes over what it covers.
  for (auto each : same.empty() ? covered : same) {
    ours.set_priority(each->second.def.priority());
    kernels.erase(each);
  }
}

// False, with nothing changed, if the registry does not have this owner.
template <typename Owner>
bool ReplaceAll() {
  auto& registry = Registry<Owner>::Get();
  tf::mutex_lock lock(registry.mu);
  auto& kernels = registry.kernels;
  // A key's hash is stored after its value, so only the right size finds it.
  if (kernels.find(kernels.begin()->first) == kernels.end()) return false;
  std::vector<decltype(kernels.begin())> added;
  for (auto each = kernels.begin(); each != kernels.end(); ++each) {
    if (!kEarlier.count(&each->second.def)) added.push_back(each);
  }
  for (auto each : added) Replace(kernels, each->first, each->second.def);
  return true;
}

}  // namespace

void ReplaceOfficialKernels() {
  if (ReplaceAll<Unique>() || ReplaceAll<Shared>()) return;
  // Going on could run the unpatched kernels without a word.
  std::fputs("tfwheel: this release's kernel registry has an unknown layout, "
             "so a patch set's kernels cannot be used.\n", stderr);
  std::abort();
}

}  // namespace tfwheel
