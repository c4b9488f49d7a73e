#pragma once

#include <trefoil/scheduler.h>
#include <trefoil/status.h>

#include <memory>

namespace trefoil {

enum class Backend {
  Reference,  ///< plain loops: the specification
  Cpu,        ///< NEON or AVX2
  OpenCL,
};

const char* to_string(Backend backend);

struct ContextOptions {
  /// CPU threads, counting the caller's. 0 means one per core.
  int threads = 0;
  /// Used instead of threads of Trefoil's own.
  std::shared_ptr<Scheduler> scheduler;
};

namespace detail {
class Device;
struct Access;
}  // namespace detail

/// A backend with its threads or its queue. A shared handle: copies are the same context, and whatever is made from
/// it keeps it alive. Any number of threads may use it at once.
class Context {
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
  /// Waits for all work enqueued so far.
  Status finish() const;

 private:
  friend struct detail::Access;
  explicit Context(std::shared_ptr<detail::Device> device) : device_(std::move(device)) {}

  std::shared_ptr<detail::Device> device_;
};

using CLCompileContext = Context;

}  // namespace trefoil
