#include "opencl/program_cache.h"

#include "core/error.h"

namespace trefoil::opencl {

Result<cl_program> ProgramCache::get(const Program& program) {
  const std::string name = join({program.source->file, " ", program.options});
  const std::lock_guard lock(mutex_);
  if (const auto found = programs_.find(name); found != programs_.end()) return found->second.get();

  Result<Owned<cl_program>> built = build(program);
  if (!built.ok()) return within(name, built.status());
  kernels_compiled_ +=
      static_cast<int>(query<std::size_t>(driver_.clGetProgramInfo, built->get(), CL_PROGRAM_NUM_KERNELS));
  return programs_.emplace(name, std::move(*built)).first->second.get();
}

Result<Owned<cl_program>> ProgramCache::build(const Program& program) const {
  const char* text = program.source->text;
  cl_int code = CL_SUCCESS;
  Owned<cl_program> built(driver_.clCreateProgramWithSource(context_, 1, &text, nullptr, &code),
                          driver_.clReleaseProgram);
  TREFOIL_TRY(check(code, "clCreateProgramWithSource"));

  // Without warnings, which some drivers print to the app's stderr.
  const std::string options = "-cl-std=CL1.2 -w " + program.options;
  const Status status =
      check(driver_.clBuildProgram(built.get(), 1, &device_, options.c_str(), nullptr, nullptr), "clBuildProgram");
  if (status.ok()) return built;
  const std::string log = query_text(driver_.clGetProgramBuildInfo, built.get(), device_, CL_PROGRAM_BUILD_LOG);
  return Status(status.code(), join({status.message(), "\n", log}));
}

}  // namespace trefoil::opencl
