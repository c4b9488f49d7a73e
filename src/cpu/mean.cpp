#include <numeric>

#include "backend/reference_candidates.h"
#include "core/dispatch.h"
#include "cpu/cpu.h"
#include "cpu/cpu_device.h"

namespace trefoil::cpu {
namespace {

// The axis that is contiguous is either kept, and then vectors hold neighbouring outputs, or reduced.
class MeanKernel final : public Kernel {
 public:
  MeanKernel(const std::string& name, const CpuDevice& device, const simd::TypeKernels& kernels, const MeanPlan& plan)
      : Kernel(name),
        device_(device),
        kernels_(kernels),
        plan_(plan),
        size_(element_size(plan.input.type)),
        folded_(has_short_runs(plan) ? plan.reduced.inner().extent : 1),
        summed_(folded_ > 1 ? plan.reduced.without_inner() : plan.reduced),
        sums_columns_(folded_ > 1 || plan.kept.inner().strides[0] == 1),
        block_width_(small_block_width(plan)) {}

  Status run(const Arguments& arguments) const override {
    // A row of results is what lies evenly in the input, or all of them if they come from small blocks.
    const size_t row = block_width_ > 0 ? plan_.kept.count() : plan_.kept.inner().extent;
    const size_t width = block_width_ > 0 ? kColumns / block_width_ * block_width_
                         : sums_columns_  ? kColumns / folded_
                                          : std::clamp<size_t>(kTermsInRows / plan_.reduced.count(), 1, kColumns);
    const size_t parts = divide_up(row, width);
    const double cycles = plan_.reduced.count() * static_cast<double>(std::min(width, row)) / 8;
    device_.for_ranges(plan_.kept.count() / row * parts, cycles, [&](size_t first, size_t last, size_t /*worker*/) {
      for (size_t item = first; item < last; ++item) {
        const size_t column = item % parts * width;
        const auto index = static_cast<std::int32_t>(item / parts * row + column);
        const std::byte* input = arguments.input(0).as() + plan_.kept.offsets(index)[0] * size_;
        const Address output = arguments.output(0) + index * size_;
        const size_t count = std::min(width, row - column);
        if (is_float(plan_.input.type)) {
          with_float_type(plan_.input.type, [&](auto type) { average(input, count, output.as<decltype(type)>()); });
        } else {
          with_quantized_type(plan_.input.type, [&](auto type) { average(input, count, output.as<decltype(type)>()); });
        }
      }
    });
    return {};
  }

 private:
  static constexpr size_t kColumns = 128;
  static constexpr std::int32_t kMostBlockRows = 8;
  /// Short rows are taken together, up to this size.
  static constexpr size_t kTermsInRows = 8192;
  /// Fewer results are finished sooner one at a time.
  static constexpr size_t kResultsInVectors = 16;

  /// Whether the terms lie together in runs that are too short to sum one by one, as a group's channels do in an image.
  /// The places in a run are then summed as columns, and only their totals are folded together.
  static bool has_short_runs(const MeanPlan& plan) {
    constexpr std::int32_t kLongestRun = 32, kLeastRuns = 4;
    const Loop::Axis& run = plan.reduced.inner();
    return run.strides[0] == 1 && run.extent <= kLongestRun && plan.reduced.rank() > 1 &&
           plan.reduced.axis(plan.reduced.rank() - 2).extent >= kLeastRuns;
  }

  /// If the input is a list of blocks of a few short rows that are summed, the length of those. Otherwise 0.
  static size_t small_block_width(const MeanPlan& plan) {
    if (plan.reduced.rank() > 1 || plan.reduced.count() > kMostBlockRows) return 0;
    const std::int32_t width = plan.reduced.inner().strides[0];
    const bool is_list = plan.kept.rank() == (width == 1 ? 1 : 2) && plan.kept.count() > width;
    // Wider rows fill vectors by themselves, and so do more terms that lie together.
    constexpr std::int32_t kWideRow = 16, kMostNeighbours = 4;
    return is_list && width < kWideRow && (width > 1 || plan.reduced.count() <= kMostNeighbours) ? width : 0;
  }

  /// Sums as if a block started at every row, which fills vectors, and keeps the totals of those that do.
  template <class Part, class Total>
  void sum_small_blocks(const std::byte* input, size_t results, Total* totals) const {
    Part sums[kColumns * kMostBlockRows];
    const size_t rows = plan_.reduced.count(), width = block_width_;
    kernels_.sum_columns(input, rows, width * size_, (results - width) * rows + width, sums);
    for (size_t column = 0; column < width; ++column) {
      for (size_t i = 0; i < results; i += width) totals[i + column] = sums[i * rows + column];
    }
  }

  template <class Part, class Total>
  void sum(const std::byte* input, size_t results, Total* totals) const {
    // Few enough to neither overflow an int32 nor blur a float.
    constexpr size_t kTermsAtOnce = std::is_integral_v<Part> ? 32768 : 1024;
    const size_t count = results * folded_;
    Part parts[kColumns];
    std::fill_n(totals, count, 0);
    const size_t length = summed_.inner().extent;
    const size_t stride = summed_.inner().strides[0] * size_;
    // A few columns would leave the vectors empty. Where their rows lie end to end, several are summed as one.
    const size_t joined = sums_columns_ && stride == count * size_ && length >= kColumns ? kColumns / count : 1;
    for (std::int32_t row = 0; row < summed_.rows(); ++row) {
      const std::byte* start = input + summed_.row_offsets(row)[0] * size_;
      size_t at = 0;
      while (joined > 1 && length - at >= joined) {
        const size_t terms = std::min(kTermsAtOnce, (length - at) / joined);
        kernels_.sum_columns(start + at * stride, terms, joined * stride, joined * count, parts);
        for (size_t first = 0; first < joined * count; first += count) {
          for (size_t i = 0; i < count; ++i) totals[i] += parts[first + i];
        }
        at += terms * joined;
      }
      for (; at < length; at += kTermsAtOnce) {
        const size_t terms = std::min(kTermsAtOnce, length - at);
        if (sums_columns_) {
          kernels_.sum_columns(start + at * stride, terms, stride, count, parts);
        } else {
          kernels_.sum_rows(start + at * size_, count, length * size_, terms, parts);
        }
        for (size_t i = 0; i < count; ++i) totals[i] += parts[i];
      }
    }
    for (size_t i = 0; i < results && folded_ > 1; ++i) {
      totals[i] = std::accumulate(totals + i * folded_ + 1, totals + (i + 1) * folded_, totals[i * folded_]);
    }
  }

  template <class T>
  void average(const std::byte* input, size_t results, T* output) const {
    constexpr bool kIsInteger = std::is_integral_v<T>;
    using Part = std::conditional_t<kIsInteger, std::int32_t, float>;
    std::conditional_t<kIsInteger, std::int64_t, double> totals[kColumns];
    if (block_width_ > 0) {
      sum_small_blocks<Part>(input, results, totals);
    } else {
      sum<Part>(input, results, totals);
    }
    const std::int64_t terms = plan_.reduced.count();
    if constexpr (kIsInteger) {
      Part parts[kColumns];
      for (size_t i = 0; i < results; ++i) {
        parts[i] = static_cast<std::int32_t>((totals[i] - terms * plan_.input.zero_point) >> plan_.sum_shift);
      }
      finish(parts, results, output);
    } else {
      const double factor = plan_.is_sum ? 1 : 1 / static_cast<double>(terms);
      for (size_t i = 0; i < results; ++i) output[i] = T(static_cast<float>(totals[i] * factor));
    }
  }

  template <class T>
  void finish(const std::int32_t* sums, size_t count, T* output) const {
    if (count < kResultsInVectors) {
      for (size_t i = 0; i < count; ++i) output[i] = static_cast<T>(plan_.stage.finish(rescale(sums[i], plan_.factor)));
      return;
    }
    simd::ElementParameters parameters{};
    parameters.stage = plan_.stage;
    parameters.factor = plan_.factor;
    const auto* wide = reinterpret_cast<const std::byte*>(sums);
    kernels_.rescale_sums(parameters, &wide, reinterpret_cast<std::byte*>(output), count);
  }

  const CpuDevice& device_;
  const simd::TypeKernels& kernels_;
  MeanPlan plan_;
  size_t size_;
  size_t folded_;  ///< columns for each result
  Loop summed_;
  bool sums_columns_;
  size_t block_width_;
};

}  // namespace

template <>
KernelTable<MeanPlan> kernel_table(Device& device) {
  KernelTable<MeanPlan> table{reference_candidate<MeanPlan>()};
  add_candidate_per_type<MeanKernel>(table, CpuDevice::of(device), "mean");
  return table;
}

}  // namespace trefoil::cpu
