#include "backend/host_device.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "core/error.h"

namespace trefoil {

Result<Memory> HostDevice::allocate_host(std::size_t bytes) {
  constexpr std::size_t kHugePage = 2 << 20;
  const std::size_t huge_bytes = bytes / kHugePage * kHugePage;
  void* data = nullptr;
  if (posix_memalign(&data, huge_bytes > 0 ? kHugePage : kAlignment, std::max<std::size_t>(bytes, 1)) != 0) {
    return failure(StatusCode::OutOfMemory, "out of memory", "could not allocate ", bytes, " bytes");
  }
  // Page faults are much of a model's start, and a huge page takes one for 512. A kernel may ignore the advice.
  if (huge_bytes > 0) madvise(data, huge_bytes, MADV_HUGEPAGE);
  return Memory{{data, std::free}, bytes};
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
