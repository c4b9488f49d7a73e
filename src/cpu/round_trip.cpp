#include "cpu/binary.h"
#include "cpu/fused_floats.h"

namespace trefoil::cpu {

Result<KernelPointer> make_fused(const RoundTrip& op, const Device& device, ops::Inputs inputs) {
  simd::ElementParameters parameters{};
  parameters.scale = op.divisor;
  parameters.slope = op.scale;
  parameters.zero_points[0] = static_cast<std::int32_t>(op.added);
  parameters.zero_points[1] = static_cast<std::int32_t>(op.subtracted);
  parameters.stage.min = op.least;
  parameters.stage.max = op.most;
  parameters.stage.lower = op.activation.lower;
  parameters.stage.upper = op.activation.upper;
  Loop loop;
  loop.append(product(inputs[0]->shape()), {1});
  const CpuDevice& cpu = CpuDevice::of(device);
  const simd::ElementKernel& kernel = cpu.type_kernels(DataType::F32)->round_trip;
  return make_broadcasting_kernel(join({kernel.name, "_f32_round_trip"}), cpu, kernel, parameters, loop,
                                  /*operands=*/1);
}

}  // namespace trefoil::cpu
