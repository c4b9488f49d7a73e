#include "opencl/host_link.h"

#include "core/error.h"
#include "opencl/opencl_device.h"

namespace trefoil::opencl {
namespace {

// From OpenCL 2.0, which the headers hide from a program for 1.2.
constexpr cl_device_info kSvmCapabilities = 0x1053;
constexpr cl_bitfield kHasFineGrainedBuffers = 1 << 1;
constexpr cl_mem_flags kFineGrained = 1 << 10;

}  // namespace

HostLink* host_link(Device& device) { return device.is_host() ? nullptr : &as_opencl(device); }

Status OpenCLDevice::wait_for(Ticket ticket) {
  TREFOIL_TRY(flush());
  commands_.wait_for(ticket);
  Status indices = index_checks_.report(nullptr);
  TREFOIL_TRY(commands_.poll());
  return indices;
}

// A GPU with memory of its own may offer this too, but would reach it across its bus.
bool OpenCLDevice::can_share_memory() const {
  return capabilities().shares_host_memory && driver().clSVMAlloc != nullptr && driver().clSVMFree != nullptr &&
         (query<cl_bitfield>(driver().clGetDeviceInfo, connection_.id, kSvmCapabilities) & kHasFineGrainedBuffers) != 0;
}

Result<Memory> OpenCLDevice::allocate_shared(std::size_t bytes) {
  // An alignment of 0 is that of the device's largest type, which is at least kAlignment.
  void* pointer = driver().clSVMAlloc(connection_.context.get(), CL_MEM_READ_WRITE | kFineGrained,
                                      std::max<std::size_t>(bytes, 1), 0);
  if (pointer == nullptr) {
    return failure(StatusCode::OutOfMemory, "out of memory", "clSVMAlloc refused ", bytes, " bytes");
  }
  const std::shared_ptr<void> storage(pointer,
                                      [this](void* own) { driver().clSVMFree(connection_.context.get(), own); });
  TREFOIL_LET(buffer, create_buffer(CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, pointer, bytes));
  {
    const std::lock_guard lock(attachments_mutex_);
    attachments_[static_cast<cl_mem>(buffer.base.get())].shared = static_cast<std::byte*>(pointer);
  }
  // The buffer goes first, and waits for the kernels that use it.
  const auto both = std::make_shared<std::pair<std::shared_ptr<void>, Memory>>(storage, buffer);
  return Memory{{both, buffer.base.get()}, bytes};
}

std::byte* OpenCLDevice::shared_address(const Memory& buffer) {
  const std::lock_guard lock(attachments_mutex_);
  const auto found = attachments_.find(static_cast<cl_mem>(buffer.base.get()));
  return found != attachments_.end() ? found->second.shared : nullptr;
}

Memory OpenCLDevice::lend_to_device(Memory host) {
  return {{host.base.get(), [this, host](void* /*base*/) { wait_if_used(); }}, host.bytes};
}

Status OpenCLDevice::enqueue_read(Address from, void* to, std::size_t bytes) {
  // The driver refuses to copy memory that it imported.
  if (host_under(from) != nullptr) return read(from, to, bytes);
  cl_event event = nullptr;
  TREFOIL_TRY(check(driver().clEnqueueReadBuffer(used_queue(), static_cast<cl_mem>(from.base), CL_FALSE, from.offset,
                                                 bytes, to, 0, nullptr, &event),
                    "clEnqueueReadBuffer"));
  commands_.add(event, "clEnqueueReadBuffer");
  return {};
}

Status OpenCLDevice::enqueue_write(Address to, const void* from, std::size_t bytes) {
  if (host_under(to) != nullptr) return write(to, from, bytes);
  cl_event event = nullptr;
  TREFOIL_TRY(check(driver().clEnqueueWriteBuffer(used_queue(), static_cast<cl_mem>(to.base), CL_FALSE, to.offset,
                                                  bytes, from, 0, nullptr, &event),
                    "clEnqueueWriteBuffer"));
  commands_.add(event, "clEnqueueWriteBuffer");
  return {};
}

}  // namespace trefoil::opencl
