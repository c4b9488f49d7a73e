// How the CPU works beside an OpenCL device without stopping its queue.
#pragma once

#include <cstdint>

#include "backend/device.h"

namespace trefoil::opencl {

/// Nothing here waits for the device, except `wait_for` and the release of memory.
class HostLink {
 public:
  /// Stands for all the commands that had been enqueued when it was taken.
  using Ticket = std::uint64_t;

  virtual Ticket take_ticket() = 0;
  /// Waits for the event of the last of those commands, while later ones go on. It reports errors as any wait does.
  virtual Status wait_for(Ticket ticket) = 0;

  /// Whether the device has memory that the CPU may use while kernels use other bytes of it. OpenCL promises that only
  /// for fine-grained shared virtual memory: any other buffer must not be touched by kernels while it is mapped.
  virtual bool can_share_memory() const = 0;
  /// A buffer of the device in such memory.
  virtual Result<Memory> allocate_shared(std::size_t bytes) = 0;
  /// Where the CPU finds a buffer. Null unless it came from `allocate_shared`.
  virtual std::byte* shared_address(const Memory& buffer) = 0;

  /// Makes the release of host memory wait for the device, so that the two calls below can use it.
  virtual Memory lend_to_device(Memory host) = 0;
  virtual Status enqueue_read(Address from, void* to, std::size_t bytes) = 0;
  virtual Status enqueue_write(Address to, const void* from, std::size_t bytes) = 0;

 protected:
  ~HostLink() = default;
};

/// Null for a device that is the host.
HostLink* host_link(Device& device);

}  // namespace trefoil::opencl
