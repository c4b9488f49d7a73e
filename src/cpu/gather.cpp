#include <atomic>

#include "cpu/cpu.h"
#include "cpu/cpu_device.h"
#include "cpu/short_rows.h"
#include "ops/general.h"
#include "reference/reference.h"

namespace trefoil::cpu {
namespace {

// Indices become offsets a batch at a time, which then serve many slices. Rows that are neighbours in the input too
// are copied as one, as most are when a border is padded.
class GatherKernel final : public Kernel {
 public:
  GatherKernel(const std::string& name, const CpuDevice& device, const GatherPlan& plan)
      : Kernel(name),
        device_(device),
        plan_(plan),
        row_bytes_(plan.row_bytes),
        batch_(std::clamp<size_t>(kBatchBytes / row_bytes_, 1, kMostInBatch)) {}

  Status run(const Arguments& arguments) const override {
    std::atomic<bool> has_strays{false};
    const size_t slices = plan_.outer;
    const size_t count = plan_.count;
    const double cycles = static_cast<double>(std::min(batch_, count)) * (1 + plan_.row_bytes / 16.0);
    device_.for_ranges(divide_up(count, batch_) * slices, cycles, [&](size_t first, size_t last, size_t /*worker*/) {
      while (first < last) {
        const size_t slice = first % slices;
        const size_t taken = std::min(slices - slice, last - first);
        const bool is_plain = plan_.index_type == DataType::S64
                                  ? gather_batch<std::int64_t>(arguments, first / slices * batch_, slice, taken)
                                  : gather_batch<std::int32_t>(arguments, first / slices * batch_, slice, taken);
        if (!is_plain) has_strays = true;
        first += taken;
      }
    });
    if (has_strays && plan_.range != IndexRange::Unchecked && arguments.reports_bad_indices) {
      const std::optional<std::int64_t> bad = reference::find_bad_index(plan_, arguments.input(1).as());
      if (bad) return ops::bad_index(*bad, plan_.length, plan_.range);
    }
    return {};
  }

 private:
  static constexpr size_t kBatchBytes = 16384;
  static constexpr size_t kMostInBatch = 1024;

  /// Calls visit(i, row) for each index, and says whether all were in range without counting from the end. As in the
  /// reference, the clamp only keeps every read inside the input.
  template <class Index, class Visit>
  bool for_each_row(const Index* indices, size_t count, Visit visit) const {
    const auto length = static_cast<std::make_unsigned_t<Index>>(plan_.length);
    bool is_plain = true;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) {
      Index row = indices[i];
      if (__builtin_expect(static_cast<decltype(length)>(row) >= length, 0)) {
        row = row < 0 ? std::max<Index>(row + plan_.length, 0) : plan_.length - 1;
        is_plain = false;
      }
      visit(i, static_cast<std::uint32_t>(row));
    }
    return is_plain;
  }

  /// Joins neighbouring rows into runs, and returns their number.
  size_t join_rows(const std::uint32_t* offsets, size_t count, std::uint32_t* starts, std::uint32_t* sizes) const {
    size_t runs = 0;
    for (size_t i = 0; i < count; ++i) {
      if (i == 0 || offsets[i] != offsets[i - 1] + row_bytes_) {
        starts[runs] = offsets[i];
        sizes[runs++] = 0;
      }
      sizes[runs - 1] += static_cast<std::uint32_t>(row_bytes_);
    }
    return runs;
  }

  template <size_t kBytes>
  static void pick(const std::byte* from, const std::uint32_t* offsets, size_t count, size_t /*bytes*/, std::byte* to) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) std::memcpy(to + i * kBytes, from + offsets[i], kBytes);
  }

  static void pick_rows(const std::byte* from, const std::uint32_t* offsets, size_t count, size_t bytes,
                        std::byte* to) {
    for (size_t i = 0; i < count; ++i) copy_bytes(to + i * bytes, from + offsets[i], bytes);
  }

  template <class Index>
  bool gather_batch(const Arguments& arguments, size_t first, size_t first_slice, size_t slices) const {
    const size_t count = std::min(batch_, plan_.count - first);
    const Index* indices = arguments.input(1).as<Index>() + first;
    // Gathers of single elements come to this, and would use each offset only once.
    if (plan_.outer == 1 && row_bytes_ == 4) {
      const std::byte* from = arguments.input(0).as();
      std::byte* to = arguments.output(0).as() + first * 4;
      return for_each_row(indices, count, [=](size_t i, size_t row) { std::memcpy(to + i * 4, from + row * 4, 4); });
    }
    std::uint32_t offsets[kMostInBatch];
    const auto bytes = static_cast<std::uint32_t>(row_bytes_);
    const bool is_plain = for_each_row(indices, count, [&](size_t i, std::uint32_t row) { offsets[i] = row * bytes; });
    copy_batch(arguments, offsets, first, count, first_slice, slices);
    return is_plain;
  }

  void copy_batch(const Arguments& arguments, const std::uint32_t* offsets, size_t first, size_t count,
                  size_t first_slice, size_t slices) const {
    std::uint32_t starts[kMostInBatch];
    std::uint32_t sizes[kMostInBatch];
    // Looking for runs costs about as much as copying a few slices, and a run as much as a few short rows.
    const size_t runs = slices >= 4 ? join_rows(offsets, count, starts, sizes) : count;
    const bool copies_runs = runs * (row_bytes_ <= 8 ? 4 : 1) < count;
    const auto copy = row_bytes_ == 1   ? pick<1>
                      : row_bytes_ == 2 ? pick<2>
                      : row_bytes_ == 4 ? pick<4>
                      : row_bytes_ == 8 ? pick<8>
                                        : pick_rows;

    const std::byte* input = arguments.input(0).as();
    std::byte* output = arguments.output(0).as();
    for (size_t slice = first_slice; slice < first_slice + slices; ++slice) {
      const std::byte* from = input + slice * plan_.length * row_bytes_;
      std::byte* to = output + (slice * plan_.count + first) * row_bytes_;
      if (copies_runs) {
        for (size_t i = 0; i < runs; to += sizes[i++]) copy_bytes(to, from + starts[i], sizes[i]);
      } else {
        copy(from, offsets, count, row_bytes_, to);
      }
    }
  }

  const CpuDevice& device_;
  GatherPlan plan_;
  size_t row_bytes_;
  size_t batch_;
};

}  // namespace

template <>
KernelTable<GatherPlan> kernel_table(Device& device) {
  const CpuDevice& cpu = CpuDevice::of(device);
  return {
      reference_candidate<GatherPlan>(),
      {"gather", [](const GatherPlan& /*plan*/) { return true; }, no_cost<GatherPlan>,
       [&cpu](const GatherPlan& plan, const std::string& name) { return new_kernel<GatherKernel>(name, cpu, plan); }}};
}

}  // namespace trefoil::cpu
