#include "backend/host_device.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "backend/pages.h"
#include "core/error.h"

namespace trefoil {

Result<Memory> HostDevice::allocate_host(std::size_t bytes) {
  // The last huge page may be a quarter empty, once there is a whole one.
  const std::size_t huge_bytes = bytes < kHugePage ? 0 : (bytes / (kHugePage / 4) + 1) / 4 * kHugePage;
  // Configuring takes a block for each weight, packs it and frees it. glibc serves an aligned request only from a hole
  // that is larger, so the holes of equal weights would pile up. It does reuse them for blocks that we align ourselves.
  const std::size_t slack = bytes > (64 << 10) && huge_bytes == 0 ? kAlignment : 0;
  const std::size_t alignment = huge_bytes > 0 ? kHugePage : slack > 0 ? alignof(std::max_align_t) : kAlignment;
  void* block = nullptr;
  if (posix_memalign(&block, alignment, std::max<std::size_t>({bytes + slack, huge_bytes, 1})) != 0) {
    return failure(StatusCode::OutOfMemory, "out of memory", "could not allocate ", bytes, " bytes");
  }
  // Page faults are much of a model's start, and a huge page takes one for 512. A kernel may ignore the advice.
  if (huge_bytes > 0) madvise(block, huge_bytes, MADV_HUGEPAGE);
  const auto release = [block, huge_bytes](void* /*data*/) {
    // The allocator might keep the pages for itself.
    if (huge_bytes > 0) madvise(block, huge_bytes, MADV_DONTNEED);
    std::free(block);
  };
  void* data = block;
  std::size_t space = bytes + slack;
  return Memory{{std::align(kAlignment, bytes, data, space), release}, bytes};
}

Result<Memory> HostDevice::import_memory(void* data, std::size_t bytes) {
  return Memory{{std::shared_ptr<void>(), data}, bytes};
}

Result<Memory> HostDevice::import_buffer(_cl_mem* /*buffer*/) {
  return invalid("only an OpenCL tensor can import a cl_mem");
}

Result<Memory> HostDevice::import_dma_buf(int /*descriptor*/, std::size_t /*bytes*/) {
  return invalid("only an OpenCL tensor can import a dma-buf; on the CPU, map it and import the pointer");
}

Result<Memory> HostDevice::import_hardware_buffer(AHardwareBuffer* /*buffer*/) {
  return invalid("only an OpenCL tensor can import an AHardwareBuffer; on the CPU, lock it and import the pointer");
}

Result<_cl_event*> HostDevice::completion_event() {
  return invalid("only an OpenCL context has events; on the CPU, work is done when run returns");
}

Result<Memory> HostDevice::constant(const void* data, std::size_t bytes) {
  return import_memory(const_cast<void*>(data), bytes);
}

Status HostDevice::read(Address from, void* to, std::size_t bytes) {
  std::memmove(to, from.as(), bytes);
  return {};
}

Status HostDevice::write(Address to, const void* from, std::size_t bytes) {
  std::memmove(to.as(), from, bytes);
  return {};
}

}  // namespace trefoil
