// Takes the place of src/opencl and tune.cpp in a build that leaves OpenCL out.
#include <trefoil/tune.h>

#include "opencl/opencl.h"

namespace trefoil {
namespace {

Status left_out() { return failure(StatusCode::DeviceError, "this build of Trefoil leaves out OpenCL"); }

}  // namespace

Result<std::shared_ptr<Device>> opencl::open_device(const ContextOptions& /*options*/) { return left_out(); }
Result<std::shared_ptr<Device>> opencl::cpu_beside(Device& /*device*/, DeviceOpener /*open_cpu*/) { return left_out(); }

Result<std::string> tune(const Context& /*context*/, const Model& /*model*/, const TuneOptions& /*options*/) {
  return left_out();
}

}  // namespace trefoil
