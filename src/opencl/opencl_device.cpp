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
      commands_(driver()),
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
  if (!is_queue_used_) return;
  driver().clFinish(queue());
  commands_.drain();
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
  cl_event marker = nullptr;
  TREFOIL_TRY(
      check(driver().clEnqueueMarkerWithWaitList(used_queue(), 0, nullptr, &marker), "clEnqueueMarkerWithWaitList"));
  const Owned<cl_event> owned(marker, driver().clReleaseEvent);
  TREFOIL_TRY(flush());
  return commands_.outcome_at(marker, connection_.context.get());
}

Status OpenCLDevice::flush() {
  const cl_int code = driver().clFlush(queue());
  TREFOIL_TRY(commands_.poll());
  return check(code, "clFlush");
}

Status OpenCLDevice::finish() { return after_wait(driver().clFinish(queue()), "clFinish"); }

// A failed command explains more than the code of the call that waited for it.
Status OpenCLDevice::after_wait(cl_int code, const char* call, cl_event event, const void* buffer) {
  if (code == CL_SUCCESS) {
    commands_.add(event, call);
    commands_.drain();
  }
  // The indices may be garbage after a failed command, so their error comes last, but must not be left for a later
  // wait.
  Status indices = index_checks_.report(buffer);
  TREFOIL_TRY(commands_.poll());
  TREFOIL_TRY(check(code, call));
  return indices;
}

Result<std::unique_ptr<OpenCLDevice>> OpenCLDevice::open_probe() {
  TREFOIL_LET(connection, connect_again(connection_));
  auto probe = std::make_unique<OpenCLDevice>(std::move(connection), ContextOptions{}, tuning_);
  probe->programs_.borrow_from(programs_);
  return probe;
}

Result<Owned<cl_kernel>> OpenCLDevice::create_kernel(const ProgramSource& program, const char* entry) {
  const bool needs_int64 = program.options.find("=long") != std::string::npos;
  if (needs_int64 && !capabilities().has_int64) return unsupported("the device has no 64-bit integers");
  const Result<cl_program> found = checks_.program_for(program, entry);
  if (needs_int64 && is_compile_failure(found.status())) {
    return unsupported("the driver cannot compile a kernel with 64-bit integers");
  }
  TREFOIL_LET(built, found);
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
  const std::lock_guard lock(enqueue_mutex_);
  if (use != Arguments::Use::RunBound) {
    cl_uint index = first;
    for (const Address& tensor : tensors) {
      const auto offset = static_cast<cl_uint>(tensor.offset);
      TREFOIL_TRY(check(driver().clSetKernelArg(kernel, index++, sizeof(cl_mem), &tensor.base), "clSetKernelArg"));
      TREFOIL_TRY(check(driver().clSetKernelArg(kernel, index++, sizeof offset, &offset), "clSetKernelArg"));
    }
  }
  if (use == Arguments::Use::Bind || is_rehearsal_ || range.global[0] == 0) return {};

  // A command takes whole rows of work-groups if it can, else part of one row.
  const auto [width, height] = range.global;
  const std::size_t local[] = {range.local[0], range.local[1], 1};
  const std::uint64_t groups =
      std::max<std::uint64_t>(most_command_steps() / (range.item_steps * local[0] * local[1]), 1);
  const auto part_width = static_cast<std::size_t>(std::min<std::uint64_t>(groups * local[0], width));
  const auto part_height = static_cast<std::size_t>(
      std::min<std::uint64_t>(std::max<std::uint64_t>(groups * local[0] / width, 1) * local[1], height));
  for (std::size_t pass = 0; pass < range.passes; ++pass) {
    for (std::size_t y = 0; y < height; y += part_height) {
      for (std::size_t x = 0; x < width; x += part_width) {
        const std::size_t offset[] = {x, y, pass};
        const std::size_t global[] = {std::min(part_width, width - x), std::min(part_height, height - y), 1};
        const std::uint64_t steps = range.item_steps * global[0] * global[1];
        // What is flushed together may become one job.
        if (unflushed_kernels_ == kKernelsPerFlush || unflushed_steps_ + steps > most_command_steps()) {
          unflushed_kernels_ = 0;
          unflushed_steps_ = 0;
          TREFOIL_TRY(flush());
        }
        cl_event event = nullptr;
        TREFOIL_TRY(check(driver().clEnqueueNDRangeKernel(used_queue(), kernel, range.passes > 1 ? 3 : 2, offset,
                                                          global, local, 0, nullptr, &event),
                          "clEnqueueNDRangeKernel"));
        commands_.add(event, range.name);
        ++unflushed_kernels_;
        unflushed_steps_ += steps;
      }
    }
  }
  return {};
}

}  // namespace trefoil::opencl
