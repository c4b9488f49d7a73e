#pragma once

#include "backend/device.h"

namespace trefoil {

/// Ordinary memory, and work that is done by the time `run` returns. As it stands, the reference backend's device.
class HostDevice : public Device {
 public:
  explicit HostDevice(std::string description = "plain C++ loops, 1 thread") : description_(std::move(description)) {}

  Backend backend() const override { return Backend::Reference; }
  const std::string& description() const override { return description_; }

  Result<Memory> allocate(std::size_t bytes) override { return allocate_host(bytes); }
  Result<Memory> import_memory(void* data, std::size_t bytes) override;
  Result<Memory> import_buffer(_cl_mem* buffer) override;
  Result<Memory> import_dma_buf(int descriptor, std::size_t bytes) override;
  Result<Memory> import_hardware_buffer(AHardwareBuffer* buffer) override;
  Result<Memory> constant(const void* data, std::size_t bytes) override;

  Status read(Address from, void* to, std::size_t bytes) override;
  Status write(Address to, const void* from, std::size_t bytes) override;
  Result<void*> map(Address address, std::size_t /*bytes*/, bool /*writable*/) override { return address.as<void>(); }
  Status unmap(Address /*address*/, void* /*mapped*/) override { return {}; }

  Status flush() override { return {}; }
  Status finish() override { return {}; }
  Result<_cl_event*> completion_event() override;

  static Result<Memory> allocate_host(std::size_t bytes);

 private:
  std::string description_;
};

}  // namespace trefoil
