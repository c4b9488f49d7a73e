// Rotary embedding waits for memory, so loops that the compiler can vectorise are enough.
#include <algorithm>

#include "cpu/cpu.h"
#include "cpu/cpu_device.h"

namespace trefoil::cpu {
namespace {

class RotaryKernel final : public Kernel {
 public:
  RotaryKernel(const std::string& name, const CpuDevice& device, const RotaryPlan& plan)
      : Kernel(name), device_(device), plan_(plan) {}

  Status run(const Arguments& arguments) const override {
    const float* input = arguments.input(0).as<float>();
    const float* cosines = arguments.input(1).as<float>();
    const float* sines = arguments.input(2).as<float>();
    float* output = arguments.output(0).as<float>();
    device_.for_ranges(plan_.rows(), 30.0 + plan_.depth, [&](size_t first, size_t last, size_t /*worker*/) {
      for (size_t row = first; row < last; ++row) {
        const std::int32_t angles = plan_.table_offset(static_cast<std::int32_t>(row));
        rotate(input + row * plan_.depth, cosines + angles, sines + angles, output + row * plan_.depth);
      }
    });
    return {};
  }

 private:
  void rotate(const float* x, const float* cosines, const float* sines, float* __restrict y) const {
    const size_t pairs = plan_.pairs;
    const size_t other = plan_.second_angles;
    if (plan_.is_interleaved) {
      for (size_t i = 0; i < pairs; ++i) {
        y[2 * i] = x[2 * i] * cosines[i] - x[2 * i + 1] * sines[i];
        y[2 * i + 1] = x[2 * i + 1] * cosines[i] + x[2 * i] * sines[i];
      }
    } else {
      for (size_t i = 0; i < pairs; ++i) y[i] = x[i] * cosines[i] - x[pairs + i] * sines[i];
      for (size_t i = 0; i < pairs; ++i) y[pairs + i] = x[pairs + i] * cosines[other + i] + x[i] * sines[other + i];
    }
    std::copy(x + 2 * pairs, x + plan_.depth, y + 2 * pairs);
  }

  const CpuDevice& device_;
  RotaryPlan plan_;
};

}  // namespace

template <>
KernelTable<RotaryPlan> kernel_table(Device& device) {
  return {reference_candidate<RotaryPlan>(),
          {"f32_rotary", [](const RotaryPlan& /*plan*/) { return true; }, no_cost<RotaryPlan>,
           [&device](const RotaryPlan& plan, const std::string& name) {
             return new_kernel<RotaryKernel>(name, CpuDevice::of(device), plan);
           }}};
}

}  // namespace trefoil::cpu
