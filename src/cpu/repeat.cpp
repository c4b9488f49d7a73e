// A block that is repeated is put together once, and then copied whole from the output. Those copies are long, read
// what is still in the cache, and write the output in order.
#include "cpu/repeat.h"

#include "cpu/broadcast.h"
#include "cpu/short_rows.h"

namespace trefoil::cpu {
namespace {

bool repeats_rows(const MapPlan& plan) {
  // Shorter rows are better copied many at a time.
  constexpr size_t kLeastRowBytes = 64;
  static_assert(kLeastRowBytes >= kBroadcastSlack, "fill_rows would write past the output");
  const Loop& loop = plan.loop;
  if (plan.method != MapPlan::Method::Copy || loop.rank() < 2 ||
      (loop.inner().strides[0] != 1 && loop.inner().strides[0] != 0) ||
      loop.inner().extent * element_size(plan.input.type) < kLeastRowBytes) {
    return false;
  }
  bool repeats = false;
  std::int64_t dense_stride = 1;
  for (int level = loop.rank() - 1; level >= 0; --level) {
    if (loop.axis(level).strides[1] != dense_stride) return false;
    dense_stride *= loop.axis(level).extent;
    repeats = repeats || loop.axis(level).strides[0] == 0;
  }
  return repeats;
}

class RepeatKernel final : public Kernel {
 public:
  [[gnu::cold]] RepeatKernel(const std::string& name, const CpuDevice& device, const MapPlan& plan)
      : Kernel(name), device_(device), plan_(plan), size_(static_cast<std::ptrdiff_t>(element_size(plan.input.type))) {}

  Status run(const Arguments& arguments) const override {
    const Loop::Axis& outer = plan_.loop.axis(0);
    const double cycles = static_cast<double>(outer.strides[1] * size_) / 16;
    device_.for_ranges(outer.extent, cycles, [&](size_t first, size_t last, size_t /*worker*/) {
      const auto start = static_cast<std::ptrdiff_t>(first);
      write(0, last - first,
            arguments.input(plan_.source).as() + (plan_.input_offset + start * outer.strides[0]) * size_,
            arguments.output(0).as() + (plan_.output_offset + start * outer.strides[1]) * size_);
    });
    return {};
  }

 private:
  static constexpr std::ptrdiff_t kShortRowBytes = 512, kCachedBytes = 1 << 20;

  /// Takes `count` steps along an axis other than the innermost.
  [[gnu::noinline]] void write(int level, size_t count, const std::byte* from, std::byte* to) const {
    const std::ptrdiff_t from_step = plan_.loop.axis(level).strides[0] * size_;
    const std::ptrdiff_t block = plan_.loop.axis(level).strides[1] * size_;
    const bool fills_rows = plan_.loop.inner().strides[0] == 0;
    if (level + 2 == plan_.loop.rank()) {
      return fills_rows ? fill_rows(size_, from, from_step, to, block, count)
                        : copy_rows(block, from, from_step, to, block, count);
    }
    const Loop::Axis& next = plan_.loop.axis(level + 1);
    const std::ptrdiff_t row = next.strides[1] * size_;
    const auto steps = static_cast<std::ptrdiff_t>(count);
    if (level + 3 == plan_.loop.rank() && !fills_rows && next.strides[0] == 0 && next.extent < steps &&
        row <= kShortRowBytes && steps * block <= kCachedBytes) {
      // Each short row has only a few copies, so a call makes one of each.
      for (std::ptrdiff_t at = 0; at < block; at += row) copy_rows(row, from, from_step, to + at, block, count);
      return;
    }
    const bool copies_block = from_step == 0 && block <= kCachedBytes;
    for (size_t left = copies_block ? 1 : count; left > 0; --left, from += from_step, to += block) {
      write(level + 1, next.extent, from, to);
    }
    if (copies_block) copy_rows(block, to - block, 0, to, block, count - 1);
  }

  const CpuDevice& device_;
  MapPlan plan_;
  std::ptrdiff_t size_;
};

}  // namespace

[[gnu::cold]] Candidate<MapPlan> repeat_candidate(const CpuDevice& device) {
  return {"repeat", repeats_rows, no_cost<MapPlan>, [&device](const MapPlan& plan, const std::string& name) {
            return new_kernel<RepeatKernel>(name, device, plan);
          }};
}

}  // namespace trefoil::cpu
