// Simulated libcuda: modules. Their kernels cannot run, but their variables,
// in which XLA keeps its constants, hold what the module gives them.
#include "driver/modules.h"

#include <cuda.h>
#include <elf.h>

#include <cstring>
#include <map>
#include <mutex>
#include <string>

#include "common/calls.h"
#include "common/fatal.h"

namespace simgpu {

struct Variable {
  std::string initial_bytes;
  CUdeviceptr address = 0;  // Allocated when it is first asked for.
};

}  // namespace simgpu

struct CUmod_st {
  bool is_cubin;
  std::map<std::string, simgpu::Variable> variables;
};

namespace simgpu {
namespace {

std::mutex mutex;

template <typename T>
T Read(const char* image, size_t offset) {
  T value;
  std::memcpy(&value, image + offset, sizeof value);
  return value;
}

// Copies them, because the caller may free the image once it is loaded.
std::map<std::string, Variable> VariablesIn(const char* cubin) {
  const auto header = Read<Elf64_Ehdr>(cubin, 0);
  const auto section = [&](size_t index) {
    return Read<Elf64_Shdr>(cubin, header.e_shoff + index * header.e_shentsize);
  };
  std::map<std::string, Variable> variables;
  for (size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr table = section(index);
    if (table.sh_type != SHT_SYMTAB) continue;
    const char* names = cubin + section(table.sh_link).sh_offset;
    for (size_t at = 0; at < table.sh_size; at += sizeof(Elf64_Sym)) {
      const auto symbol = Read<Elf64_Sym>(cubin, table.sh_offset + at);
      if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT ||
          symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= header.e_shnum) {
        continue;
      }
      const Elf64_Shdr home = section(symbol.st_shndx);
      std::string bytes(symbol.st_size, '\0');
      if (home.sh_type == SHT_PROGBITS) {
        bytes.assign(cubin + home.sh_offset + symbol.st_value, symbol.st_size);
      }
      variables[names + symbol.st_name].initial_bytes = bytes;
    }
  }
  return variables;
}

CUmodule Load(const void* image) {
  const auto* bytes = static_cast<const char*>(image);
  if (std::strncmp(bytes, ELFMAG, SELFMAG) != 0) return new CUmod_st{false, {}};
  return new CUmod_st{true, VariablesIn(bytes)};
}

}  // namespace

extern "C" {

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  SIMGPU_CALL();
  *module = Load(image);
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadFatBinary(CUmodule* module, const void* image) {
  SIMGPU_CALL();
  *module = Load(image);
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  SIMGPU_CALL();
  for (const auto& [name, variable] : module->variables) {
    if (variable.address) cuMemFree(variable.address);
  }
  delete module;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module,
                           const char* name) {
  SIMGPU_CALL();
  if (!module->is_cubin) Fatal("a variable outside a cubin is not simulated");
  std::lock_guard lock(mutex);
  const auto found = module->variables.find(name);
  if (found == module->variables.end()) return CUDA_ERROR_NOT_FOUND;
  auto& [initial_bytes, start] = found->second;
  if (start == 0) {
    if (CUresult error = cuMemAlloc(&start, initial_bytes.size())) return error;
    initial_bytes.copy(reinterpret_cast<char*>(start), initial_bytes.size());
  }
  if (address) *address = start;
  if (bytes) *bytes = initial_bytes.size();
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char* name) {
  SIMGPU_CALL();
  *function = new CUfunc_st{strdup(name)};
  return CUDA_SUCCESS;
}

// XLA asks how many registers and how much shared memory its kernels take.
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute, CUfunction) {
  SIMGPU_CALL();
  *value = 0;
  return CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace simgpu
