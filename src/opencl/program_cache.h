#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "opencl/binary_store.h"
#include "opencl/capabilities.h"
#include "opencl/sources.h"

namespace trefoil::opencl {

/// A source, and the options to build it with.
struct ProgramSource {
  const Source* source;
  std::string options{};
  const char* language = "CL1.2";
};

/// Builds each program once for a device, and keeps it in memory and on disk. Safe to use from many threads.
class ProgramCache {
 public:
  ProgramCache(const Driver& driver, cl_context context, cl_device_id id, const Capabilities& capabilities,
               std::string folder)
      : driver_(driver), context_(context), id_(id), capabilities_(capabilities), store_(std::move(folder)) {}

  /// The result lives as long as the cache.
  Result<cl_program> get(const ProgramSource& program);

  int kernels_compiled() const { return kernels_compiled_; }

 private:
  Result<Owned<cl_program>> load_or_compile(const ProgramSource& program);
  Result<Owned<cl_program>> load(const std::string& binary, const std::string& options) const;
  Result<Owned<cl_program>> compile(const std::string& text, const std::string& options) const;
  Status build(cl_program program, const std::string& options) const;
  std::string binary_of(cl_program program) const;

  const Driver& driver_;
  cl_context context_;
  cl_device_id id_;
  const Capabilities& capabilities_;
  BinaryStore store_;
  std::mutex mutex_;
  std::map<std::string, Owned<cl_program>> programs_;
  std::map<std::string, Status> failures_;  // so that each layer does not wait for the same one
  std::atomic<int> kernels_compiled_{0};
};

}  // namespace trefoil::opencl
