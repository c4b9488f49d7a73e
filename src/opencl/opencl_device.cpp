#include "opencl/opencl_device.h"

#include <algorithm>
#include <array>

#include "core/error.h"

namespace trefoil::opencl {
namespace {

// Kernels take offsets as 32 bits.
constexpr std::size_t kMaxBufferBytes = UINT32_MAX;
// A whole number of warps on every GPU, and few enough that small layers still reach several cores.
constexpr std::size_t kWorkGroupSize = 64;
// A driver may sit on its queue until it is flushed, while the GPU could be working on the first layers.
constexpr int kKernelsPerFlush = 32;

cl_mem buffer_of(Address address) { return static_cast<cl_mem>(address.base); }

std::string describe(const Driver& driver, cl_device_id id) {
  const auto type = query<cl_device_type>(driver.clGetDeviceInfo, id, CL_DEVICE_TYPE);
  const char* kind = (type & CL_DEVICE_TYPE_GPU) != 0   ? "GPU"
                     : (type & CL_DEVICE_TYPE_CPU) != 0 ? "CPU"
                                                        : "accelerator";
  const auto units = query<cl_uint>(driver.clGetDeviceInfo, id, CL_DEVICE_MAX_COMPUTE_UNITS);
  return join({query_text(driver.clGetDeviceInfo, id, CL_DEVICE_NAME), ", ", kind, " with ", units,
               units == 1 ? " compute unit, " : " compute units, ",
               query_text(driver.clGetDeviceInfo, id, CL_DEVICE_VERSION)});
}

// The answer has an entry for each dimension, of which devices have 3 or 4.
std::size_t first_dimension_limit(const Driver& driver, cl_device_id id) {
  return query<std::array<std::size_t, 16>>(driver.clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_ITEM_SIZES)[0];
}

}  // namespace

OpenCLDevice::OpenCLDevice(Driver driver, cl_device_id id, Owned<cl_context> context, Owned<cl_command_queue> queue)
    : driver_(std::move(driver)),
      id_(id),
      context_(std::move(context)),
      queue_(std::move(queue)),
      programs_(driver_, context_.get(), id),
      description_(describe(driver_, id)),
      largest_work_group_(std::min(kWorkGroupSize, first_dimension_limit(driver_, id))) {}

// A process that exits while the driver's threads are at work can crash in them.
OpenCLDevice::~OpenCLDevice() { wait_if_used(); }

void OpenCLDevice::wait_if_used() {
  if (is_queue_used_) driver_.clFinish(queue_.get());
}

Result<Memory> OpenCLDevice::create_buffer(cl_mem_flags flags, void* data, std::size_t bytes) {
  if (bytes > kMaxBufferBytes) {
    return failure(StatusCode::OutOfMemory, "out of memory", "a buffer of ", bytes, " bytes is needed; the limit is ",
                   kMaxBufferBytes);
  }
  cl_int code = CL_SUCCESS;
  cl_mem buffer = driver_.clCreateBuffer(context_.get(), flags, std::max<std::size_t>(bytes, 1), data, &code);
  if (code != CL_SUCCESS) return within(join({"a buffer of ", bytes, " bytes"}), check(code, "clCreateBuffer"));
  // The app may free imported memory as soon as the import is gone, so no kernel may be left that uses it.
  const bool is_borrowed = (flags & CL_MEM_USE_HOST_PTR) != 0;
  const auto release = [this, is_borrowed](cl_mem released) {
    if (is_borrowed) wait_if_used();
    driver_.clReleaseMemObject(released);
  };
  return Memory{{buffer, release}, bytes};
}

// Where the GPU shares the CPU's memory, such a buffer is mapped without a copy.
Result<Memory> OpenCLDevice::allocate(std::size_t bytes) {
  return create_buffer(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, nullptr, bytes);
}

Result<Memory> OpenCLDevice::import_memory(void* data, std::size_t bytes) {
  return bytes == 0 ? allocate(0) : create_buffer(CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, data, bytes);
}

Result<Memory> OpenCLDevice::constant(const void* data, std::size_t bytes) {
  if (bytes == 0) return allocate(0);
  return create_buffer(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, const_cast<void*>(data), bytes);
}

Result<Memory> OpenCLDevice::import_buffer(_cl_mem* buffer) {
  if (buffer == nullptr) return invalid("the cl_mem is null");
  if (query<cl_context>(driver_.clGetMemObjectInfo, buffer, CL_MEM_CONTEXT) != context_.get()) {
    return invalid("the cl_mem belongs to another OpenCL context");
  }
  if (query<cl_mem_object_type>(driver_.clGetMemObjectInfo, buffer, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER) {
    return invalid("the cl_mem is not a buffer");
  }
  const auto bytes = query<std::size_t>(driver_.clGetMemObjectInfo, buffer, CL_MEM_SIZE);
  if (bytes > kMaxBufferBytes) {
    return invalid("the cl_mem is too large", "it has ", bytes, " bytes; the limit is ", kMaxBufferBytes);
  }
  TREFOIL_TRY(check(driver_.clRetainMemObject(buffer), "clRetainMemObject"));
  return Memory{{buffer, driver_.clReleaseMemObject}, bytes};
}

Status OpenCLDevice::read(Address from, void* to, std::size_t bytes) {
  return check(
      driver_.clEnqueueReadBuffer(queue_.get(), buffer_of(from), CL_TRUE, from.offset, bytes, to, 0, nullptr, nullptr),
      "clEnqueueReadBuffer");
}

Status OpenCLDevice::write(Address to, const void* from, std::size_t bytes) {
  return check(
      driver_.clEnqueueWriteBuffer(queue_.get(), buffer_of(to), CL_TRUE, to.offset, bytes, from, 0, nullptr, nullptr),
      "clEnqueueWriteBuffer");
}

Result<void*> OpenCLDevice::map(Address address, std::size_t bytes, bool writable) {
  const cl_map_flags flags = writable ? CL_MAP_READ | CL_MAP_WRITE : CL_MAP_READ;
  cl_int code = CL_SUCCESS;
  void* mapped = driver_.clEnqueueMapBuffer(queue_.get(), buffer_of(address), CL_TRUE, flags, address.offset, bytes, 0,
                                            nullptr, nullptr, &code);
  TREFOIL_TRY(check(code, "clEnqueueMapBuffer"));
  return mapped;
}

Status OpenCLDevice::unmap(Address address, void* mapped) {
  is_queue_used_ = true;
  return check(driver_.clEnqueueUnmapMemObject(queue_.get(), buffer_of(address), mapped, 0, nullptr, nullptr),
               "clEnqueueUnmapMemObject");
}

Status OpenCLDevice::flush() { return check(driver_.clFlush(queue_.get()), "clFlush"); }

Status OpenCLDevice::finish() { return check(driver_.clFinish(queue_.get()), "clFinish"); }

Result<Owned<cl_kernel>> OpenCLDevice::create_kernel(const Program& program, const char* entry) {
  TREFOIL_LET(built, programs_.get(program));
  cl_int code = CL_SUCCESS;
  Owned<cl_kernel> kernel(driver_.clCreateKernel(built, entry, &code), driver_.clReleaseKernel);
  TREFOIL_TRY(within(entry, check(code, "clCreateKernel")));
  return kernel;
}

std::size_t OpenCLDevice::work_group_size(cl_kernel kernel) const {
  const auto limit = query<std::size_t>(driver_.clGetKernelWorkGroupInfo, kernel, id_, CL_KERNEL_WORK_GROUP_SIZE);
  return std::max<std::size_t>(std::min(limit, largest_work_group_), 1);
}

Status OpenCLDevice::enqueue(cl_kernel kernel, cl_uint first, std::initializer_list<Address> tensors,
                             std::size_t global_size, std::size_t local_size) {
  is_queue_used_ = true;
  std::unique_lock lock(enqueue_mutex_);
  cl_uint index = first;
  for (const Address& tensor : tensors) {
    cl_mem buffer = buffer_of(tensor);
    const auto offset = static_cast<cl_uint>(tensor.offset);
    TREFOIL_TRY(check(driver_.clSetKernelArg(kernel, index++, sizeof(cl_mem), &buffer), "clSetKernelArg"));
    TREFOIL_TRY(check(driver_.clSetKernelArg(kernel, index++, sizeof offset, &offset), "clSetKernelArg"));
  }
  TREFOIL_TRY(check(
      driver_.clEnqueueNDRangeKernel(queue_.get(), kernel, 1, nullptr, &global_size, &local_size, 0, nullptr, nullptr),
      "clEnqueueNDRangeKernel"));
  if (++unflushed_kernels_ < kKernelsPerFlush) return {};
  unflushed_kernels_ = 0;
  lock.unlock();
  return flush();
}

}  // namespace trefoil::opencl
