// Scheduling for kernels/planar_pool.h: the pooling of float images that have one channel.
#include <limits>

#include "cpu/pool.h"

namespace trefoil::cpu {
namespace {

class PlanarPool final : public Kernel {
 public:
  PlanarPool(const std::string& name, const CpuDevice& device, const simd::PlanarKernel& kernel, const PoolPlan& plan)
      : Kernel(name),
        device_(device),
        kernel_(kernel),
        plan_(plan),
        line_stride_(line_length(kernel, plan.x)),
        lines_(layout_, device, (std::uint64_t{kRows + 1} * line_stride_ + plan.x.output) * sizeof(float)) {}

  static bool accepts(const simd::PlanarKernel& kernel, const PoolPlan& plan) {
    // Longer lines would not stay in the cache.
    constexpr size_t kLongestLine = 1 << 16;
    return plan.type == DataType::F32 && plan.channels == 1 && plan.kind <= op::Pooling::Kind::Average &&
           std::max(plan.y.size, plan.x.size) <= kLargestPlanarWindow &&
           static_cast<size_t>(plan.x.input) >= kernel.lanes && line_length(kernel, plan.x) <= kLongestLine;
  }

  static double row_cycles(const simd::PlanarKernel& kernel, const PoolPlan& plan) {
    // Each step costs about one more tap, for its loop and its store.
    const auto step = [&](size_t width, double taps) { return round_up(width, kernel.lanes) * (taps + 1); };
    const bool picks = picks_results(kernel, plan.x);
    const double along =
        picks ? step(plan.x.input, plan.x.size) : step(plan.x.output, 1.0 * plan.x.size * plan.x.stride);
    return 20 + (picks ? 2.0 * plan.x.output : 0) +
           (step(plan.x.input, std::min(plan.y.size, plan.y.input)) + along) / static_cast<double>(kernel.lanes);
  }

  WorkspaceSize workspace() const override { return {layout_.size(), 0}; }

  Status run(const Arguments& arguments) const override {
    device_.for_ranges(static_cast<size_t>(plan_.batch) * plan_.y.output, row_cycles(kernel_, plan_),
                       [&](size_t first, size_t last, size_t worker) {
                         run_rows(arguments, first, last, lines_.of<float>(arguments, worker));
                       });
    return {};
  }

 private:
  static constexpr size_t kRows = simd::PlanarPoolTask::kMostRows;

  static bool picks_results(const simd::PlanarKernel& kernel, const WindowAxis& x) {
    return x.stride > 2 || static_cast<size_t>(x.output) < kernel.lanes;
  }

  static size_t line_length(const simd::PlanarKernel& kernel, const WindowAxis& x) {
    return std::max(static_cast<size_t>(x.padding) + std::max(x.input, x.source(x.output - 1, x.size)),
                    kernel.lanes + x.size);
  }

  void run_rows(const Arguments& arguments, size_t first, size_t last, float* lines) const {
    const WindowAxis& x = plan_.x;
    const bool is_max = plan_.kind == op::Pooling::Kind::Max;
    std::fill_n(lines, kRows * line_stride_, is_max ? -std::numeric_limits<float>::infinity() : 0);
    float* factors = lines + (kRows + 1) * line_stride_;
    for (std::int32_t i = 0; i < x.output && !is_max; ++i)
      factors[i] = 1 / static_cast<float>(ClippedWindow(x, i).count);

    simd::PlanarPoolTask task{};
    task.input_width = x.input;
    task.output_width = x.output;
    task.window = x.size;
    task.stride = x.stride;
    task.padding = x.padding;
    task.lines = lines;
    task.line_stride = line_stride_;
    task.every_window = picks_results(kernel_, x) ? lines + kRows * line_stride_ : nullptr;
    task.factors = factors;
    task.lower = plan_.stage.lower;
    task.upper = plan_.stage.upper;
    const size_t plane_size = static_cast<size_t>(plan_.y.input) * x.input;
    const float* plane = arguments.input(0).as<float>() + first / plan_.y.output * plane_size;
    auto y = static_cast<std::int32_t>(first % plan_.y.output);
    for (task.output = arguments.output(0).as<float>() + first * x.output; first < last; first += task.rows) {
      task.rows = std::min(kRows, last - first);
      for (size_t row = 0; row < task.rows; ++row) {
        const ClippedWindow window(plan_.y, y);
        task.tops[row] = plane + static_cast<size_t>(window.first) * x.input;
        task.heights[row] = window.count;
        if (++y < plan_.y.output) continue;
        y = 0;
        plane += plane_size;
      }
      (is_max ? kernel_.max_pool : kernel_.average_pool)(task);
      task.output += task.rows * x.output;
    }
  }

  const CpuDevice& device_;
  const simd::PlanarKernel& kernel_;
  PoolPlan plan_;
  size_t line_stride_;
  WorkspaceLayout layout_;
  Scratch lines_;
};

}  // namespace

[[gnu::cold]] Candidate<PoolPlan> planar_pool_candidate(const CpuDevice& device, const simd::PlanarKernel& kernel) {
  return {join({kernel.name, "_pool"}), [&](const PoolPlan& plan) { return PlanarPool::accepts(kernel, plan); },
          [&](const PoolPlan& plan) { return PlanarPool::row_cycles(kernel, plan) * plan.batch * plan.y.output; },
          [&](const PoolPlan& plan, const std::string& name) {
            return new_kernel<PlanarPool>(name, device, kernel, plan);
          }};
}

}  // namespace trefoil::cpu
