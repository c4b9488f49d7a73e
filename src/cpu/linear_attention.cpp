// Divides linear attention among threads, by strips of the heads' states. See kernels/linear_attention.h.
#include <algorithm>

#include "cpu/cpu_device.h"
#include "cpu/short_rows.h"
#include "cpu/stateful.h"

namespace trefoil::cpu {
namespace {

class StripedLinearAttention final : public Kernel {
 public:
  using Plan = LinearAttentionPlan;

  StripedLinearAttention(const std::string& name, const CpuDevice& device, const simd::LinearAttentionKernel& kernel,
                         const Plan& plan)
      : Kernel(name),
        device_(device),
        kernel_(kernel),
        plan_(plan),
        strips_(layout_, device, std::uint64_t{sizeof(float)} * plan.key_depth * kernel.columns) {}

  WorkspaceSize workspace() const override { return {layout_.size(), 0}; }

  Status run(const Arguments& arguments) const override {
    const size_t strips = divide_up<size_t>(plan_.value_depth, kernel_.columns);
    const double cycles = 12.0 * plan_.key_depth * (plan_.tokens + 1.0);
    device_.for_ranges(strips * plan_.batch * plan_.heads, cycles, [&](size_t first, size_t last, size_t worker) {
      for (size_t item = first; item < last; ++item) {
        run_strip(arguments, item / strips, item % strips * kernel_.columns, strips_.of<float>(arguments, worker));
      }
    });
    return {};
  }

 private:
  /// `state` counts the heads of all the batch.
  void run_strip(const Arguments& arguments, size_t state, size_t first_column, float* strip) const {
    const size_t rows = plan_.key_depth, width = plan_.value_depth;
    const size_t columns = std::min(kernel_.columns, width - first_column);
    const size_t origin = (state * rows * width + first_column) * sizeof(float);
    const auto state_stride = static_cast<std::ptrdiff_t>(width * sizeof(float));
    const auto strip_stride = static_cast<std::ptrdiff_t>(kernel_.columns * sizeof(float));
    auto* const strip_bytes = reinterpret_cast<std::byte*>(strip);
    // A step of decoding waits for memory, which is quicker to read in order than by strips.
    for (size_t at = 0; first_column == 0 && at < rows * width * sizeof(float); at += kAlignment) {
      __builtin_prefetch(arguments.input(Plan::kState).as() + origin + at, 0, 2);
      __builtin_prefetch(arguments.output(1).as() + origin + at, 1, 2);
    }
    if (columns < kernel_.columns) std::fill_n(strip, rows * kernel_.columns, 0);
    copy_rows(columns * sizeof(float), arguments.input(Plan::kState).as() + origin, state_stride, strip_bytes,
              strip_stride, rows);
    const auto head = static_cast<std::int32_t>(state % plan_.heads);
    for (size_t token = state / plan_.heads * plan_.tokens, end = token + plan_.tokens; token < end; ++token) {
      run_token(arguments, token, head, first_column, columns, strip);
    }
    copy_rows(columns * sizeof(float), strip_bytes, strip_stride, arguments.output(1).as() + origin, state_stride,
              rows);
  }

  void run_token(const Arguments& arguments, size_t token, std::int32_t head, size_t first_column, size_t columns,
                 float* strip) const {
    const auto row_of = [&](Plan::Input input, std::int32_t heads, std::int32_t own, std::int32_t depth) {
      return arguments.input(input).as<float>() + (token * heads + own) * depth;
    };
    static constexpr float kNoDecay = 1;
    float value[simd::kMostStripColumns] = {}, output[simd::kMostStripColumns];
    std::copy_n(row_of(Plan::kValue, plan_.heads, head, plan_.value_depth) + first_column, columns, value);
    simd::StateUpdateTask task{
        strip,
        static_cast<size_t>(plan_.key_depth),
        nullptr,
        row_of(Plan::kKey, plan_.key_heads, Plan::head_for(head, plan_.heads, plan_.key_heads), plan_.key_depth),
        value,
        plan_.decays > 0 ? row_of(Plan::kDecay, plan_.heads, head, plan_.decays) : &kNoDecay,
        plan_.decays > 1 ? 1U : 0U,
        plan_.has_delta_rule ? row_of(Plan::kRate, plan_.heads, head, 1) : nullptr,
        plan_.scale,
        output};
    const std::int32_t outputs = plan_.output_heads(), readers = outputs / plan_.heads;
    for (std::int32_t i = 0, reader = head * readers; i < readers; ++i, ++reader) {
      const std::int32_t query = Plan::head_for(reader, outputs, plan_.query_heads);
      task.query = row_of(Plan::kQuery, plan_.query_heads, query, plan_.key_depth);
      (i == 0 ? kernel_.update : kernel_.read)(task);
      float* row = arguments.output(0).as<float>() + (token * outputs + reader) * plan_.value_depth;
      std::copy_n(output, columns, row + first_column);
    }
  }

  const CpuDevice& device_;
  const simd::LinearAttentionKernel& kernel_;
  const Plan plan_;
  WorkspaceLayout layout_;
  const Scratch strips_;
};

}  // namespace

template <>
KernelTable<StatefulLayer<LinearAttentionPlan>> stateful_table(Device& device) {
  using Layer = StatefulLayer<LinearAttentionPlan>;
  const CpuDevice& cpu = CpuDevice::of(device);
  KernelTable<Layer> table;
  for (const simd::LinearAttentionKernel* kernel : cpu.processor().linear_attention()) {
    // All the strips have as many vectors, and so take about as long.
    table.push_back({kernel->name, [](const Layer& /*layer*/) { return true; },
                     [kernel](const Layer& layer) {
                       return static_cast<double>(divide_up<size_t>(layer.plan.value_depth, kernel->columns));
                     },
                     [kernel, &cpu](const Layer& layer, const std::string& name) {
                       return new_kernel<StripedLinearAttention>(name, cpu, *kernel, layer.plan);
                     }});
  }
  return table;
}

}  // namespace trefoil::cpu
