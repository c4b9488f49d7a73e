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

struct BuiltProgram {
  Owned<cl_program> handle;
  std::uint64_t source_digest;  ///< with the options, the device and the driver's version
  std::uint64_t binary_digest;  ///< of nothing, if the cache has no folder
};

/// Builds each program once for a device, and keeps it in memory and on disk. Safe to use from many threads.
class ProgramCache {
 public:
  ProgramCache(const Driver& driver, cl_context context, cl_device_id id, const Capabilities& capabilities,
               std::string folder)
      : driver_(driver), context_(context), id_(id), capabilities_(capabilities), store_(std::move(folder)) {}

  /// The result lives as long as the cache. If compiling it `may_crash` the driver, and did so in an earlier process,
  /// it is Unsupported.
  Result<const BuiltProgram*> get(const ProgramSource& program, bool may_crash = false);
  /// Takes binaries from a cache for the same device in another context, which must outlive this one.
  void borrow_from(ProgramCache& other) { lender_ = &other; }

  const BinaryStore& store() const { return store_; }
  int kernels_compiled() const { return kernels_compiled_; }

 private:
  Result<BuiltProgram> load_or_compile(const ProgramSource& program, bool may_crash);
  Result<Owned<cl_program>> load(const std::string& binary, const std::string& options) const;
  Result<Owned<cl_program>> compile(const std::string& text, const std::string& options) const;
  Status build(cl_program program, const std::string& options) const;
  std::string binary_of(cl_program program) const;

  const Driver& driver_;
  cl_context context_;
  cl_device_id id_;
  const Capabilities& capabilities_;
  BinaryStore store_;
  ProgramCache* lender_ = nullptr;
  std::mutex mutex_;
  std::map<std::string, BuiltProgram> programs_;
  std::map<std::string, Status> failures_;  // so that each layer does not wait for the same one
  std::atomic<int> kernels_compiled_{0};
};

}  // namespace trefoil::opencl
