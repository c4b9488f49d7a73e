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
  Reference,  ///< plain loops: the specification
  Cpu,        ///< NEON or AVX2
  OpenCL,
};

TREFOIL_API const char* to_string(Backend backend);

struct ContextOptions {
  /// CPU threads, counting the caller's. 0 means one per core that is fast enough to help, within the process's
  /// quota. An OpenCL context has them for nodes on the CPU.
  int threads = 0;
  /// Used instead of threads of Trefoil's own.
  std::shared_ptr<Scheduler> scheduler{};

  // The rest is for OpenCL.

  /// A folder of the app's own, made if need be, where compiled programs are kept for the next start. Processes may
  /// share it, and it may be emptied at any time. If it cannot be written, programs are compiled on each start.
  std::string cache_directory{};
  /// The text that `tune` gave, not a path. What it says of other devices and other layers is ignored.
  std::string tuning{};
  /// The app's own in-order `cl_command_queue`, whose context and device are then used too. It is retained.
  _cl_command_queue* queue = nullptr;
};

namespace detail {
class Device;
struct Access;
}  // namespace detail

/// A backend with its threads or its queue. A shared handle: copies are the same context, and whatever is made from
/// it keeps it alive. Any number of threads may use it at once.
/// The child of a `fork` may use and free a CPU context. Threads are not inherited, so there it runs on the caller's.
class TREFOIL_API Context {
 public:
  /// For OpenCL: the first GPU, else the first device of any kind, else a Status that says why there is none.
  static Result<Context> create(Backend backend, const ContextOptions& options = {});
  /// The same, for an app that links only one backend.
  static Result<Context> create_reference();
  static Result<Context> create_cpu(const ContextOptions& options = {});
  static Result<Context> create_opencl(const ContextOptions& options = {});

  // There is no move, so that no Context is ever empty.
  Context(const Context&) = default;
  Context& operator=(const Context&) = default;
  ~Context() = default;

  Backend backend() const;
  /// The device and its features, for people. Valid as long as the context is.
  const char* description() const;
  /// Waits for all work enqueued so far. Once a kernel has failed on the device, every wait is a `DeviceError`.
  Status finish() const;
  /// A `cl_event` that ends with all work enqueued so far, and fails if any did. The caller releases it. OpenCL only.
  Result<_cl_event*> completion_event() const;
  /// The `cl_command_queue`, not retained, on which the app may enqueue work of its own. Null on other backends.
  _cl_command_queue* queue() const;

 private:
  friend struct detail::Access;
  explicit Context(std::shared_ptr<detail::Device> device) : device_(std::move(device)) {}

  std::shared_ptr<detail::Device> device_;
};

using CLCompileContext = Context;

}  // namespace trefoil
