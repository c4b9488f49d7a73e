// Gives the queries to the micro-kernels of kernels/attention.h.
#include <algorithm>

#include "core/types.h"
#include "cpu/cpu.h"
#include "cpu/cpu_device.h"
#include "cpu/short_rows.h"

namespace trefoil::cpu {
namespace {

// From this many tiles of a group on, it pays to copy its keys and values into the form that the kernel reads best.
constexpr size_t kLeastTiles = 8;

// The heads of a group share keys and values, so their queries are rows of one product. The rows are in the order of
// their tokens, which gives those of a tile nearly the same keys under a causal mask.
class TiledAttention final : public Kernel {
 public:
  TiledAttention(const std::string& name, const CpuDevice& device, const simd::AttentionKernel& kernel,
                 const AttentionPlan& plan)
      : Kernel(name),
        device_(device),
        kernel_(kernel),
        plan_(plan),
        rows_(static_cast<size_t>(plan.queries) * plan.group),
        tiles_(divide_up(rows_, kernel.rows)),
        scratch_(layout_, device,
                 (std::uint64_t{simd::kKeyBlock} + plan.depth + plan.value_depth) * kernel.rows * sizeof(float)),
        keys_(read_from(plan.key_strides, plan.depth)),
        values_(read_from(plan.value_strides, plan.value_depth)) {}

  WorkspaceSize workspace() const override { return {layout_.size(), 0}; }

  Status run(const Arguments& arguments) const override {
    compact(arguments, 1, plan_.key_strides, keys_);
    compact(arguments, 2, plan_.value_strides, values_);
    const size_t groups = plan_.heads / plan_.group;
    const double cycles = static_cast<double>(std::min(rows_, kernel_.rows) + 4) * (plan_.keys + 8.0) *
                          (plan_.depth + 16.0 + plan_.value_depth) / 16;
    device_.for_ranges(plan_.batches * groups * tiles_, cycles, [&](size_t first, size_t last, size_t worker) {
      for (size_t item = first; item < last; ++item) {
        run_tile(arguments, static_cast<std::int32_t>(item / tiles_ / groups),
                 static_cast<std::int32_t>(item / tiles_ % groups), item % tiles_ * kernel_.rows, worker);
      }
    });
    return {};
  }

 private:
  /// Where the micro-kernel finds the keys or the values.
  struct Source {
    std::int32_t strides[3];
    bool is_copy;
    size_t offset;  ///< of the copy in the workspace
  };

  // Where the heads are interleaved, one head's keys fall into a few sets of the first-level cache, and evict each
  // other. If many tiles will read them, it pays to copy them together first.
  Source read_from(const std::int32_t (&strides)[3], std::int32_t depth) {
    const std::int32_t groups = plan_.heads / plan_.group;
    const bool is_repeated = (plan_.batches > 1 && strides[0] == 0) || (groups > 1 && strides[1] == 0);
    if (tiles_ < kLeastTiles || strides[2] <= depth || is_repeated)
      return {{strides[0], strides[1], strides[2]}, false, 0};
    const std::int32_t head = plan_.keys * depth;
    return {
        {groups * head, head, depth}, true, layout_.add(std::uint64_t{sizeof(float)} * plan_.batches * groups * head)};
  }

  void compact(const Arguments& arguments, size_t input, const std::int32_t (&strides)[3], const Source& source) const {
    if (!source.is_copy || source.strides[1] == 0) return;
    const std::int32_t groups = plan_.heads / plan_.group;
    const auto row_bytes = static_cast<std::ptrdiff_t>(source.strides[2] * sizeof(float));
    device_.for_ranges(
        plan_.batches * groups, source.strides[1] / 4.0, [&](size_t first, size_t last, size_t /*worker*/) {
          for (auto head = static_cast<std::int32_t>(first); head < static_cast<std::int32_t>(last); ++head) {
            const size_t from = AttentionPlan::offset(strides, head / groups, head % groups, 0) * sizeof(float);
            copy_rows(
                row_bytes, arguments.input(input).as() + from, static_cast<std::ptrdiff_t>(strides[2] * sizeof(float)),
                (arguments.temporary + source.offset).as() + head * row_bytes * plan_.keys, row_bytes, plan_.keys);
          }
        });
  }

  void run_tile(const Arguments& arguments, std::int32_t batch, std::int32_t group, size_t first, size_t worker) const {
    const float* query = arguments.input(0).as<float>();
    const float* mask = plan_.has_mask ? arguments.input(3).as<float>() : nullptr;
    float* output = arguments.output(0).as<float>();
    simd::AttentionRow rows[simd::kMostAttentionRows];
    const size_t count = std::min(kernel_.rows, rows_ - first);
    for (size_t i = 0; i < count; ++i) {
      const std::int32_t token = static_cast<std::int32_t>(first + i) / plan_.group;
      const std::int32_t head = group * plan_.group + static_cast<std::int32_t>(first + i) % plan_.group;
      rows[i] = {query + AttentionPlan::offset(plan_.query_strides, batch, head, token),
                 mask + AttentionPlan::offset(plan_.mask_strides, batch, head, token),
                 output + AttentionPlan::offset(plan_.output_strides, batch, head, token), plan_.first_key(token),
                 plan_.end_key(token)};
    }
    const auto start_of = [&](const Source& source, size_t input) {
      const Address tensor = source.is_copy ? arguments.temporary + source.offset : arguments.input(input);
      return tensor.as() + AttentionPlan::offset(source.strides, batch, group, 0) * element_size(plan_.cache_type);
    };
    kernel_.run({rows, count, start_of(keys_, 1), start_of(values_, 2), static_cast<size_t>(keys_.strides[2]),
                 static_cast<size_t>(values_.strides[2]), static_cast<size_t>(plan_.depth),
                 static_cast<size_t>(plan_.value_depth), plan_.scale, plan_.soft_cap, plan_.zeroes_hidden_rows,
                 scratch_.of<float>(arguments, worker)});
  }

  const CpuDevice& device_;
  const simd::AttentionKernel& kernel_;
  AttentionPlan plan_;
  size_t rows_;  ///< of one group
  size_t tiles_;
  WorkspaceLayout layout_;
  Scratch scratch_;
  Source keys_;
  Source values_;
};

bool suits(const simd::AttentionKernel& kernel, const AttentionPlan& plan) {
  const size_t tiles = divide_up(static_cast<size_t>(plan.queries) * plan.group, kernel.rows);
  return plan.cache_type == kernel.type && plan.depth % kernel.depth_step == 0 &&
         plan.value_depth % kernel.depth_step == 0 && (kernel.type == DataType::F32 || tiles < kLeastTiles);
}

}  // namespace

template <>
KernelTable<AttentionPlan> kernel_table(Device& device) {
  KernelTable<AttentionPlan> table{reference_candidate<AttentionPlan>()};
  const CpuDevice& cpu = CpuDevice::of(device);
  for (const simd::AttentionKernel* kernel : cpu.processor().attention()) {
    table.push_back({kernel->name, [kernel](const AttentionPlan& plan) { return suits(*kernel, plan); },
                     no_cost<AttentionPlan>,
                     [kernel, &cpu](const AttentionPlan& plan, const std::string& name) {
                       return new_kernel<TiledAttention>(name, cpu, *kernel, plan);
                     }});
  }
  return table;
}

}  // namespace trefoil::cpu
