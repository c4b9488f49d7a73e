#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "opencl/driver.h"
#include "opencl/sources.h"

namespace trefoil::opencl {

/// A source, and the options to build it with.
struct Program {
  const Source* source;
  std::string options{};
};

/// Builds each program once for a device, and keeps it. Safe to use from many threads.
class ProgramCache {
 public:
  ProgramCache(const Driver& driver, cl_context context, cl_device_id device)
      : driver_(driver), context_(context), device_(device) {}

  /// The result lives as long as the cache.
  Result<cl_program> get(const Program& program);

  int kernels_compiled() const { return kernels_compiled_; }

 private:
  Result<Owned<cl_program>> build(const Program& program) const;

  const Driver& driver_;
  cl_context context_;
  cl_device_id device_;
  std::mutex mutex_;
  std::map<std::string, Owned<cl_program>> programs_;
  std::atomic<int> kernels_compiled_{0};
};

}  // namespace trefoil::opencl
