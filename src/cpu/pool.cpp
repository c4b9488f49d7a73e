#include "cpu/pool.h"

#include "backend/reference_candidates.h"
#include "cpu/cpu.h"
#include "cpu/short_rows.h"
#include "cpu/windows.h"

namespace trefoil::cpu {
namespace {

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
  // To the micro-kernel, the whole run is one pixel of many channels.
  void run_flat(const simd::PoolTask& whole) const {
    constexpr size_t kBufferBytes = 4096;
    alignas(kAlignment) std::byte unstrided[kBufferBytes];
    const size_t stride = plan_.x.stride;
    const size_t most = stride == 1 ? whole.pixels : kBufferBytes / whole.input_step;
    simd::PoolTask task = whole;
    task.pixels = 1;
    task.input_step = 0;
    for (size_t first = 0; first < whole.pixels; first += most) {
      const size_t pixels = std::min(most, whole.pixels - first);
      std::byte* output = whole.output + first * pixel_bytes_;
      task.input = whole.input + first * whole.input_step;
      task.output = stride == 1 ? output : unstrided;
      task.channels = ((pixels - 1) * stride + 1) * whole.channels;
      pool_(task);
      if (stride == 1) continue;
      copy_rows(pixel_bytes_, unstrided, static_cast<std::ptrdiff_t>(whole.input_step), output,
                static_cast<std::ptrdiff_t>(pixel_bytes_), pixels);
    }
  }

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
        run_flat(task);
      } else {
        pool_(task);
      }
      position += pixels;
    }
  }

  const CpuDevice& device_;
  void (*pool_)(const simd::PoolTask&);
  PoolPlan plan_;
  size_t size_;
  size_t pixel_bytes_;
  bool is_flat_;
};

double direct_pool_cycles(const simd::TypeKernels& kernels, const PoolPlan& plan) {
  const size_t lanes = lanes_for(kernels, plan);
  const double each = runs_flat(lanes, plan) ? flat_cycles(lanes, plan) : cycles_by_pixel(lanes, plan);
  return each * plan.batch * plan.y.output * plan.x.output * std::min(plan.y.size, plan.y.input) *
         std::min(plan.x.size, plan.x.input);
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
    table.push_back(separable_pool_candidate(cpu, *kernels));
  }
  return table;
}

}  // namespace trefoil::cpu
