#include "cpu/cpu.h"
#include "cpu/cpu_device.h"
#include "cpu/short_rows.h"
#include "cpu/spans.h"
#include "cpu/stored_name.h"

namespace trefoil::cpu {
namespace {

// The axis that is contiguous is either kept, and then vectors hold neighbouring outputs, or reduced.
class ReduceKernel final : public Kernel {
 public:
  ReduceKernel(const std::string& name, const CpuDevice& device, const simd::FoldKernel& kernel, const ReducePlan& plan)
      : Kernel(name),
        device_(device),
        kernel_(kernel),
        plan_(plan),
        size_(element_size(plan.type)),
        folds_columns_(plan.kept.inner().strides[0] == 1),
        keeps_order_(plan.type == DataType::F32 && !is_extremum(plan.formula)) {}

  Status run(const Arguments& arguments) const override {
    const size_t count = plan_.kept.count();
    const size_t row = plan_.kept.inner().extent;
    const size_t unit = !folds_columns_ ? 1 : row * size_ <= 2 * kLineBytes ? row : kLineBytes / size_;
    const double cycles = 4 + static_cast<double>(unit * size_) * plan_.reduced.count() / 24;
    const std::byte* input = arguments.input(0).as();
    std::byte* output = arguments.output(0).as();
    device_.for_ranges(divide_up(count, unit), cycles, [&](size_t first, size_t last, size_t /*worker*/) {
      std::byte* to = output + first * unit * size_;
      if (has_small_blocks())
        return fold_small_blocks(input + first * row * size_ * plan_.reduced.count(), last - first, to);
      for_each_span(plan_.kept, static_cast<std::int32_t>(first * unit),
                    static_cast<std::int32_t>(std::min(last * unit, count)),
                    [&](const Loop::Offsets& at, size_t outputs) {
                      fold(input + at[0] * size_, outputs, to);
                      to += outputs * size_;
                    });
    });
    return {};
  }

 private:
  /// A row of this size keeps several vectors busy.
  static constexpr size_t kLineBytes = 256;
  /// Few enough for a processor to prefetch them all.
  static constexpr size_t kRowsAtOnce = 16;

  static constexpr size_t kSmallBlockRows = 8, kBufferBytes = 8 * kLineBytes;

  /// Whether the input is a list of blocks with a few rows that are each shorter than a vector. A block of some more
  /// rows is first thinned out to so few.
  bool has_small_blocks() const {
    const size_t rows = plan_.reduced.count(), bytes = plan_.kept.inner().extent * size_;
    const bool can_thin = !keeps_order_ && bytes >= 4 && rows <= 32 * kSmallBlockRows;
    return folds_columns_ && plan_.kept.rank() == 2 && plan_.reduced.rank() == 1 && bytes < 32 &&
           (rows <= kSmallBlockRows || can_thin);
  }

  /// Folds as if a block started at every row, which fills vectors, and keeps the results of those that do.
  void fold_small_blocks(const std::byte* input, size_t blocks, std::byte* output) const {
    alignas(kAlignment) std::byte thinned[kBufferBytes], results[kBufferBytes];
    const size_t all_rows = plan_.reduced.count(), rows = std::min(all_rows, kSmallBlockRows);
    const size_t length = plan_.kept.inner().extent;
    const size_t stride = length * size_;
    while (blocks > 0) {
      const size_t taken = std::min(blocks, sizeof results / (rows * stride));
      for (size_t i = 0; i < taken && rows < all_rows; ++i) {
        thin_out({input + i * all_rows * stride, all_rows, length, stride, thinned + i * rows * stride, false}, rows);
      }
      kernel_.columns(
          {rows < all_rows ? thinned : input, rows, ((taken - 1) * rows + 1) * length, stride, results, false});
      for (size_t i = 0; i < taken; ++i, output += stride) copy_bytes(output, results + i * rows * stride, stride);
      input += taken * all_rows * stride;
      blocks -= taken;
    }
  }

  void fold(const std::byte* input, size_t outputs, std::byte* output) const {
    const size_t terms = plan_.reduced.inner().extent;
    const size_t stride = plan_.reduced.inner().strides[0] * size_;
    if (!folds_columns_ && !keeps_order_ && plan_.reduced.rank() > 1 && terms * size_ <= kLineBytes) {
      return fold_short_runs(input, outputs, output);
    }
    for (std::int32_t part = 0, parts = plan_.reduced.rows(); part < parts; ++part) {
      const std::byte* from = input + plan_.reduced.row_offsets(part)[0] * size_;
      if (!folds_columns_) {
        kernel_.rows({from, outputs, terms, terms * size_, output, part > 0});
      } else if (!keeps_order_ && stride == outputs * size_ && stride < kLineBytes &&
                 terms * stride >= 4 * kLineBytes) {
        fold_narrow_columns({from, terms, outputs, stride, output, part > 0});
      } else {
        fold_columns({from, terms, outputs, stride, output, part > 0});
      }
    }
  }

  /// Each output has several short runs of terms. Those are folded onto each other as columns, which leaves one.
  void fold_short_runs(const std::byte* input, size_t outputs, std::byte* output) const {
    alignas(kAlignment) std::byte line[kBufferBytes];
    const Loop runs = plan_.reduced.without_inner();
    const size_t terms = plan_.reduced.inner().extent, bytes = terms * size_;
    for (size_t taken = 0; outputs > 0; outputs -= taken, input += taken * bytes, output += taken * size_) {
      taken = std::min(outputs, sizeof line / bytes);
      for (std::int32_t part = 0; part < runs.rows(); ++part) {
        fold_columns({input + runs.row_offsets(part)[0] * size_, static_cast<size_t>(runs.inner().extent),
                      taken * terms, runs.inner().strides[0] * size_, line, part > 0});
      }
      kernel_.rows({line, taken, terms, bytes, output, false});
    }
  }

  void fold_columns(simd::FoldTask task) const {
    for (size_t left = task.rows; left > 0; left -= task.rows, task.resumes = true) {
      task.rows = std::min(left, task.stride <= kLineBytes ? 4 * kRowsAtOnce : kRowsAtOnce);
      kernel_.columns(task);
      task.input += task.rows * task.stride;
    }
  }

  /// For rows that lie end to end: takes each `group` of them as one long row, and so leaves that many in the output.
  void thin_out(const simd::FoldTask& task, size_t group) const {
    const size_t rest = task.rows % group;
    fold_columns({task.input, task.rows / group, group * task.length, group * task.stride, task.output, false});
    if (rest > 0)
      kernel_.columns({task.input + (task.rows - rest) * task.stride, 1, rest * task.length, 0, task.output, true});
  }

  /// Thins the rows out, and then folds them in half until one is left.
  void fold_narrow_columns(const simd::FoldTask& task) const {
    size_t group = 2;
    while (group * task.stride < kLineBytes) group *= 2;
    alignas(kAlignment) std::byte line[2 * kLineBytes];
    thin_out({task.input, task.rows, task.length, task.stride, line, false}, group);
    for (group /= 2; group > 1; group /= 2) {
      kernel_.columns({line + group * task.stride, 1, group * task.length, 0, line, true});
    }
    kernel_.columns({line, 2, task.length, task.stride, task.output, task.resumes});
  }

  const CpuDevice& device_;
  const simd::FoldKernel& kernel_;
  ReducePlan plan_;
  size_t size_;
  bool folds_columns_;
  bool keeps_order_;
};

}  // namespace

template <>
KernelTable<ReducePlan> kernel_table(Device& device) {
  const CpuDevice& cpu = CpuDevice::of(device);
  KernelTable<ReducePlan> table{reference_candidate<ReducePlan>()};
  for (const simd::FoldKernel* kernel : cpu.processor().folds()) {
    table.push_back(
        {join({kernel->name, "_", stored_name(kernel->type), "_reduce_", to_string(kernel->formula)}),
         [kernel](const ReducePlan& plan) { return plan.type == kernel->type && plan.formula == kernel->formula; },
         no_cost<ReducePlan>,
         [kernel, &cpu](const ReducePlan& plan, const std::string& name) {
           return new_kernel<ReduceKernel>(name, cpu, *kernel, plan);
         }});
  }
  return table;
}

}  // namespace trefoil::cpu
