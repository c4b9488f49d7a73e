#include "cpu/cpu_device.h"
#include "cpu/fused_floats.h"

namespace trefoil::cpu {
namespace {

class RoundTripKernel final : public Kernel {
 public:
  RoundTripKernel(const CpuDevice& device, const simd::TypeKernels& kernels, const RoundTrip& op, size_t count)
      : Kernel(join({kernels.name, "_f32_round_trip"})), device_(device), kernels_(kernels), count_(count) {
    parameters_.scale = op.divisor;
    parameters_.slope = op.scale;
    parameters_.zero_points[0] = static_cast<std::int32_t>(op.added);
    parameters_.zero_points[1] = static_cast<std::int32_t>(op.subtracted);
    parameters_.stage.min = op.least;
    parameters_.stage.max = op.most;
    parameters_.stage.lower = op.activation.lower;
    parameters_.stage.upper = op.activation.upper;
  }

  Status run(const Arguments& arguments) const override {
    constexpr size_t kUnit = 256;
    device_.for_ranges(divide_up(count_, kUnit), kUnit, [&](size_t first, size_t last, size_t /*worker*/) {
      const size_t offset = first * kUnit * sizeof(float);
      const std::byte* input = arguments.input(0).as() + offset;
      kernels_.round_trip(parameters_, &input, arguments.output(0).as() + offset,
                          std::min(last * kUnit, count_) - first * kUnit);
    });
    return {};
  }

 private:
  const CpuDevice& device_;
  const simd::TypeKernels& kernels_;
  size_t count_;
  simd::ElementParameters parameters_{};
};

}  // namespace

Result<KernelPointer> make_fused(const RoundTrip& op, const Device& device, ops::Inputs inputs) {
  const CpuDevice& cpu = CpuDevice::of(device);
  return new_kernel<RoundTripKernel>(cpu, *cpu.type_kernels(DataType::F32), op, inputs[0]->element_count());
}

}  // namespace trefoil::cpu
