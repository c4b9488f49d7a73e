// Drivers that nobody here can test get the rarer instructions wrong. So a kernel that uses one is run on a small case,
// and compared with the reference, before any layer gets it.
#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "opencl/fallback.h"
#include "opencl/program_cache.h"

namespace trefoil::opencl {

class OpenCLDevice;

/// While it lives, it sees each kernel that its thread creates on a device. That shows which programs a candidate
/// builds for a layer, whatever its build options depend on.
class ProgramLog {
 public:
  explicit ProgramLog(OpenCLDevice& device);
  ProgramLog(const ProgramLog&) = delete;
  ProgramLog& operator=(const ProgramLog&) = delete;
  ~ProgramLog();

  bool is_specialised = false;
  /// Programs for F16 are built without cl_khr_fp16, which most use only for faster loads.
  bool avoids_half = false;

  std::string names;     ///< a line for each kernel, with its file and its build options
  std::string sources;   ///< the digests of their programs, which also cover the device and the driver
  std::string binaries;  ///< the digests of what the driver made of those
  bool uses_half = false;

 private:
  friend class KernelChecks;

  OpenCLDevice& device_;
  std::thread::id thread_ = std::this_thread::get_id();
  ProgramLog* next_ = nullptr;
};

/// The checks of one device, and their results. Safe to use from many threads.
class KernelChecks {
 public:
  explicit KernelChecks(OpenCLDevice& device) : device_(device) {}

  /// See `make_checked`.
  Result<KernelPointer> make(const std::string& name, const KernelMaker& make_kernel, const CaseMaker& make_cases);
  /// The program for a kernel that is about to be created, as this thread's ProgramLog wants it, if there is one.
  Result<cl_program> program_for(ProgramSource program, const char* entry);
  /// From now on checks are run even if the cache folder has their results.
  void ignore_stored_results() { reads_store_ = false; }

 private:
  friend class ProgramLog;

  Status check_once(const std::string& name, const ProgramLog& log, const CaseMaker& make_cases);
  /// What went wrong with the kernel, or nothing. A failure means that the check could not be run.
  Result<std::string> find_fault(const std::string& name, const ProgramLog& log, const CaseMaker& make_cases);

  OpenCLDevice& device_;
  bool reads_store_ = true;
  /// On a probe, the `names` of the kernels that are being checked. Any other is Unsupported, and is not compiled.
  const std::string* allowed_ = nullptr;

  std::mutex logs_mutex_;
  ProgramLog* logs_ = nullptr;  ///< a list, with the latest first

  std::mutex results_mutex_;
  std::map<std::string, Status> results_;  ///< by ProgramLog::names
};

}  // namespace trefoil::opencl
