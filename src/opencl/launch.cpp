#include "opencl/launch.h"

namespace trefoil::opencl {

Program typed(const Source& source, DataType input, DataType output) {
  return {&source, join({"-DINPUT=", input, " -DOUTPUT=", output})};
}

Nest::Nest(const Loop& loop) : rank(loop.rank()) {
  for (int level = 0; level < rank; ++level) levels[level] = loop.axis(rank - 1 - level);
}

// OpenCL 1.2 runs only whole work-groups. The items that fill up the last one return at once.
Launch::Launch(OpenCLDevice& device, Owned<cl_kernel> kernel, std::int32_t items)
    : device_(&device),
      kernel_(std::move(kernel)),
      local_size_(device.work_group_size(kernel_.get())),
      global_size_(round_up(static_cast<std::size_t>(items), local_size_)) {}

Status Launch::pass_bytes(const void* value, std::size_t bytes) {
  return check(device_->driver().clSetKernelArg(kernel_.get(), constant_count_++, bytes, value), "clSetKernelArg");
}

Status Launch::pass_table(const void* entries, std::size_t bytes) {
  cl_mem buffer = nullptr;
  if (bytes > 0) {
    TREFOIL_LET(table, device_->constant(entries, bytes));
    buffer = static_cast<cl_mem>(table.base.get());
    tables_.push_back(std::move(table));
  }
  return pass_bytes(&buffer, sizeof(cl_mem));
}

}  // namespace trefoil::opencl
