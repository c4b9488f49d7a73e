// Takes the place of src/opencl and tune.cpp in a build that leaves OpenCL out.
#include <trefoil/tune.h>

#include "opencl/host_link.h"
#include "opencl/opencl.h"
#include "runtime/left_out.h"

namespace trefoil {
namespace {

// As on a device with no driver, which apps are ready for.
Status no_opencl() { return left_out("OpenCL", StatusCode::DeviceError); }

}  // namespace

Result<std::shared_ptr<Device>> opencl::open_device(const ContextOptions& /*options*/) { return no_opencl(); }
Result<std::shared_ptr<Device>> opencl::cpu_beside(Device& /*device*/, DeviceOpener /*open_cpu*/) {
  return no_opencl();
}
opencl::HostLink* opencl::host_link(Device& /*device*/) { return nullptr; }
bool opencl::takes_post_ops(const FusedPlan& /*plan*/) { return false; }
std::vector<opencl::DriverCheck> opencl::driver_checks(Device& /*device*/) { return {}; }
std::string opencl::driver_version(Device& /*device*/) { return {}; }

Result<std::vector<Graph::Value>> detail::add_layer_inputs(Graph& /*graph*/, Span<const TensorInfo* const> /*inputs*/) {
  return no_opencl();
}

Result<std::string> tune(const Context& /*context*/, const Model& /*model*/, const TuneOptions& /*options*/) {
  return no_opencl();
}

}  // namespace trefoil
