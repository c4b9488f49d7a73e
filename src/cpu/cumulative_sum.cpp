// Each sum waits for the one before, so wider vectors gain little, and the compiler's own for every processor will do.
#include "cpu/cpu.h"
#include "cpu/cpu_device.h"
#include "cpu/kernels/basics.h"

namespace trefoil::cpu {
namespace {

/// Integers are summed as unsigned, which wraps.
template <class T>
class CumulativeSumKernel final : public Kernel {
 public:
  CumulativeSumKernel(const std::string& name, const CpuDevice& device, const CumulativeSumPlan& plan)
      : Kernel(name), device_(device), plan_(plan), step_(plan.backwards ? -plan.inner : plan.inner) {}

  Status run(const Arguments& arguments) const override {
    const size_t inner = plan_.inner;
    const size_t length = plan_.length;
    const size_t parts = divide_up(inner, kColumns);
    const double cycles = static_cast<double>(length) * (2 + static_cast<double>(std::min(inner, kColumns)) / 4);
    const T* input = arguments.input(0).as<T>();
    T* output = arguments.output(0).as<T>();
    device_.for_ranges(plan_.outer * parts, cycles, [&](size_t first, size_t last, size_t /*worker*/) {
      if (inner == 1) return sum_rows(input + first * length, last - first, output + first * length);
      for (size_t item = first; item < last; ++item) {
        const size_t column = item % parts * kColumns;
        const size_t start = (item / parts * length + (plan_.backwards ? length - 1 : 0)) * inner + column;
        const size_t width = std::min(kColumns, inner - column);
        if (width >= 4 * kLanes) {
          sum_columns<Vector, 4>(input + start, width, output + start);
        } else if (width >= kLanes) {
          sum_columns<Vector, 1>(input + start, width, output + start);
        } else {
          sum_columns<T, 1>(input + start, width, output + start);
        }
      }
    });
    return {};
  }

 private:
  using Vector [[gnu::vector_size(16)]] = T;
  static constexpr size_t kLanes = 16 / sizeof(T);
  static constexpr size_t kColumns = 1024;
  /// Few enough for a processor to prefetch them all.
  static constexpr std::ptrdiff_t kRowsAtOnce = 8;

  void sum_rows(const T* input, size_t rows, T* output) const {
    const std::ptrdiff_t step = step_;
    const std::ptrdiff_t length = plan_.length;
    const std::ptrdiff_t first = step < 0 ? length - 1 : 0;
    const bool is_exclusive = plan_.is_exclusive;
    for (; rows > 0; --rows, input += length, output += length) {
      T total = 0;
      for (std::ptrdiff_t at = first; at != first + length * step; at += step) {
        const T before = total;
        total += input[at];
        output[at] = is_exclusive ? before : total;
      }
    }
  }

  /// A band of rows continues from the row before it. The last vector may overlap the one before.
  template <class Sum, std::ptrdiff_t kCount>
  void sum_columns(const T* input, size_t width, T* output) const {
    constexpr std::ptrdiff_t kEach = std::is_same_v<Sum, T> ? 1 : kLanes;
    constexpr size_t kWidth = kCount * kEach;
    const std::ptrdiff_t step = step_;
    const std::ptrdiff_t length = plan_.length;
    // Rows that are whole pages apart fall into one set of the cache, which holds only a few of them.
    constexpr size_t kPageBytes = 4096;
    const std::ptrdiff_t band = width == kWidth ? length : plan_.inner * sizeof(T) % kPageBytes == 0 ? 3 : kRowsAtOnce;
    const bool is_exclusive = plan_.is_exclusive;
    for (std::ptrdiff_t first = 0; first < length; first += band) {
      const std::ptrdiff_t end = std::min(first + band, length) * step;
      for (size_t next = 0; next < width; next += kWidth) {
        const T* from = input + std::min(next, width - kWidth);
        T* to = output + (from - input);
        std::ptrdiff_t at = first * step;
        Sum totals[kCount] = {};
        const auto add = [&](const T* row) __attribute__((always_inline)) {
          TREFOIL_UNROLL
          for (std::ptrdiff_t i = 0; i < kCount; ++i) totals[i] += simd::read<Sum>(row + i * kEach);
        };
        const auto store = [&](T * row) __attribute__((always_inline)) {
          TREFOIL_UNROLL
          for (std::ptrdiff_t i = 0; i < kCount; ++i) simd::write(row + i * kEach, totals[i]);
        };
        if (first > 0) add(to + (at - step));
        if (is_exclusive) {
          if (first > 0) add(from + (at - step));
          for (; at != end; add(from + at), at += step) store(to + at);
        } else {
          for (; at != end; store(to + at), at += step) add(from + at);
        }
      }
    }
  }

  const CpuDevice& device_;
  CumulativeSumPlan plan_;
  std::ptrdiff_t step_;
};

template <class T, DataType kType>
Candidate<CumulativeSumPlan> cumulative_sum_candidate(const CpuDevice& cpu, const char* name) {
  return {name, [](const CumulativeSumPlan& plan) { return plan.type == kType; }, no_cost<CumulativeSumPlan>,
          [&cpu](const CumulativeSumPlan& plan, const std::string& own) {
            return new_kernel<CumulativeSumKernel<T>>(own, cpu, plan);
          }};
}

}  // namespace

template <>
KernelTable<CumulativeSumPlan> kernel_table(Device& device) {
  const CpuDevice& cpu = CpuDevice::of(device);
  return {reference_candidate<CumulativeSumPlan>(),
          cumulative_sum_candidate<float, DataType::F32>(cpu, "f32_cumulative_sum"),
          cumulative_sum_candidate<std::uint32_t, DataType::S32>(cpu, "s32_cumulative_sum")};
}

}  // namespace trefoil::cpu
