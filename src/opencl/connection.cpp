// Choosing a device, or joining the app's.
#include "core/error.h"
#include "opencl/opencl_device.h"

namespace trefoil::opencl {
namespace {

struct FoundDevice {
  cl_platform_id platform;
  cl_device_id id;
};

void add_devices(const Driver& driver, cl_device_type type, std::vector<FoundDevice>& candidates) {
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
  // The full profile promises 1024 bytes, and the embedded one only 256.
  if (const auto bytes = query<std::size_t>(driver.clGetDeviceInfo, id, CL_DEVICE_MAX_PARAMETER_SIZE); bytes < 512) {
    return failure(StatusCode::DeviceError, "kernels need 512 bytes of arguments", "it allows ", bytes);
  }
  if (lacks(CL_DEVICE_ENDIAN_LITTLE)) return failure(StatusCode::DeviceError, "it is big-endian");
  return {};
}

Result<Connection> create(const Driver& driver, const FoundDevice& candidate) {
  const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                              reinterpret_cast<cl_context_properties>(candidate.platform), 0};
  cl_int code = CL_SUCCESS;
  Owned<cl_context> context(driver.clCreateContext(properties, 1, &candidate.id, nullptr, nullptr, &code),
                            driver.clReleaseContext);
  TREFOIL_TRY(check(code, "clCreateContext"));
  Owned<cl_command_queue> queue(driver.clCreateCommandQueue(context.get(), candidate.id, 0, &code),
                                driver.clReleaseCommandQueue);
  TREFOIL_TRY(check(code, "clCreateCommandQueue"));
  return Connection{driver, candidate.id, std::move(context), std::move(queue), Capabilities::of(driver, candidate.id)};
}

Result<Connection> share(const Driver& driver, cl_command_queue queue) {
  auto* id = query<cl_device_id>(driver.clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
  auto* context = query<cl_context>(driver.clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
  if (id == nullptr || context == nullptr) return invalid("the driver does not know the queue");
  const auto properties = query<cl_command_queue_properties>(driver.clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES);
  if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) return invalid("the queue must be in-order");
  TREFOIL_TRY(within("the queue's device", check_usable(driver, id)));
  TREFOIL_TRY(check(driver.clRetainContext(context), "clRetainContext"));
  Owned<cl_context> retained(context, driver.clReleaseContext);
  TREFOIL_TRY(check(driver.clRetainCommandQueue(queue), "clRetainCommandQueue"));
  return Connection{
      driver, id, std::move(retained), {queue, driver.clReleaseCommandQueue}, Capabilities::of(driver, id)};
}

}  // namespace

Result<Connection> connect(cl_command_queue apps_queue) {
  TREFOIL_LET(driver, Driver::open());
  if (apps_queue != nullptr) return share(driver, apps_queue);
  std::vector<FoundDevice> candidates;
  add_devices(driver, CL_DEVICE_TYPE_GPU, candidates);
  add_devices(driver, CL_DEVICE_TYPE_ALL, candidates);
  if (candidates.empty()) {
    return failure(StatusCode::DeviceError, "no OpenCL device", "a driver is installed, but its platforms list none");
  }
  for (const FoundDevice& candidate : candidates) {
    if (check_usable(driver, candidate.id).ok()) return create(driver, candidate);
  }
  cl_device_id first = candidates[0].id;
  return failure(StatusCode::DeviceError, "no usable OpenCL device",
                 query_text(driver.clGetDeviceInfo, first, CL_DEVICE_NAME), ": ",
                 check_usable(driver, first).message());
}

Result<Connection> connect_again(const Connection& connection) {
  auto* platform = query<cl_platform_id>(connection.driver.clGetDeviceInfo, connection.id, CL_DEVICE_PLATFORM);
  TREFOIL_LET(again, create(connection.driver, {platform, connection.id}));
  again.capabilities = connection.capabilities;
  return std::move(again);
}

}  // namespace trefoil::opencl
