#include <cstring>

#include "cpu/stateful_kernel.h"
#include "ops/recurrent_checks.h"

namespace trefoil::cpu {
namespace {

template <size_t kSize>
void scatter_features(const std::byte* features, size_t count, size_t memory, std::byte* newest) {
  for (size_t i = 0; i < count; ++i) std::memcpy(newest + i * memory * kSize, features + i * kSize, kSize);
}

class SvdfKernel final : public StatefulKernel {
 public:
  SvdfKernel(const std::string& name, const CpuDevice& device, const simd::PanelKernel& product,
             const simd::CellKernels& kernels, const SvdfPlan& plan, ops::Inputs inputs)
      : StatefulKernel(name, device, kernels, inputs, 1U << ops::kFeatureWeights),
        plan_(plan),
        filters_(static_cast<size_t>(plan.units) * plan.rank),
        features_(product, packed_, filters_, plan.depth),
        operands_(layout_.add(plan.batch * features_.operand_bytes())),
        sums_(layout_.add(plan.batch * features_.sum_bytes())),
        narrowed_(layout_, device, std::uint64_t{filters_} * sizeof(std::int16_t)) {}

 private:
  void pack(const Arguments& arguments, std::byte* packed) const override {
    features_.pack(arguments.input(ops::kFeatureWeights).as(), nullptr, plan_.input_zero_point, packed);
  }

  void compute(const Arguments& arguments, const std::byte* packed) const override {
    const size_t batch = plan_.batch;
    std::byte* operands = (arguments.temporary + operands_).as();
    std::byte* sums = (arguments.temporary + sums_).as();
    for (size_t row = 0; row < batch; ++row) {
      features_.load(arguments.input(ops::kInput).as() + row * plan_.depth * size_,
                     operands + row * features_.operand_bytes());
    }
    for_units(filters_, features_.cycles(batch, filters_),
              [&](size_t first, size_t last) { features_.multiply(packed, operands, batch, sums, first, last); });
    const double cycles = static_cast<double>(filters_) * (4 + plan_.memory / 4.0);
    device_.for_ranges(batch, cycles, [&](size_t first, size_t last, size_t worker) {
      for (size_t row = first; row < last; ++row) {
        filter_row(arguments, row, sums + row * features_.sum_bytes(), narrowed_.of(arguments, worker));
      }
    });
  }

  // `sums` comes with the features, and is then reused for the units.
  [[gnu::noinline]] void filter_row(const Arguments& arguments, size_t row, std::byte* sums,
                                    std::byte* narrowed) const {
    const size_t units = plan_.units;
    const size_t memory = plan_.memory;
    const size_t state_bytes = filters_ * memory * memory_size_;
    std::byte* state = arguments.output(1).as() + row * state_bytes;
    // All filters age in one move. What that puts last in each is then replaced by its feature.
    std::memmove(state, arguments.input(ops::kState).as() + row * state_bytes + memory_size_,
                 state_bytes - memory_size_);
    std::byte* newest = state + (memory - 1) * memory_size_;
    if (is_float(plan_.type)) {
      scatter_features<sizeof(float)>(sums, filters_, memory, newest);
    } else {
      kernels_.rescale({sums, narrowed, filters_, DataType::S32, DataType::S16, 0, plan_.feature_factor,
                        OutputStage{0, 0, 0, INT16_MIN, INT16_MAX}});
      scatter_features<sizeof(std::int16_t)>(narrowed, filters_, memory, newest);
    }

    if (const std::byte* bias = arguments.input(ops::kBias).as()) {
      std::memcpy(sums, bias, units * simd::kSumBytes);
    } else {
      std::memset(sums, 0, units * simd::kSumBytes);
    }
    kernels_.filter(arguments.input(ops::kTimeWeights).as(), state, plan_.rank * memory, units, sums);
    std::byte* output = arguments.output(0).as() + row * units * size_;
    if (!is_float(plan_.type)) {
      return kernels_.rescale({sums, output, units, DataType::S32, plan_.type, 0, plan_.factor, plan_.stage});
    }
    const OutputStage stage = plan_.stage;
    for (size_t i = 0; i < units; ++i) {
      reinterpret_cast<float*>(output)[i] = stage.finish(reinterpret_cast<const float*>(sums)[i]);
    }
  }

  const SvdfPlan plan_;
  const size_t filters_;
  const PackedMatrix features_;
  const size_t operands_;
  const size_t sums_;
  const Scratch narrowed_;
};

}  // namespace

template <>
KernelTable<StatefulLayer<SvdfPlan>> stateful_table(Device& device) {
  return candidate_per_product<SvdfKernel, SvdfPlan>(CpuDevice::of(device), "svdf");
}

}  // namespace trefoil::cpu
