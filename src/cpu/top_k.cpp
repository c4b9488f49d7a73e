// Elements become int32 keys, a buffer at a time, so one set of kernels ranks every type in either direction.
#include <algorithm>
#include <cstring>

#include "cpu/cpu.h"
#include "cpu/cpu_device.h"
#include "cpu/kernels/basics.h"
#include "cpu/spans.h"
#include "cpu/stored_name.h"

namespace trefoil::cpu {
namespace {

class TopKKernel final : public Kernel {
 public:
  TopKKernel(const std::string& name, const CpuDevice& device, const simd::RankKernels& kernels, const TopKPlan& plan)
      : Kernel(name),
        device_(device),
        kernels_(kernels),
        plan_(plan),
        size_(element_size(plan.type)),
        length_(plan.length),
        inner_(plan.inner),
        buffers_(layout_, device, sizeof(Buffers)),
        entries_(layout_, device, std::uint64_t{sizeof(Entry)} * plan.count) {}

  WorkspaceSize workspace() const override { return {layout_.size(), 0}; }

  Status run(const Arguments& arguments) const override {
    const bool by_columns = plan_.count == 1 && inner_ > 1;
    const size_t width = by_columns ? std::min(inner_, kColumns) : 1;
    const size_t parts = divide_up(inner_, width);
    const double cycles = static_cast<double>(length_ * width) / 2 + 40.0 * (plan_.count - 1);
    const std::byte* input = arguments.input(0).as();
    auto* output = arguments.output(0).as<std::int32_t>();
    if (length_ == 1) {
      std::memset(output, 0, plan_.outer * inner_ * sizeof *output);
      return {};
    }
    device_.for_ranges(plan_.outer * parts, cycles, [&](size_t first, size_t last, size_t worker) {
      Buffers& buffers = *buffers_.of<Buffers>(arguments, worker);
      if (plan_.count == 1 && inner_ == 1 && size_ == 1 && length_ >= sizeof(ByteBlock)) {
        for (size_t row = first; row < last; ++row) output[row] = best_byte(input + row * length_);
        return;
      }
      if (plan_.count == 1 && inner_ == 1 && length_ <= kKeys) {
        return best_in_rows(input + first * length_ * size_, last - first, buffers, output + first);
      }
      for (size_t item = first; item < last; ++item) {
        const size_t column = item % parts * width;
        const std::byte* from = input + (item / parts * length_ * inner_ + column) * size_;
        std::int32_t* to = output + item / parts * plan_.count * inner_ + column;
        if (by_columns) {
          best_in_columns(from, std::min(width, inner_ - column), buffers, to);
        } else {
          rank_line(from, buffers, entries_.of<Entry>(arguments, worker), to);
        }
      }
    });
    return {};
  }

 private:
  static constexpr size_t kKeys = 2048;
  static constexpr size_t kColumns = 256;
  static constexpr size_t kMostCounted = 64;

  struct Buffers {
    std::int32_t keys[kKeys + simd::kWideSlack];
    std::int32_t positions[kKeys + simd::kWideSlack];
    std::int32_t best[kColumns + simd::kWideSlack];
    std::byte line[kKeys * sizeof(float)];
  };

  /// A key, and below it a position that is inverted if the first wins ties. The greater entry comes first.
  using Entry = std::int64_t;
  static constexpr Entry kKeyUnit = Entry{1} << 32;

  using Bytes [[gnu::vector_size(16)]] = std::uint8_t;
  using ByteBlock = Bytes[4];

  /// Keys would be four times the size of these. It is quicker to find the best value, and then to search for it.
  std::int32_t best_byte(const std::byte* row) const {
    const std::uint8_t flip = (plan_.type == DataType::S8 ? 0x80 : 0) ^ (plan_.greatest ? 0 : 0xFF);
    const auto greater = [](Bytes a, Bytes b) { return a > b ? a : b; };
    Bytes tops{};
    for (size_t next = 0; next < length_; next += sizeof(ByteBlock)) {
      const std::byte* block = row + std::min(next, length_ - sizeof(ByteBlock));
      const auto part = [&](size_t i) {
        Bytes bytes;
        std::memcpy(&bytes, block + i * sizeof bytes, sizeof bytes);
        return bytes ^ flip;
      };
      tops = greater(tops, greater(greater(part(0), part(1)), greater(part(2), part(3))));
    }
    std::uint8_t top = 0;
    for (size_t lane = 0; lane < sizeof tops; ++lane) top = std::max<std::uint8_t>(top, tops[lane]);
    const void* place = plan_.last_wins_ties ? memrchr(row, top ^ flip, length_) : memchr(row, top ^ flip, length_);
    return static_cast<std::int32_t>(static_cast<const std::byte*>(place) - row);
  }

  void best_in_rows(const std::byte* input, size_t rows, Buffers& buffers, std::int32_t* output) const {
    const size_t batch = kKeys / length_;
    for (size_t row = 0; row < rows; row += batch) {
      const size_t taken = std::min(batch, rows - row);
      kernels_.keys(input + row * length_ * size_, taken * length_, plan_.greatest, buffers.keys);
      kernels_.best_in_rows(buffers.keys, taken, length_, plan_.last_wins_ties, output + row);
    }
  }

  void best_in_columns(const std::byte* input, size_t width, Buffers& buffers, std::int32_t* output) const {
    std::fill_n(buffers.best, width, INT32_MIN);
    std::fill_n(buffers.positions, width, 0);
    const size_t batch = kKeys / width;
    for (size_t row = 0; row < length_; row += batch) {
      const size_t taken = std::min(batch, length_ - row);
      const size_t together = width == inner_ ? taken : 1;
      for (size_t i = 0; i < taken; i += together) {
        kernels_.keys(input + (row + i) * inner_ * size_, together * width, plan_.greatest, buffers.keys + i * width);
      }
      kernels_.best_in_columns(buffers.keys, taken, width, static_cast<std::int32_t>(row), plan_.last_wins_ties,
                               buffers.best, buffers.positions);
    }
    std::copy_n(buffers.positions, width, output);
  }

  /// Keeps the best entries so far in a heap whose root ranks last, and shows it only the keys that have a chance.
  void rank_line(const std::byte* input, Buffers& buffers, Entry* heap, std::int32_t* output) const {
    const size_t wanted = plan_.count;
    const std::uint32_t flip = plan_.last_wins_ties ? 0 : UINT32_MAX;
    std::fill_n(heap, wanted, INT64_MIN);
    for (size_t at = 0; at < length_; at += kKeys) {
      const size_t count = std::min(kKeys, length_ - at);
      const std::byte* from = input + at * inner_ * size_;
      if (inner_ > 1) copy_elements(size_, from, plan_.inner, buffers.line, 1, count);
      kernels_.keys(inner_ > 1 ? buffers.line : from, count, plan_.greatest, buffers.keys);
      size_t found = 1;
      if (wanted == 1) {
        kernels_.best_in_rows(buffers.keys, 1, count, plan_.last_wins_ties, buffers.positions);
      } else {
        const auto least = static_cast<std::int32_t>(heap[0] >> 32);
        found = kernels_.shortlist(buffers.keys, count, wanted, least, buffers.positions);
        if (count == length_ && found <= kMostCounted) return rank_by_counting(buffers, found, output);
      }
      for (size_t i = 0; i < found; ++i) {
        const std::int32_t position = buffers.positions[i];
        const Entry entry = buffers.keys[position] * kKeyUnit + (static_cast<std::uint32_t>(at + position) ^ flip);
        if (entry > heap[0]) replace_root(heap, wanted, entry);
      }
    }
    for (size_t size = wanted; size-- > 0;) {
      output[size * inner_] = static_cast<std::int32_t>(static_cast<std::uint32_t>(heap[0]) ^ flip);
      replace_root(heap, size, heap[size]);
    }
  }

  /// A heap mispredicts a branch for nearly every entry. With few, it is quicker to count the entries that beat each.
  void rank_by_counting(Buffers& buffers, size_t count, std::int32_t* output) const {
    using Ints [[gnu::vector_size(16)]] = std::int32_t;
    constexpr size_t kLanes = sizeof(Ints) / sizeof(std::int32_t);
    // From here on the earlier entry wins a tie, and those that fill the last vector lose to all.
    if (plan_.last_wins_ties) std::reverse(buffers.positions, buffers.positions + count);
    std::int32_t keys[kMostCounted + kLanes], ranked[kMostCounted];
    for (size_t i = 0; i < count; ++i) keys[i] = buffers.keys[buffers.positions[i]];
    std::fill_n(keys + count, kLanes, INT32_MIN);
    for (size_t first = 0; first < count; first += kLanes) {
      const auto own = simd::read<Ints>(keys + first);
      Ints ranks{};
      for (size_t i = 0; i < first; ++i) ranks -= *simd::optimization_barrier(keys + i) >= own;
      for (std::int32_t i = 0; i < static_cast<std::int32_t>(kLanes); ++i) {
        ranks -= (own[i] > own) | ((own[i] == own) & (Ints{0, 1, 2, 3} > i));
      }
      for (size_t i = first + kLanes; i < count; ++i) ranks -= *simd::optimization_barrier(keys + i) > own;
      for (size_t i = 0; i < kLanes; ++i) ranked[ranks[i]] = buffers.positions[std::min(first + i, count - 1)];
    }
    for (std::int32_t i = 0; i < plan_.count; ++i) output[i * inner_] = ranked[i];
  }

  static void replace_root(Entry* heap, size_t size, Entry entry) {
    size_t hole = 0;
    for (size_t child = 1; child < size; hole = child, child = 2 * hole + 1) {
      child += heap[std::min(child + 1, size - 1)] < heap[child] ? 1 : 0;
      if (entry <= heap[child]) break;
      heap[hole] = heap[child];
    }
    heap[hole] = entry;
  }

  const CpuDevice& device_;
  const simd::RankKernels& kernels_;
  TopKPlan plan_;
  size_t size_;
  size_t length_;
  size_t inner_;
  WorkspaceLayout layout_;
  Scratch buffers_;
  Scratch entries_;
};

}  // namespace

template <>
KernelTable<TopKPlan> kernel_table(Device& device) {
  const CpuDevice& cpu = CpuDevice::of(device);
  KernelTable<TopKPlan> table{reference_candidate<TopKPlan>()};
  for (const simd::RankKernels* kernels : cpu.processor().ranks()) {
    table.push_back({join({kernels->name, "_", stored_name(kernels->type), "_top_k"}),
                     [kernels](const TopKPlan& plan) { return plan.type == kernels->type; }, no_cost<TopKPlan>,
                     [kernels, &cpu](const TopKPlan& plan, const std::string& name) {
                       return new_kernel<TopKKernel>(name, cpu, *kernels, plan);
                     }});
  }
  return table;
}

}  // namespace trefoil::cpu
