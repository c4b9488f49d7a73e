#include "cpu/stateful_kernel.h"

namespace trefoil::cpu {

StatefulKernel::StatefulKernel(const std::string& name, const CpuDevice& device, const simd::CellKernels& kernels,
                               ops::Inputs inputs, std::uint32_t packed_inputs)
    : Kernel(name),
      device_(device),
      kernels_(kernels),
      size_(element_size(kernels.type)),
      memory_size_(is_float(kernels.type) ? sizeof(float) : sizeof(std::int16_t)),
      packed_inputs_(packed_inputs) {
  for (size_t i = 0; packed_inputs >> i != 0; ++i) {
    if (packs(i) && inputs[i] != nullptr) is_packed_once_ = inputs[i]->is_constant();
  }
}

WorkspaceSize StatefulKernel::workspace() const {
  if (is_packed_once_) return {layout_.size(), packed_.size()};
  return {aligned_size(std::uint64_t{layout_.size()} + packed_.size()), 0};
}

Status StatefulKernel::prepare(const Arguments& arguments) const {
  if (is_packed_once_) pack(arguments, arguments.persistent.as());
  return {};
}

Status StatefulKernel::run(const Arguments& arguments) const {
  std::byte* packed = (is_packed_once_ ? arguments.persistent : arguments.temporary + layout_.size()).as();
  if (!is_packed_once_) pack(arguments, packed);
  compute(arguments, packed);
  return {};
}

}  // namespace trefoil::cpu
