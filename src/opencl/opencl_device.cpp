#include "opencl/opencl_device.h"

#include <algorithm>

#include "core/error.h"

namespace trefoil::opencl {
namespace {

// A driver may sit on its queue until it is flushed, while the GPU could be working on the first layers.
constexpr int kKernelsPerFlush = 24;

}  // namespace

Result<std::shared_ptr<Device>> open_device(const ContextOptions& options) {
  TREFOIL_LET(tuning, Tuning::parse(options.tuning));
  TREFOIL_LET(connection, connect(options.queue));
  return std::shared_ptr<Device>(std::make_shared<OpenCLDevice>(std::move(connection), options, std::move(tuning)));
}

Result<std::shared_ptr<Device>> cpu_beside(Device& device, DeviceOpener open_cpu) {
  return as_opencl(device).cpu(open_cpu);
}

OpenCLDevice::OpenCLDevice(Connection connection, const ContextOptions& options, Tuning tuning)
    : connection_(std::move(connection)),
      programs_(driver(), connection_.context.get(), connection_.id, capabilities(), options.cache_directory),
      tuning_(std::move(tuning)),
      cpu_options_{options.threads, options.scheduler} {}

// A process that exits while the driver's threads are at work can crash in them.
OpenCLDevice::~OpenCLDevice() { wait_if_used(); }

cl_command_queue OpenCLDevice::used_queue() {
  is_queue_used_ = true;
  return queue();
}

void OpenCLDevice::wait_if_used() {
  if (is_queue_used_) driver().clFinish(queue());
}

Result<std::shared_ptr<Device>> OpenCLDevice::cpu(DeviceOpener open_cpu) {
  const std::lock_guard lock(cpu_mutex_);
  if (cpu_ == nullptr) {
    TREFOIL_LET(opened, open_cpu(cpu_options_));
    cpu_ = opened;
  }
  return cpu_;
}

Result<_cl_event*> OpenCLDevice::completion_event() {
  cl_event event = nullptr;
  TREFOIL_TRY(check(driver().clEnqueueMarkerWithWaitList(queue(), 0, nullptr, &event), "clEnqueueMarkerWithWaitList"));
  Owned<cl_event> owned(event, driver().clReleaseEvent);
  TREFOIL_TRY(flush());
  return owned.release();
}

Status OpenCLDevice::flush() { return check(driver().clFlush(queue()), "clFlush"); }

Status OpenCLDevice::finish() { return check(driver().clFinish(queue()), "clFinish"); }

Result<Owned<cl_kernel>> OpenCLDevice::create_kernel(const Program& program, const char* entry) {
  TREFOIL_LET(built, programs_.get(program));
  cl_int code = CL_SUCCESS;
  Owned<cl_kernel> kernel(driver().clCreateKernel(built, entry, &code), driver().clReleaseKernel);
  TREFOIL_TRY(within(entry, check(code, "clCreateKernel")));
  return kernel;
}

WorkGroup OpenCLDevice::allowed(cl_kernel kernel, WorkGroup wanted) const {
  const auto limit =
      query<std::size_t>(driver().clGetKernelWorkGroupInfo, kernel, connection_.id, CL_KERNEL_WORK_GROUP_SIZE);
  const auto [widest, tallest] = capabilities().largest_work_group;
  WorkGroup group{std::max<std::size_t>(std::min(wanted.x, widest), 1),
                  std::max<std::size_t>(std::min(wanted.y, tallest), 1)};
  while (group.x * group.y > std::max<std::size_t>(limit, 1)) (group.x > group.y ? group.x : group.y) /= 2;
  return group;
}

Status OpenCLDevice::enqueue(cl_kernel kernel, cl_uint first, std::initializer_list<Address> tensors,
                             const Range& range, Arguments::Use use) {
  std::unique_lock lock(enqueue_mutex_);
  if (use != Arguments::Use::RunBound) {
    cl_uint index = first;
    for (const Address& tensor : tensors) {
      const auto offset = static_cast<cl_uint>(tensor.offset);
      TREFOIL_TRY(check(driver().clSetKernelArg(kernel, index++, sizeof(cl_mem), &tensor.base), "clSetKernelArg"));
      TREFOIL_TRY(check(driver().clSetKernelArg(kernel, index++, sizeof offset, &offset), "clSetKernelArg"));
    }
  }
  if (use == Arguments::Use::Bind || is_rehearsal_) return {};

  TREFOIL_TRY(check(driver().clEnqueueNDRangeKernel(used_queue(), kernel, 2, nullptr, range.global.data(),
                                                    range.local.data(), 0, nullptr, nullptr),
                    "clEnqueueNDRangeKernel"));
  if (++unflushed_kernels_ < kKernelsPerFlush) return {};
  unflushed_kernels_ = 0;
  lock.unlock();
  return flush();
}

}  // namespace trefoil::opencl
