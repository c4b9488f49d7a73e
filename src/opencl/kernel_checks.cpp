#include "opencl/kernel_checks.h"

#include "opencl/crash_marker.h"
#include "opencl/opencl_device.h"

namespace trefoil::opencl {
namespace {

// As it is stored. Anything else there says what went wrong.
constexpr char kPassed[] = "passed";
// Raise it when the small cases become stricter, so that results from before no longer count.
constexpr int kCheckVersion = 1;

Status status_of(const std::string& result) {
  return result == kPassed ? Status() : unsupported("it failed its check on this driver", result);
}

// Without the advice to create another context, which is not for the probe's.
std::string first_sentence(const std::string& message) { return message.substr(0, message.find(". ")); }

// Runs the cases that build the same programs as the real layer, until one fails.
class CaseRunner final : public CaseSink {
 public:
  CaseRunner(OpenCLDevice& probe, const std::string& candidate, const std::string& kernel_names)
      : probe_(probe), candidate_(candidate), kernel_names_(kernel_names) {}

  void add(const SmallCase& small_case) override {
    if (!status.ok() || (has_run && small_case.is_spare)) return;
    ProgramLog log(probe_);
    const Result<KernelPointer> kernel = small_case.make(small_case.plan, probe_, candidate_);
    if (kernel.status().code() == StatusCode::Unsupported || (kernel.ok() && log.names != kernel_names_)) return;
    status = kernel.ok() ? compare_with_reference(probe_, **kernel, small_case) : kernel.status();
    has_run = true;
  }

  Status status;
  bool has_run = false;

 private:
  OpenCLDevice& probe_;
  const std::string& candidate_;
  const std::string& kernel_names_;
};

}  // namespace

bool is_specialised(const std::string& candidate) {
  for (const char* suffix : {"_dot", "_fp16", "_image", "_mmul", "_local", "_cooperative", "_subgroup"}) {
    if (candidate.find(suffix) != std::string::npos) return true;
  }
  return false;
}

Result<KernelPointer> make_checked(Device& device, const std::string& name, const KernelMaker& make_kernel,
                                   const CaseMaker& make_cases) {
  return as_opencl(device).checks().make(name, make_kernel, make_cases);
}

ProgramLog::ProgramLog(OpenCLDevice& device) : device_(device) {
  const std::lock_guard lock(device.checks().logs_mutex_);
  next_ = std::exchange(device.checks().logs_, this);
}

ProgramLog::~ProgramLog() {
  const std::lock_guard lock(device_.checks().logs_mutex_);
  ProgramLog** link = &device_.checks().logs_;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
}

Result<cl_program> KernelChecks::program_for(ProgramSource program, const char* entry) {
  ProgramLog* log = nullptr;
  {
    const std::lock_guard lock(logs_mutex_);
    for (log = logs_; log != nullptr && log->thread_ != std::this_thread::get_id();) log = log->next_;
  }
  if (log == nullptr) {
    TREFOIL_LET(built, device_.programs().get(program));
    return built->handle.get();
  }
  if (program.options.find("PUT=F16") != std::string::npos && device_.capabilities().has_half) {
    // Stores gain nothing from the extension.
    const bool uses_half = !log->avoids_half && program.options.find("INPUT=F16") != std::string::npos;
    if (!uses_half) program.options += " -DWITHOUT_FP16";
    log->uses_half = log->uses_half || uses_half;
  }
  const std::string name = join({entry, " in ", program.source->file, " ", program.options, "\n"});
  if (allowed_ != nullptr && allowed_->find(name) == std::string::npos) {
    return unsupported("it turned to another program");
  }
  TREFOIL_LET(built, device_.programs().get(program, /*may_crash=*/log->is_specialised || log->uses_half));
  // How often a kernel is launched depends on sizes, and says nothing about its code.
  if (log->names.find(name) != std::string::npos) return built->handle.get();
  log->names += name;
  log->sources += join({" ", built->source_digest});
  log->binaries += join({" ", built->binary_digest});
  return built->handle.get();
}

Result<KernelPointer> KernelChecks::make(const std::string& name, const KernelMaker& make_kernel,
                                         const CaseMaker& make_cases) {
  ProgramLog log(device_);
  log.is_specialised = is_specialised(name);
  Result<KernelPointer> kernel = make_kernel();
  if (!log.is_specialised && !log.uses_half) return kernel;

  const Status status = kernel.ok() ? check_once(name, log, make_cases) : kernel.status();
  if (status.ok()) return kernel;
  const bool is_driver_error = status.code() == StatusCode::DeviceError;
  if (!is_driver_error && status.code() != StatusCode::Unsupported) return status;
  if (log.is_specialised) {
    return is_driver_error && !is_compile_failure(status) ? Status(StatusCode::Unsupported, status.message()) : status;
  }
  log.avoids_half = true;
  log.uses_half = false;
  TREFOIL_LET(plain, make_kernel());
  const char* why = is_compile_failure(status) ? "the driver cannot compile it with that" : status.message();
  return with_fallback(std::move(plain), {join({name, " does without cl_khr_fp16, as ", why})});
}

Status KernelChecks::check_once(const std::string& name, const ProgramLog& log, const CaseMaker& make_cases) {
  const std::lock_guard lock(results_mutex_);
  if (const auto known = results_.find(log.names); known != results_.end()) return known->second;

  const BinaryStore& store = device_.programs().store();
  const std::string subject = join({"check ", kCheckVersion, "\n", log.names, log.sources});
  // A driver that was updated without a new version gives another binary, which is then checked again.
  const std::string key = subject + log.binaries;
  std::string result = reads_store_ ? store.load(BinaryStore::Kind::Check, key) : "";
  if (result.empty()) {
    if (device_.is_rehearsal()) return {};
    const CrashMarker marker(store.folder(), subject);
    if (marker.has_crashed()) {
      result = "an earlier process ended while it ran";
    } else {
      TREFOIL_LET(fault, find_fault(name, log, make_cases));
      result = fault.empty() ? kPassed : fault;
      store.save(BinaryStore::Kind::Check, key, result);
    }
  }
  return results_.emplace(log.names, status_of(result)).first->second;
}

// OpenCL promises nothing about a context in which a kernel has failed, so each check has one of its own.
Result<std::string> KernelChecks::find_fault(const std::string& name, const ProgramLog& log,
                                             const CaseMaker& make_cases) {
  const Result<std::unique_ptr<OpenCLDevice>> opened = device_.open_probe();
  TREFOIL_TRY(within("it could not be checked", opened.status()));
  OpenCLDevice& probe = **opened;
  probe.checks().allowed_ = &log.names;
  CaseRunner runner(probe, name, log.names);
  make_cases(runner);
  if (runner.status.code() == StatusCode::OutOfMemory) return runner.status;
  if (!runner.has_run) return std::string("there is no small case that builds its programs");
  return first_sentence(runner.status.ok() ? "" : runner.status.message());
}

}  // namespace trefoil::opencl
