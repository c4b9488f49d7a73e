#pragma once

#include <atomic>
#include <initializer_list>
#include <mutex>

#include "backend/device.h"
#include "opencl/driver.h"
#include "opencl/program_cache.h"

namespace trefoil::opencl {

/// One device with a context and an in-order queue of its own.
class OpenCLDevice final : public Device {
 public:
  OpenCLDevice(Driver driver, cl_device_id id, Owned<cl_context> context, Owned<cl_command_queue> queue);
  OpenCLDevice(const OpenCLDevice&) = delete;
  OpenCLDevice& operator=(const OpenCLDevice&) = delete;
  ~OpenCLDevice() override;

  Backend backend() const override { return Backend::OpenCL; }
  const std::string& description() const override { return description_; }

  Result<Memory> allocate(std::size_t bytes) override;
  Result<Memory> import_memory(void* data, std::size_t bytes) override;
  Result<Memory> import_buffer(_cl_mem* buffer) override;
  Result<Memory> constant(const void* data, std::size_t bytes) override;

  Status read(Address from, void* to, std::size_t bytes) override;
  Status write(Address to, const void* from, std::size_t bytes) override;
  Result<void*> map(Address address, std::size_t bytes, bool writable) override;
  Status unmap(Address address, void* mapped) override;

  Status flush() override;
  Status finish() override;

  int kernels_compiled() const override { return programs_.kernels_compiled(); }

  const Driver& driver() const { return driver_; }
  Result<Owned<cl_kernel>> create_kernel(const Program& program, const char* entry);
  /// The same for every shape, because some drivers compile a kernel anew for each size.
  std::size_t work_group_size(cl_kernel kernel) const;
  /// Passes each tensor as a buffer and an offset, from argument `first` on, and enqueues the kernel.
  Status enqueue(cl_kernel kernel, cl_uint first, std::initializer_list<Address> tensors, std::size_t global_size,
                 std::size_t local_size);

 private:
  Result<Memory> create_buffer(cl_mem_flags flags, void* data, std::size_t bytes);
  void wait_if_used();

  Driver driver_;
  cl_device_id id_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  ProgramCache programs_;
  std::string description_;
  std::size_t largest_work_group_;

  std::mutex enqueue_mutex_;  // a cl_kernel holds its arguments until it is enqueued
  int unflushed_kernels_ = 0;
  std::atomic<bool> is_queue_used_{false};
};

}  // namespace trefoil::opencl
