#pragma once

#include <atomic>
#include <initializer_list>
#include <map>
#include <mutex>

#include "backend/kernel.h"
#include "opencl/clblast.h"
#include "opencl/command_log.h"
#include "opencl/host_link.h"
#include "opencl/index_checks.h"
#include "opencl/kernel_checks.h"
#include "opencl/opencl.h"
#include "opencl/program_cache.h"

namespace trefoil::opencl {

/// A device with a context and an in-order queue, which are ours or the app's.
struct Connection {
  Driver driver;
  cl_device_id id;
  Owned<cl_context> context;
  Owned<cl_command_queue> queue;
  Capabilities capabilities;
};

Result<Connection> connect(cl_command_queue apps_queue);
/// The same device, in a new context.
Result<Connection> connect_again(const Connection& connection);

/// The work-items of a launch, in whole work-groups.
struct Range {
  std::array<std::size_t, 2> global;
  std::array<std::size_t, 2> local;
  std::uint64_t item_steps;  ///< as Work counts them
  std::size_t passes;
  const char* name;  ///< of the kernel
};

class OpenCLDevice final : public Device, public HostLink {
 public:
  OpenCLDevice(Connection connection, const ContextOptions& options, Tuning tuning);
  OpenCLDevice(const OpenCLDevice&) = delete;
  OpenCLDevice& operator=(const OpenCLDevice&) = delete;
  ~OpenCLDevice() override;

  Backend backend() const override { return Backend::OpenCL; }
  const std::string& description() const override { return capabilities().description; }
  int kernels_compiled() const override { return programs_.kernels_compiled(); }
  void rehearse_only() override { is_rehearsal_ = true; }
  _cl_command_queue* queue() const override { return connection_.queue.get(); }
  Result<_cl_event*> completion_event() override;
  Status flush() override;
  Status finish() override;

  const Driver& driver() const { return connection_.driver; }
  const Capabilities& capabilities() const { return connection_.capabilities; }
  const Tuning& tuning() const { return tuning_; }
  ProgramCache& programs() { return programs_; }
  KernelChecks& checks() { return checks_; }
  bool is_rehearsal() const { return is_rehearsal_; }
  /// The same device with the same binaries, in a context where a kernel may fail without harm to this one.
  Result<std::unique_ptr<OpenCLDevice>> open_probe();
  Clblast& clblast() { return clblast_; }
  IndexChecks& index_checks() { return index_checks_; }
  Result<std::shared_ptr<Device>> cpu(DeviceOpener open_cpu);

  /// The queue, for something that is about to be enqueued.
  cl_command_queue used_queue();
  /// Takes over the event of a command that was enqueued by other means than `enqueue`.
  void watch(cl_event event, const char* name) { commands_.add(event, name); }
  /// The most steps in one command. A slow Mali core takes about a second for its share, and its driver allows five.
  std::uint64_t most_command_steps() const { return (std::uint64_t{1} << 25) * capabilities().compute_units; }
  /// Unsupported if the program needs what the device lacks.
  Result<Owned<cl_kernel>> create_kernel(const ProgramSource& program, const char* entry);
  /// `wanted`, or less where the device or the kernel allows less.
  WorkGroup allowed(cl_kernel kernel, WorkGroup wanted) const;
  /// Passes each tensor as a buffer and an offset, from argument `first` on, and enqueues the kernel. A range
  /// with too many steps becomes several commands, each at its own global offset.
  Status enqueue(cl_kernel kernel, cl_uint first, std::initializer_list<Address> tensors, const Range& range,
                 Arguments::Use use);

  // These are in host_link.cpp.
  Ticket take_ticket() override { return commands_.added(); }
  Status wait_for(Ticket ticket) override;
  bool can_share_memory() const override;
  Result<Memory> allocate_shared(std::size_t bytes) override;
  std::byte* shared_address(const Memory& buffer) override;
  Memory lend_to_device(Memory host) override;
  Status enqueue_read(Address from, void* to, std::size_t bytes) override;
  Status enqueue_write(Address to, const void* from, std::size_t bytes) override;

  // The rest is in memory.cpp.
  Result<Memory> allocate(std::size_t bytes) override;
  Result<Memory> import_memory(void* data, std::size_t bytes) override;
  Result<Memory> import_buffer(_cl_mem* buffer) override;
  Result<Memory> import_dma_buf(int descriptor, std::size_t bytes) override;
  Result<Memory> import_hardware_buffer(AHardwareBuffer* buffer) override;
  Result<Memory> constant(const void* data, std::size_t bytes) override;
  /// The same, for memory that kernels change.
  Result<Memory> writable(const void* data, std::size_t bytes);

  Status read(Address from, void* to, std::size_t bytes) override;
  Status write(Address to, const void* from, std::size_t bytes) override;
  Result<void*> map(Address address, std::size_t bytes, bool writable) override;
  Status unmap(Address address, void* mapped) override;

  /// The same bytes as an image of 16-byte texels, with an offset that counts those. It lasts as long as the buffer.
  /// The base is null if the device cannot make one that reaches them.
  Address image_over(Address address, std::size_t bytes);

 private:
  /// What goes with a buffer.
  struct Attachments {
    int owners = 0;               ///< it may have been imported again
    std::byte* host = nullptr;    ///< under an import that the driver does not let us map
    std::byte* shared = nullptr;  ///< under a buffer from allocate_shared
    bool has_tried_image = false;
    cl_mem image = nullptr;
    std::size_t image_bytes = 0;
  };

  Result<Memory> create_buffer(cl_mem_flags flags, void* data, std::size_t bytes);
  Result<Memory> import_through_arm(bool is_offered, const char* extension, std::intptr_t type, void* handle,
                                    std::size_t bytes);
  Memory own(cl_mem buffer, std::size_t bytes, bool is_borrowed);
  std::byte* host_under(Address address);
  void wait_if_used();
  /// Every way of waiting ends here, with the code and the event of its blocking call, and the buffer if it has one.
  Status after_wait(cl_int code, const char* call, cl_event event = nullptr, const void* buffer = nullptr);

  Connection connection_;
  CommandLog commands_;
  ProgramCache programs_;
  KernelChecks checks_{*this};
  Tuning tuning_;
  Clblast clblast_;

  std::mutex cpu_mutex_;
  ContextOptions cpu_options_;
  std::shared_ptr<Device> cpu_;

  std::mutex attachments_mutex_;
  std::map<cl_mem, Attachments> attachments_;
  IndexChecks index_checks_{*this};  // holds buffers, and so must go before their attachments do

  std::mutex enqueue_mutex_;  // a cl_kernel holds its arguments until it is enqueued
  int unflushed_kernels_ = 0;
  std::uint64_t unflushed_steps_ = 0;
  std::atomic<bool> is_queue_used_{false};
  bool is_rehearsal_ = false;
};

inline OpenCLDevice& as_opencl(Device& device) { return static_cast<OpenCLDevice&>(device); }

}  // namespace trefoil::opencl
