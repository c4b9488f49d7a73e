#include "cpu/low_bit_expansion.h"

#include <algorithm>

#include "cpu/low_bit_panels.h"

namespace trefoil::cpu {
namespace {

class ExpandingDenseKernel final : public PackedLowBitKernel {
 public:
  ExpandingDenseKernel(const std::string& name, const CpuDevice& device, const simd::LowBitKernel& kernel,
                       const simd::GemmKernel& gemm, const LowBitDensePlan& plan)
      : PackedLowBitKernel(name, device, kernel, plan),
        gemm_(gemm),
        band_rows_(round_up<size_t>(divide_up(plan.rows, divide_up(plan.rows, kMostBandRows)), gemm.rows)),
        floats_(layout_, device, (2 + std::uint64_t{chunks_} * simd::kChunk) * gemm.columns * sizeof(float)) {}

 private:
  /// Each band expands the weights again, which takes as long as three more rows would. Whole tiles fill it.
  static constexpr std::int32_t kMostBandRows = 96;

  void compute(const Arguments& arguments, const std::byte* packed) const override {
    const double cycles = static_cast<double>((band_rows_ + 3) * gemm_.columns) * plan_.depth / gemm_.macs_per_cycle;
    const size_t bands = divide_up<size_t>(plan_.rows, band_rows_);
    device_.for_ranges(bands * panels_, cycles, [&](size_t first, size_t last, size_t worker) {
      for (size_t item = first; item < last; ++item) {
        multiply(arguments, packed, item / panels_ * band_rows_, item % panels_, floats_.of<float>(arguments, worker));
      }
    });
  }

  void multiply(const Arguments& arguments, const std::byte* packed, size_t first_row, size_t panel,
                float* floats) const {
    // A float panel begins with its biases, and room for slopes.
    const size_t width = gemm_.columns;
    const float* bias = bias_at(packed, panel * width);
    for (size_t c = 0; c < width; ++c) floats[c] = bias != nullptr ? bias[c] : 0;
    kernel_.expand({panel_at(packed, panel), blocks_, chunks_per_block_, static_cast<size_t>(plan_.block_size),
                    plan_.has_zero_points, header_of(packed).has_short_scales, floats + 2 * width});

    const size_t rows = std::min(band_rows_, plan_.rows - first_row);
    const std::byte* inputs[kMostBandRows];
    std::byte* outputs[kMostBandRows];
    for (size_t i = 0; i < band_rows_; ++i) {
      const size_t row = first_row + std::min(i, rows - 1);
      inputs[i] = arguments.input(0).as() + row * plan_.depth * sizeof(float);
      outputs[i] = arguments.output(0).as() + (row * plan_.outputs + panel * width) * sizeof(float);
    }
    const simd::Epilogue plain{{}, false, false, false};
    gemm_.run({inputs, outputs, rows, 1, plan_.depth / gemm_.step, reinterpret_cast<const std::byte*>(floats), 0,
               std::min(width, plan_.outputs - panel * width), nullptr, nullptr, 0, plain});
  }

  const simd::GemmKernel& gemm_;
  size_t band_rows_;
  Scratch floats_;
};

}  // namespace

void add_expanding_candidate(KernelTable<LowBitDensePlan>& table, const CpuDevice& device,
                             const simd::LowBitKernel& kernel) {
  const std::vector<const simd::GemmKernel*> products = device.processor().gemm();
  const auto match = std::find_if(products.begin(), products.end(), [&](const simd::GemmKernel* gemm) {
    return gemm->type == DataType::F32 && gemm->columns == kernel.columns && gemm->rows > 1 && gemm->group == 1;
  });
  if (kernel.expand == nullptr || match == products.end()) return;
  const simd::GemmKernel& gemm = **match;
  const bool has_dot_product = device.processor().has_dot_product || device.processor().has_vnni;
  table.push_back({join({kernel.name, "_expanded"}),
                   [&](const LowBitDensePlan& plan) {
                     return plan.bits == kernel.bits && !plan.may_quantize_input && plan.depth % gemm.step == 0;
                   },
                   [=](const LowBitDensePlan& plan) {
                     // The integer kernels cost 1.
                     constexpr std::int32_t kLeastRows = 6;
                     return plan.rows >= kLeastRows && !has_dot_product ? 0.5 : 2.0;
                   },
                   [&](const LowBitDensePlan& plan, const std::string& name) {
                     return new_kernel<ExpandingDenseKernel>(name, device, kernel, gemm, plan);
                   },
                   kernel.name});
}

}  // namespace trefoil::cpu
