#include "cpu/low_bit_expansion.h"

#include <algorithm>

#include "cpu/convolution.h"
#include "cpu/low_bit_panels.h"

namespace trefoil::cpu {
namespace {

/// Each band of rows expands the weights again, which takes as long as a few more rows would.
constexpr std::int32_t kMostBandRows = 96;

class ExpandingDenseKernel final : public PackedLowBitKernel {
 public:
  ExpandingDenseKernel(const std::string& name, const CpuDevice& device, const simd::LowBitKernel& kernel,
                       const simd::GemmKernel& gemm, const LowBitDensePlan& plan)
      : PackedLowBitKernel(name, device, kernel, plan),
        gemm_(gemm),
        band_rows_(round_up<size_t>(divide_up(plan.rows, divide_up(plan.rows, kMostBandRows)), gemm.rows)),
        panel_floats_((2 + std::uint64_t{chunks_} * simd::kChunk) * gemm.columns),
        strip_columns_(std::max<std::uint64_t>(kStripBytes / sizeof(float) / panel_floats_, 1) * gemm.columns),
        floats_(layout_, device, strip_columns_ / gemm.columns * panel_floats_ * sizeof(float) + simd::kPanelSlack) {}

 private:
  /// A shallow layer expands a strip of several panels at a time, which share the work of pointing at the rows.
  static constexpr size_t kStripBytes = 20 << 10;

  void compute(const Arguments& arguments, const std::byte* packed) const override {
    const double cycles = static_cast<double>((band_rows_ + 3) * strip_columns_) * plan_.depth / gemm_.macs_per_cycle;
    const size_t bands = divide_up<size_t>(plan_.rows, band_rows_);
    const size_t strips = divide_up<size_t>(plan_.outputs, strip_columns_);
    device_.for_ranges(bands * strips, cycles, [&](size_t first, size_t last, size_t worker) {
      float* floats = floats_.of<float>(arguments, worker);
      for (size_t item = first; item < last; ++item) {
        const size_t first_column = item % strips * strip_columns_;
        const size_t columns = std::min(strip_columns_, plan_.outputs - first_column);
        for (size_t column = 0; column < columns; column += gemm_.columns) {
          expand(packed, first_column + column, floats + column / gemm_.columns * panel_floats_);
        }
        multiply(arguments, floats, item / strips * band_rows_, first_column, columns);
      }
    });
  }

  // A float panel begins with its biases and room for slopes. Where the low-bit panels run out, the last is repeated.
  void expand(const std::byte* packed, size_t first_column, float* floats) const {
    const Header& header = header_of(packed);
    const simd::LowBitKernel& kernel = kernel_for(header);
    for (size_t column = 0; column < gemm_.columns; column += kernel.columns) {
      const size_t panel = std::min((first_column + column) / kernel.columns, panels_ - 1);
      const float* bias = bias_at(packed, panel * kernel.columns);
      for (size_t c = 0; c < kernel.columns; ++c) floats[column + c] = bias != nullptr ? bias[c] : 0;
      kernel.expand({panel_at(packed, panel), kernel.columns, blocks_, chunks_per_block_,
                     static_cast<size_t>(plan_.block_size), kernel.gain, kernel.is_signed, plan_.has_zero_points,
                     header.has_short_scales, floats + 2 * gemm_.columns + column, gemm_.columns});
    }
  }

  void multiply(const Arguments& arguments, const float* floats, size_t first_row, size_t first_column,
                size_t columns) const {
    const size_t rows = std::min(band_rows_, plan_.rows - first_row);
    const std::byte* input = arguments.input(0).as();
    std::byte* output = arguments.output(0).as() + first_column * sizeof(float);
    const std::byte* inputs[kMostBandRows];
    std::byte* outputs[kMostBandRows];
    for (size_t i = 0; i < band_rows_; ++i) {
      const size_t row = first_row + std::min(i, rows - 1);
      inputs[i] = input + row * plan_.depth * sizeof(float);
      outputs[i] = output + row * plan_.outputs * sizeof(float);
    }
    const simd::Epilogue epilogue{plan_.stage, false, false, is_bounded()};
    gemm_.run({inputs, outputs, rows, 1, plan_.depth / gemm_.step, reinterpret_cast<const std::byte*>(floats),
               static_cast<size_t>(panel_floats_) * sizeof(float), columns, nullptr, nullptr, 0, epilogue});
  }

  const simd::GemmKernel& gemm_;
  size_t band_rows_;
  std::uint64_t panel_floats_;
  size_t strip_columns_;
  Scratch floats_;
};

bool beats_integers(const Processor& processor, const LowBitDensePlan& plan) {
  constexpr std::int32_t kLeastRows = 6, kLeastRowsInOrder = 16, kShallow = 128;
  const bool is_exact = plan.precision == InputPrecision::Float;
  // Arm's dot products are so fast that three of them keep up with floats, except on the in-order cores.
  if (processor.has_dot_product) return is_exact && processor.is_in_order && plan.rows >= kLeastRowsInOrder;
  // Without VNNI, two integer products cost more than floats, and so does rounding the inputs of a shallow layer.
  const bool is_dear = plan.precision == InputPrecision::Half || plan.depth < kShallow;
  return plan.rows >= kLeastRows && (is_exact || (is_dear && !processor.has_vnni));
}

/// Of those whose panels are a whole number of low-bit ones, and whose tiles fill a band.
const simd::GemmKernel* fastest_float_product(const CpuDevice& device, size_t low_bit_columns) {
  const auto cycles = [&](const simd::GemmKernel* gemm) { return gemm_cycles(device, *gemm, 48, 384, 512); };
  const simd::GemmKernel* fastest = nullptr;
  for (const simd::GemmKernel* gemm : device.processor().gemm()) {
    if (gemm->type != DataType::F32 || gemm->group > 1 || gemm->columns % low_bit_columns != 0) continue;
    if (kMostBandRows % gemm->rows != 0) continue;
    if (fastest == nullptr || cycles(gemm) < cycles(fastest)) fastest = gemm;
  }
  return fastest;
}

}  // namespace

void add_expanding_candidate(KernelTable<LowBitDensePlan>& table, const CpuDevice& device,
                             const simd::LowBitKernel& kernel, double rank) {
  const simd::GemmKernel* fastest = fastest_float_product(device, kernel.columns);
  if (fastest == nullptr) return;
  const simd::GemmKernel& gemm = *fastest;
  table.push_back({join({kernel.name, "_expanded"}),
                   [&](const LowBitDensePlan& plan) { return plan.bits == kernel.bits && plan.depth % gemm.step == 0; },
                   [&device, rank](const LowBitDensePlan& plan) {
                     constexpr double kPastAllRanks = 2;
                     return rank + (beats_integers(device.processor(), plan) ? -kPastAllRanks : kPastAllRanks);
                   },
                   [&](const LowBitDensePlan& plan, const std::string& name) {
                     return new_kernel<ExpandingDenseKernel>(name, device, kernel, gemm, plan);
                   },
                   kernel.name});
}

}  // namespace trefoil::cpu
