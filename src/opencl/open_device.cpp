#include "core/error.h"
#include "opencl/opencl.h"
#include "opencl/opencl_device.h"

namespace trefoil::opencl {
namespace {

struct Candidate {
  cl_platform_id platform;
  cl_device_id id;
};

void add_devices(const Driver& driver, cl_device_type type, std::vector<Candidate>& candidates) {
  for (cl_platform_id platform : driver.platforms) {
    cl_uint count = 0;
    if (driver.clGetDeviceIDs(platform, type, 0, nullptr, &count) != CL_SUCCESS) continue;
    std::vector<cl_device_id> ids(count);
    if (driver.clGetDeviceIDs(platform, type, count, ids.data(), nullptr) != CL_SUCCESS) continue;
    for (cl_device_id id : ids) candidates.push_back({platform, id});
  }
}

Status check_usable(const Driver& driver, cl_device_id id) {
  const auto lacks = [&](cl_device_info feature) { return query<cl_bool>(driver.clGetDeviceInfo, id, feature) == 0; };
  const std::string version = query_text(driver.clGetDeviceInfo, id, CL_DEVICE_VERSION);
  if (version.rfind("OpenCL 1.0", 0) == 0 || version.rfind("OpenCL 1.1", 0) == 0) {
    return failure(StatusCode::DeviceError, "OpenCL 1.2 is needed", "it has ", version);
  }
  if (lacks(CL_DEVICE_AVAILABLE)) return failure(StatusCode::DeviceError, "it is not available");
  if (lacks(CL_DEVICE_COMPILER_AVAILABLE)) return failure(StatusCode::DeviceError, "it has no compiler");
  if (lacks(CL_DEVICE_ENDIAN_LITTLE)) return failure(StatusCode::DeviceError, "it is big-endian");
  return {};
}

Result<std::shared_ptr<Device>> connect(const Driver& driver, const Candidate& candidate) {
  const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                              reinterpret_cast<cl_context_properties>(candidate.platform), 0};
  cl_int code = CL_SUCCESS;
  Owned<cl_context> context(driver.clCreateContext(properties, 1, &candidate.id, nullptr, nullptr, &code),
                            driver.clReleaseContext);
  TREFOIL_TRY(check(code, "clCreateContext"));
  Owned<cl_command_queue> queue(driver.clCreateCommandQueue(context.get(), candidate.id, 0, &code),
                                driver.clReleaseCommandQueue);
  TREFOIL_TRY(check(code, "clCreateCommandQueue"));
  return std::shared_ptr<Device>(
      std::make_shared<OpenCLDevice>(driver, candidate.id, std::move(context), std::move(queue)));
}

}  // namespace

Result<std::shared_ptr<Device>> open_device() {
  TREFOIL_LET(driver, Driver::open());
  std::vector<Candidate> candidates;
  add_devices(driver, CL_DEVICE_TYPE_GPU, candidates);
  add_devices(driver, CL_DEVICE_TYPE_ALL, candidates);
  if (candidates.empty()) {
    return failure(StatusCode::DeviceError, "no OpenCL device", "a driver is installed, but its platforms list none");
  }
  for (const Candidate& candidate : candidates) {
    if (check_usable(driver, candidate.id).ok()) return connect(driver, candidate);
  }
  cl_device_id first = candidates[0].id;
  return failure(StatusCode::DeviceError, "no usable OpenCL device",
                 query_text(driver.clGetDeviceInfo, first, CL_DEVICE_NAME), ": ",
                 check_usable(driver, first).message());
}

}  // namespace trefoil::opencl
