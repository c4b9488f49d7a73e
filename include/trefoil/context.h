#pragma once

#include <trefoil/scheduler.h>
#include <trefoil/status.h>

#include <memory>
#include <string>

// NOLINTBEGIN(bugprone-reserved-identifier): what OpenCL's cl_command_queue and cl_event point to
struct _cl_command_queue;
struct _cl_event;
// NOLINTEND(bugprone-reserved-identifier)

namespace trefoil {

enum class Backend {
  Reference,  ///< slow, simple loops that define the correct results
  Cpu,        ///< NEON, AVX2 or AVX-512 kernels
  OpenCL,
};

TREFOIL_API const char* to_string(Backend backend);

struct ContextOptions {
  /// The number of CPU threads, including the caller's. 0 means one for each core that is fast enough to help, within
  /// the process's CPU quota. An OpenCL context uses them for nodes that run on the CPU.
  int threads = 0;
  /// If set, CPU work runs on this scheduler, and Trefoil starts no thread pool.
  std::shared_ptr<Scheduler> scheduler{};

  // The remaining options apply only to OpenCL.

  /// A folder, private to the app, in which compiled programs are kept for the next start. It is created if necessary.
  /// Processes may share it, and it may be emptied at any time. If it is not writable, programs are compiled on each
  /// start.
  std::string cache_directory{};
  /// The text that `tune` returned, not a path. Entries for other devices and layers are ignored.
  std::string tuning{};
  /// An in-order `cl_command_queue` of the app's. Trefoil retains it, and uses its OpenCL context and device.
  _cl_command_queue* queue = nullptr;
};

namespace detail {
class Device;
struct Access;
}  // namespace detail

/// A backend with its thread pool or command queue. It is a shared handle: copies refer to the same context, and
/// anything made from it keeps it alive. Any number of threads may use it at once.
///
/// After a `fork`, the child may use and free a CPU context, but runs it on the calling thread only.
class TREFOIL_API Context {
 public:
  /// For OpenCL, this chooses the first GPU, or else the first device of any kind. If there is none, the Status says
  /// why.
  static Result<Context> create(Backend backend, const ContextOptions& options = {});
  /// Like `create`, but a statically linked app then contains only that backend.
  static Result<Context> create_reference();
  static Result<Context> create_cpu(const ContextOptions& options = {});
  static Result<Context> create_opencl(const ContextOptions& options = {});

  // Moving a Context copies the handle, so a Context is never empty.
  Context(const Context&) = default;
  Context& operator=(const Context&) = default;
  ~Context() = default;

  Backend backend() const;
  /// A readable description of the device and its features. It is valid as long as the context is.
  const char* description() const;
  /// Waits for all work enqueued so far. After a kernel has failed on the device, every wait returns `DeviceError`.
  Status finish() const;
  /// Returns a `cl_event` that completes when all work enqueued so far has, and fails if any of it failed. The caller
  /// must release it. This works only on OpenCL.
  Result<_cl_event*> completion_event() const;
  /// Returns the `cl_command_queue` without retaining it, or null on other backends. The app may enqueue its own work
  /// there.
  _cl_command_queue* queue() const;

 private:
  friend struct detail::Access;
  explicit Context(std::shared_ptr<detail::Device> device) : device_(std::move(device)) {}

  std::shared_ptr<detail::Device> device_;
};

using CLCompileContext = Context;

}  // namespace trefoil
