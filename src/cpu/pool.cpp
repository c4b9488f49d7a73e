#include "cpu/pool.h"

#include "backend/reference_candidates.h"
#include "cpu/cpu.h"
#include "cpu/short_rows.h"
#include "cpu/windows.h"

namespace trefoil::cpu {
namespace {

/// For the calls that each row of the output takes.
constexpr double kRowCycles = 100;

size_t lanes_for(const simd::TypeKernels& kernels, const PoolPlan& plan) {
  const bool is_packed = plan.kind == op::Pooling::Kind::Max && !is_float(plan.type);
  return kernels.lanes * (is_packed ? sizeof(float) / element_size(plan.type) : 1);
}

// Channels that leave most of a vector empty can share it with those of the next pixels. That gives a window at every
// pixel, of which a stride then discards some.
double flat_cycles(size_t lanes, const PoolPlan& plan) {
  return 1.0 * plan.x.stride * plan.channels / static_cast<double>(lanes);
}
double cycles_by_pixel(size_t lanes, const PoolPlan& plan) {
  // Fewer channels than a vector holds go through a buffer on the stack.
  constexpr double kPartialLoadCycles = 12;
  const size_t channels = plan.channels;
  return channels < lanes ? kPartialLoadCycles : static_cast<double>(divide_up(channels, lanes));
}
bool runs_flat(size_t lanes, const PoolPlan& plan) {
  return static_cast<size_t>(plan.channels) < 4 * lanes && flat_cycles(lanes, plan) < cycles_by_pixel(lanes, plan);
}

using PoolFunction = void (*)(const simd::PoolTask&);

// To the micro-kernel, the whole run is one pixel of many channels.
void pool_flat(PoolFunction pool, const simd::PoolTask& whole) {
  constexpr size_t kBufferBytes = 4096;
  alignas(kAlignment) std::byte unstrided[kBufferBytes];
  const size_t pixel_bytes = whole.pixel_stride;
  const size_t stride = whole.input_step / pixel_bytes;
  const size_t most = stride == 1 ? whole.pixels : kBufferBytes / whole.input_step;
  simd::PoolTask task = whole;
  task.pixels = 1;
  task.input_step = 0;
  for (size_t first = 0; first < whole.pixels; first += most) {
    const size_t pixels = std::min(most, whole.pixels - first);
    std::byte* output = whole.output + first * pixel_bytes;
    task.input = whole.input + first * whole.input_step;
    task.output = stride == 1 ? output : unstrided;
    task.channels = ((pixels - 1) * stride + 1) * whole.channels;
    pool(task);
    if (stride == 1) continue;
    copy_rows(pixel_bytes, unstrided, static_cast<std::ptrdiff_t>(whole.input_step), output,
              static_cast<std::ptrdiff_t>(pixel_bytes), pixels);
  }
}

class PoolKernel final : public Kernel {
 public:
  PoolKernel(const std::string& name, const CpuDevice& device, const simd::TypeKernels& kernels, const PoolPlan& plan)
      : Kernel(name),
        device_(device),
        pool_(plan.kind == op::Pooling::Kind::Max ? kernels.max_pool : kernels.average_pool),
        plan_(plan),
        size_(element_size(plan.type)),
        pixel_bytes_(plan.channels * size_),
        is_flat_(runs_flat(lanes_for(kernels, plan), plan)) {}

  // Global pooling has one row, and so is shared out by channels.
  Status run(const Arguments& arguments) const override {
    constexpr size_t kChannelsPerPart = 64;
    const size_t rows = static_cast<size_t>(plan_.batch) * plan_.y.output;
    const size_t channels = plan_.channels;
    const size_t parts = !is_flat_ && rows < device_.workers() ? divide_up(channels, kChannelsPerPart) : 1;
    const size_t part = parts > 1 ? kChannelsPerPart : channels;
    const double cycles = 1.0 * plan_.x.output * plan_.y.size * plan_.x.size * static_cast<double>(part * size_) / 32;
    device_.for_ranges(rows * parts, cycles, [&](size_t first, size_t last, size_t /*worker*/) {
      for (size_t item = first; item < last; ++item) {
        const size_t channel = item % parts * part;
        run_row(arguments, item / parts, channel, std::min(part, channels - channel));
      }
    });
    return {};
  }

 private:
  void run_row(const Arguments& arguments, size_t row, size_t channel, size_t channels) const {
    const size_t row_stride = plan_.x.input * pixel_bytes_;
    const ClippedWindow y(plan_.y, static_cast<std::int32_t>(row % plan_.y.output));
    const std::byte* input =
        arguments.input(0).as() + (row / plan_.y.output * plan_.y.input + y.first) * row_stride + channel * size_;
    std::byte* output = arguments.output(0).as() + row * plan_.x.output * pixel_bytes_ + channel * size_;
    const Interior interior(plan_.x);
    for (std::int32_t position = 0; position < plan_.x.output;) {
      const ClippedWindow x(plan_.x, position);
      const std::int32_t pixels = interior.contains(position) ? interior.last - position : 1;
      const simd::PoolTask task{input + x.first * pixel_bytes_,
                                output + position * pixel_bytes_,
                                static_cast<size_t>(pixels),
                                pixels > 1 ? plan_.x.stride * pixel_bytes_ : 0,
                                static_cast<size_t>(y.count),
                                static_cast<size_t>(x.count),
                                row_stride,
                                pixel_bytes_,
                                channels,
                                plan_.stage};
      if (is_flat_ && pixels > 1) {
        pool_flat(pool_, task);
      } else {
        pool_(task);
      }
      position += pixels;
    }
  }

  const CpuDevice& device_;
  PoolFunction pool_;
  PoolPlan plan_;
  size_t size_;
  size_t pixel_bytes_;
  bool is_flat_;
};

/// A maximum or a mean down the window's rows, into a line of the input's width, and then one along that line. Copies
/// of the end pixels stand in for the padding of a maximum, and zeros for that of a mean, which is then corrected. So
/// every window is whole, and both steps fill their vectors with any number of channels.
class LinePool final : public Kernel {
 public:
  LinePool(const std::string& name, const CpuDevice& device, const simd::TypeKernels& kernels, const PoolPlan& plan)
      : Kernel(name),
        device_(device),
        is_mean_(plan.kind == op::Pooling::Kind::Average),
        pool_(is_mean_ ? kernels.average_pool : kernels.max_pool),
        plan_(plan),
        pixel_bytes_(plan.channels * element_size(plan.type)),
        is_flat_(runs_along_flat(lanes_for(kernels, plan), plan)),
        line_(layout_, device, (std::uint64_t{1} * plan.x.input + 2 * plan.x.size) * pixel_bytes_) {}

  static bool accepts(const PoolPlan& plan) {
    const WindowAxis& x = plan.x;
    // A narrower type would be rounded twice. A mean cannot be clamped before it is corrected.
    const bool is_plain_mean = plan.kind == op::Pooling::Kind::Average && plan.type == DataType::F32 &&
                               plan.stage.lower == Activation{}.lower && plan.stage.upper == Activation{}.upper;
    return (plan.kind == op::Pooling::Kind::Max || is_plain_mean) && x.size <= x.input && x.padding >= 0 &&
           x.padding < x.size && x.source(x.output - 1, 0) < x.input && 1.0 * x.input * plan.channels < 1 << 24;
  }

  static double cycles(size_t lanes, const PoolPlan& plan) {
    const double along = runs_along_flat(lanes, plan) ? flat_cycles(lanes, plan) : cycles_by_pixel(lanes, plan);
    const double down = 1.0 * plan.x.input * plan.channels / static_cast<double>(lanes);
    // Each step costs about one more tap, for its loop and its store.
    return 1.0 * plan.batch * plan.y.output *
           (kRowCycles + down * (std::min(plan.y.size, plan.y.input) + 1) + along * plan.x.output * (plan.x.size + 1));
  }

  WorkspaceSize workspace() const override { return {layout_.size(), 0}; }

  Status run(const Arguments& arguments) const override {
    const double cycles = (plan_.y.size + plan_.x.size) * static_cast<double>(plan_.x.input * pixel_bytes_) / 32;
    device_.for_ranges(static_cast<size_t>(plan_.batch) * plan_.y.output, cycles,
                       [&](size_t first, size_t last, size_t worker) {
                         for (size_t row = first; row < last; ++row)
                           run_row(arguments, row, line_.of(arguments, worker));
                       });
    return {};
  }

 private:
  static bool runs_along_flat(size_t lanes, const PoolPlan& plan) {
    return plan.x.stride == 1 || runs_flat(lanes, plan);
  }

  void run_row(const Arguments& arguments, size_t row, std::byte* line) const {
    const WindowAxis& x = plan_.x;
    const size_t channels = plan_.channels;
    const size_t row_bytes = x.input * pixel_bytes_;
    const ClippedWindow y(plan_.y, static_cast<std::int32_t>(row % plan_.y.output));
    std::byte* inside = line + x.padding * pixel_bytes_;
    pool_({arguments.input(0).as() + (row / plan_.y.output * plan_.y.input + y.first) * row_bytes, inside, 1, 0,
           static_cast<size_t>(y.count), 1, row_bytes, pixel_bytes_, x.input * channels, plan_.stage});

    const auto pad = [&](const std::byte* end_pixel, std::byte* to, size_t pixels) {
      if (pixels == 0) return;
      if (!is_mean_)
        return copy_rows(pixel_bytes_, end_pixel, 0, to, static_cast<std::ptrdiff_t>(pixel_bytes_), pixels);
      std::memset(to, 0, pixels * pixel_bytes_);
    };
    pad(inside, line, x.padding);
    pad(inside + row_bytes - pixel_bytes_, inside + row_bytes, std::max(x.source(x.output - 1, x.size) - x.input, 0));
    const simd::PoolTask along{line,
                               arguments.output(0).as() + row * x.output * pixel_bytes_,
                               static_cast<size_t>(x.output),
                               x.stride * pixel_bytes_,
                               1,
                               static_cast<size_t>(x.size),
                               0,
                               pixel_bytes_,
                               channels,
                               plan_.stage};
    is_flat_ ? pool_flat(pool_, along) : pool_(along);
    if (is_mean_) correct_ends(reinterpret_cast<float*>(along.output));
  }

  // A mean counts only the pixels inside the image.
  void correct_ends(float* output) const {
    const Interior interior(plan_.x);
    for (std::int32_t position = 0; position < plan_.x.output;) {
      if (interior.contains(position)) {
        position = interior.last;
        continue;
      }
      const float factor =
          static_cast<float>(plan_.x.size) / static_cast<float>(ClippedWindow(plan_.x, position).count);
      float* pixel = output + position++ * plan_.channels;
      for (std::int32_t c = 0; c < plan_.channels; ++c) pixel[c] *= factor;
    }
  }

  const CpuDevice& device_;
  bool is_mean_;
  PoolFunction pool_;
  PoolPlan plan_;
  size_t pixel_bytes_;
  bool is_flat_;
  WorkspaceLayout layout_;
  Scratch line_;
};

double direct_pool_cycles(const simd::TypeKernels& kernels, const PoolPlan& plan) {
  const size_t lanes = lanes_for(kernels, plan);
  const Interior interior(plan.x);
  const std::int32_t flat = runs_flat(lanes, plan) ? interior.last - interior.first : 0;
  const double row = flat * flat_cycles(lanes, plan) + (plan.x.output - flat) * cycles_by_pixel(lanes, plan);
  // The loops over the smallest windows are unrolled.
  const double each_tap = plan.y.size == plan.x.size && plan.x.size <= 3 ? 0.8 : 1;
  const double taps = 1.0 * std::min(plan.y.size, plan.y.input) * std::min(plan.x.size, plan.x.input);
  return (kRowCycles + each_tap * row * taps) * plan.batch * plan.y.output;
}

}  // namespace

template <>
KernelTable<PoolPlan> kernel_table(Device& device) {
  KernelTable<PoolPlan> table{reference_candidate<PoolPlan>()};
  const CpuDevice& cpu = CpuDevice::of(device);
  for (const simd::TypeKernels* kernels : cpu.processor().reductions()) {
    table.push_back({join({kernels->name, "_", short_name(kernels->type), "_pool"}),
                     [kernels](const PoolPlan& plan) {
                       return plan.type == kernels->type && plan.kind <= op::Pooling::Kind::Average;
                     },
                     [kernels](const PoolPlan& plan) { return direct_pool_cycles(*kernels, plan); },
                     [kernels, &cpu](const PoolPlan& plan, const std::string& name) {
                       return new_kernel<PoolKernel>(name, cpu, *kernels, plan);
                     }});
    table.push_back({join({kernels->name, "_", short_name(kernels->type), "_line_pool"}),
                     [kernels](const PoolPlan& plan) { return plan.type == kernels->type && LinePool::accepts(plan); },
                     [kernels](const PoolPlan& plan) { return LinePool::cycles(lanes_for(*kernels, plan), plan); },
                     [kernels, &cpu](const PoolPlan& plan, const std::string& name) {
                       return new_kernel<LinePool>(name, cpu, *kernels, plan);
                     }});
    table.push_back(separable_pool_candidate(cpu, *kernels));
  }
  for (const simd::PlanarKernel* kernel : cpu.processor().planar())
    table.push_back(planar_pool_candidate(cpu, *kernel));
  return table;
}

}  // namespace trefoil::cpu
