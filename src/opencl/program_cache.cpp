#include "opencl/program_cache.h"

#include <algorithm>

#include "core/error.h"
#include "core/guarded.h"
#include "opencl/crash_marker.h"

namespace trefoil::opencl {

Result<const BuiltProgram*> ProgramCache::get(const ProgramSource& program, bool may_crash) {
  const std::string name = join({program.source->file, " ", program.options});
  const std::lock_guard lock(mutex_);
  if (const auto found = programs_.find(name); found != programs_.end()) return &found->second;
  if (const auto found = failures_.find(name); found != failures_.end()) return found->second;
  Result<BuiltProgram> built = load_or_compile(program, may_crash);
  if (is_compile_failure(built.status())) failures_.emplace(name, within(name, built.status()));
  if (!built.ok()) return within(name, built.status());
  return &programs_.emplace(name, std::move(*built)).first->second;
}

Result<BuiltProgram> ProgramCache::load_or_compile(const ProgramSource& program, bool may_crash) {
  std::string text = capabilities_.preamble;
  for (const char* part : program.source->parts) text += part;
  // Without warnings, which some drivers print to the app's stderr.
  const std::string options = join({"-cl-std=", program.language, " -w ", program.options});
  const std::string key = join({capabilities_.identity, "\n", options, "\n", text});
  std::string binary = store_.load(BinaryStore::Kind::Program, key);
  if (lender_ != nullptr) {
    TREFOIL_LET(original, lender_->get(program));
    binary = lender_->binary_of(original->handle.get());
  }
  if (!binary.empty()) {
    // A driver may turn down its own binary after an update that kept its version.
    Result<Owned<cl_program>> loaded = load(binary, options);
    if (loaded.ok()) return BuiltProgram{*std::move(loaded), digest(key), digest(binary)};
    binary.clear();
  }

  const CrashMarker marker(may_crash ? store_.folder() : "", key);
  if (marker.has_crashed()) return unsupported("an earlier process ended while the driver compiled it");
  TREFOIL_LET(compiled, compile(text, options));
  // Some drivers finish compiling only when a kernel is created, and until then their binary saves little.
  std::vector<cl_kernel> kernels(query<std::size_t>(driver_.clGetProgramInfo, compiled.get(), CL_PROGRAM_NUM_KERNELS));
  TREFOIL_TRY(check(driver_.clCreateKernelsInProgram(compiled.get(), kernels.size(), kernels.data(), nullptr),
                    "clCreateKernelsInProgram"));
  // What cannot be kept is compiled again on the next start.
  static_cast<void>(guarded([&] {
    if (store_.is_enabled()) binary = binary_of(compiled.get());
    if (!binary.empty()) store_.save(BinaryStore::Kind::Program, key, binary);
    return Status();
  }));
  for (cl_kernel kernel : kernels) driver_.clReleaseKernel(kernel);
  kernels_compiled_ += static_cast<int>(kernels.size());
  return BuiltProgram{std::move(compiled), digest(key), digest(binary)};
}

Result<Owned<cl_program>> ProgramCache::load(const std::string& binary, const std::string& options) const {
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const std::size_t size = binary.size();
  cl_int code = CL_SUCCESS;
  Owned<cl_program> program(driver_.clCreateProgramWithBinary(context_, 1, &id_, &size, &bytes, nullptr, &code),
                            driver_.clReleaseProgram);
  TREFOIL_TRY(check(code, "clCreateProgramWithBinary"));
  TREFOIL_TRY(build(program.get(), options));
  return program;
}

Result<Owned<cl_program>> ProgramCache::compile(const std::string& text, const std::string& options) const {
  const char* characters = text.c_str();
  cl_int code = CL_SUCCESS;
  Owned<cl_program> program(driver_.clCreateProgramWithSource(context_, 1, &characters, nullptr, &code),
                            driver_.clReleaseProgram);
  TREFOIL_TRY(check(code, "clCreateProgramWithSource"));
  TREFOIL_TRY(build(program.get(), options));
  return program;
}

Status ProgramCache::build(cl_program program, const std::string& options) const {
  const Status status =
      check(driver_.clBuildProgram(program, 1, &id_, options.c_str(), nullptr, nullptr), "clBuildProgram");
  if (status.ok()) return {};
  const std::string log = query_text(driver_.clGetProgramBuildInfo, program, id_, CL_PROGRAM_BUILD_LOG);
  return {status.code(), join({status.message(), "\n", log})};
}

// An app's context may have several devices, and the driver answers for all of them at once.
std::string ProgramCache::binary_of(cl_program program) const {
  const std::size_t count = query<cl_uint>(driver_.clGetProgramInfo, program, CL_PROGRAM_NUM_DEVICES);
  const auto ask = [&](cl_program_info name, auto& answers) {
    const std::size_t bytes = count * sizeof answers[0];  // NOLINT(bugprone-sizeof-expression): some are handles
    return driver_.clGetProgramInfo(program, name, bytes, answers.data(), nullptr) == CL_SUCCESS;
  };
  std::vector<cl_device_id> devices(count);
  std::vector<std::size_t> sizes(count);
  if (!ask(CL_PROGRAM_DEVICES, devices) || !ask(CL_PROGRAM_BINARY_SIZES, sizes)) return {};
  const std::size_t ours = std::find(devices.begin(), devices.end(), id_) - devices.begin();
  if (ours == count) return {};
  std::string binary(sizes[ours], '\0');
  std::vector<char*> destinations(count);
  destinations[ours] = binary.data();
  return ask(CL_PROGRAM_BINARIES, destinations) ? binary : "";
}

}  // namespace trefoil::opencl
