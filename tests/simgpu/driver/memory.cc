// Simulated libcuda: allocation. Device memory is host memory.
#include <cuda.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "common/calls.h"
#include "common/device.h"
#include "driver/context.h"

namespace simgpu {
namespace {

// TensorFlow takes nearly the whole device at once, so only the start of an
// allocation is poisoned; the rest stays untouched and costs no memory.
constexpr size_t kPoisonedBytes = 16 << 20;
constexpr size_t kPageBytes = 4096;

struct Block {
  size_t bytes;
  CUmemorytype type;
};

std::mutex mutex;
size_t used_device_bytes = 0;
// Never destroyed: TensorFlow frees memory during exit.
auto& blocks = *new std::map<CUdeviceptr, Block>;

void* Pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

size_t FreeDeviceBytes() {
  return DeviceBytes() - std::min(DeviceBytes(), used_device_bytes);
}

CUresult MapPages(CUdeviceptr* address, size_t bytes) {
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = reinterpret_cast<CUdeviceptr>(pages);
  return CUDA_SUCCESS;
}

void AddDeviceBlock(CUdeviceptr address, size_t bytes) {
  // All ones is NaN at every float width, so an unwritten output shows.
  std::memset(Pointer(address), 0xFF, std::min(bytes, kPoisonedBytes));
  blocks[address] = {bytes, CU_MEMORYTYPE_DEVICE};
}

CUresult FreeBlock(CUdeviceptr address) {
  std::lock_guard lock(mutex);
  const auto found = blocks.find(address);
  if (found == blocks.end()) return CUDA_ERROR_INVALID_VALUE;
  const Block block = found->second;
  if (block.type == CU_MEMORYTYPE_DEVICE) used_device_bytes -= block.bytes;
  munmap(Pointer(address), block.bytes);
  blocks.erase(found);
  return CUDA_SUCCESS;
}

const Block* BlockHolding(CUdeviceptr address) {
  const auto after = blocks.upper_bound(address);
  if (after == blocks.begin()) return nullptr;
  const auto& [start, block] = *std::prev(after);
  return address < start + block.bytes ? &block : nullptr;
}

}  // namespace

extern "C" {

CUresult cuMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  SIMGPU_CALL();
  std::lock_guard lock(mutex);
  *free_bytes = FreeDeviceBytes();
  *total_bytes = DeviceBytes();
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  SIMGPU_CALL();
  std::lock_guard lock(mutex);
  if (bytes > FreeDeviceBytes()) return CUDA_ERROR_OUT_OF_MEMORY;
  if (CUresult error = MapPages(address, bytes)) return error;
  AddDeviceBlock(*address, bytes);
  used_device_bytes += bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  SIMGPU_CALL();
  return FreeBlock(address);
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned) {
  SIMGPU_CALL();
  std::lock_guard lock(mutex);
  CUdeviceptr address;
  if (CUresult error = MapPages(&address, bytes)) return error;
  blocks[address] = {bytes, CU_MEMORYTYPE_HOST};
  *pointer = Pointer(address);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* pointer) {
  SIMGPU_CALL();
  return FreeBlock(reinterpret_cast<CUdeviceptr>(pointer));
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute,
                               CUdeviceptr address) {
  SIMGPU_CALL();
  std::lock_guard lock(mutex);
  const Block* block = BlockHolding(address);
  if (block == nullptr) return CUDA_ERROR_INVALID_VALUE;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      *static_cast<CUcontext*>(value) = PrimaryContext();
      return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      *static_cast<int*>(value) = 0;
      return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      *static_cast<unsigned*>(value) = block->type;
      return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
      // Nothing here can be shared with another process.
      *static_cast<unsigned*>(value) = CU_MEM_HANDLE_TYPE_NONE;
      return CUDA_SUCCESS;
    default:
      Fatal("pointer attribute %d is not simulated", attribute);
  }
}

// Virtual memory management, which TensorFlow 2.22 requires. The address
// reservation is the memory; a physical allocation's handle is only its size.

CUresult cuMemGetAllocationGranularity(size_t* bytes,
                                       const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
  SIMGPU_CALL();
  *bytes = kPageBytes;
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp*, unsigned long long) {
  SIMGPU_CALL();
  std::lock_guard lock(mutex);
  if (bytes > FreeDeviceBytes()) return CUDA_ERROR_OUT_OF_MEMORY;
  used_device_bytes += bytes;
  *handle = bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  SIMGPU_CALL();
  std::lock_guard lock(mutex);
  used_device_bytes -= handle;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t,
                             CUdeviceptr, unsigned long long) {
  SIMGPU_CALL();
  return MapPages(address, bytes);
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  SIMGPU_CALL();
  munmap(Pointer(address), bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t,
                  CUmemGenericAllocationHandle, unsigned long long) {
  SIMGPU_CALL();
  std::lock_guard lock(mutex);
  AddDeviceBlock(address, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t) {
  SIMGPU_CALL();
  std::lock_guard lock(mutex);
  blocks.erase(address);
  return CUDA_SUCCESS;
}

SIMGPU_NO_OP(CUresult, cuMemSetAccess, CUdeviceptr, size_t,
             const CUmemAccessDesc*, size_t)

}  // extern "C"
}  // namespace simgpu
