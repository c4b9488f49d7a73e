#include "backend/reference_rows.h"
#include "cpu/cpu.h"
#include "cpu/cpu_device.h"
#include "cpu/windows.h"

namespace trefoil::cpu {
namespace {

class PoolKernel final : public Kernel {
 public:
  PoolKernel(const std::string& name, const CpuDevice& device, const simd::TypeKernels& kernels, const PoolPlan& plan)
      : Kernel(name),
        device_(device),
        pool_(plan.kind == op::Pooling::Kind::Max ? kernels.max_pool : kernels.average_pool),
        plan_(plan),
        size_(element_size(plan.type)),
        pixel_bytes_(plan.channels * size_) {}

  // Global pooling has one row, and so is shared out by channels.
  Status run(const Arguments& arguments) const override {
    constexpr size_t kChannelsPerPart = 64;
    const size_t rows = static_cast<size_t>(plan_.batch) * plan_.y.output;
    const size_t channels = plan_.channels;
    const size_t parts = rows < device_.workers() ? divide_up(channels, kChannelsPerPart) : 1;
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
  struct Clipped {
    Clipped(const WindowAxis& axis, std::int32_t position)
        : first(std::max(axis.source(position, 0), 0)),
          count(std::min(axis.source(position, axis.size), axis.input) - first) {}
    size_t first;
    size_t count;
  };

  void run_row(const Arguments& arguments, size_t row, size_t channel, size_t channels) const {
    const size_t row_stride = plan_.x.input * pixel_bytes_;
    const Clipped y(plan_.y, static_cast<std::int32_t>(row % plan_.y.output));
    const std::byte* input =
        arguments.input(0).as() + (row / plan_.y.output * plan_.y.input + y.first) * row_stride + channel * size_;
    std::byte* output = arguments.output(0).as() + row * plan_.x.output * pixel_bytes_ + channel * size_;
    const Interior interior(plan_.x);
    for (std::int32_t position = 0; position < plan_.x.output;) {
      const Clipped x(plan_.x, position);
      const std::int32_t pixels = interior.contains(position) ? interior.last - position : 1;
      pool_({input + x.first * pixel_bytes_, output + position * pixel_bytes_, static_cast<size_t>(pixels),
             pixels > 1 ? plan_.x.stride * pixel_bytes_ : 0, y.count, x.count, row_stride, pixel_bytes_, channels,
             plan_.stage});
      position += pixels;
    }
  }

  const CpuDevice& device_;
  void (*pool_)(const simd::PoolTask&);
  PoolPlan plan_;
  size_t size_;
  size_t pixel_bytes_;
};

}  // namespace

template <>
KernelTable<PoolPlan> kernel_table(Device& device) {
  KernelTable<PoolPlan> table{reference_row<PoolPlan>()};
  add_row_per_type<PoolKernel>(
      table, CpuDevice::of(device), "pool",
      +[](const PoolPlan& plan) { return plan.kind <= op::Pooling::Kind::Average; });
  return table;
}

}  // namespace trefoil::cpu
