#include <cstring>

#include "backend/reference_candidates.h"
#include "backend/tables.h"
#include "cpu/cpu.h"
#include "cpu/cpu_device.h"
#include "cpu/short_rows.h"

namespace trefoil::cpu {
namespace {

bool is_bilinear(const ResizePlan& plan) { return plan.interpolation == op::Scale::Interpolation::Bilinear; }

class ResizeKernel : public Kernel {
 public:
  ResizeKernel(const std::string& name, const CpuDevice& device, const ResizePlan& plan)
      : Kernel(name),
        device_(device),
        plan_(plan),
        samples_(make_table(plan)),
        pixel_bytes_(plan.channels * element_size(plan.type)),
        row_bytes_(plan.x.output * pixel_bytes_) {}

  Status run(const Arguments& arguments) const final {
    const size_t rows = static_cast<size_t>(plan_.batch) * plan_.y.output;
    device_.for_ranges(rows, plan_.x.output * (2 + plan_.channels / 4.0),
                       [&](size_t first, size_t last, size_t worker) { run_rows(arguments, first, last, worker); });
    return {};
  }

 protected:
  virtual void run_rows(const Arguments& arguments, size_t first, size_t last, size_t worker) const = 0;

  const ResizeSample& row_sample(size_t output_row) const { return samples_[output_row % plan_.y.output]; }
  const ResizeSample* column_samples() const { return &samples_[plan_.y.output]; }
  /// Row `y` of the image that an output row belongs to.
  const std::byte* input_row(const Arguments& arguments, size_t output_row, std::int32_t y) const {
    return arguments.input(0).as() + (output_row / plan_.y.output * plan_.y.input + y) * plan_.x.input * pixel_bytes_;
  }

  const CpuDevice& device_;
  ResizePlan plan_;
  std::vector<ResizeSample> samples_;
  size_t pixel_bytes_;
  size_t row_bytes_;
};

class NearestKernel final : public ResizeKernel {
 public:
  using ResizeKernel::ResizeKernel;

 private:
  void run_rows(const Arguments& arguments, size_t first, size_t last, size_t /*worker*/) const override {
    const std::byte* previous = nullptr;
    for (size_t row = first; row < last; ++row) {
      const std::byte* input = input_row(arguments, row, row_sample(row).low);
      std::byte* output = arguments.output(0).as() + row * row_bytes_;
      if (std::exchange(previous, input) == input) {
        std::memcpy(output, output - row_bytes_, row_bytes_);
        continue;
      }
      with_short_copy(pixel_bytes_,
                      [=, samples = column_samples(), width = plan_.x.output, bytes = pixel_bytes_](auto copy) {
                        for (std::int32_t x = 0; x < width; ++x)
                          copy(output + x * bytes, input + samples[x].low * bytes);
                      });
    }
  }
};

// Keeps the last two input rows, already resized along their width. An output row is then one flat blend of them.
class BilinearKernel final : public ResizeKernel {
 public:
  BilinearKernel(const std::string& name, const CpuDevice& device, const simd::TypeKernels& kernels,
                 const ResizePlan& plan)
      : ResizeKernel(name, device, plan),
        kernels_(kernels),
        widened_(layout_, device, wide_bytes(plan.x.input)),
        blended_{{layout_, device, wide_bytes(plan.x.output)}, {layout_, device, wide_bytes(plan.x.output)}} {}

  WorkspaceSize workspace() const override { return {layout_.size(), 0}; }

 private:
  std::uint64_t wide_bytes(std::uint64_t width) const {
    return (width * plan_.channels + simd::kWideSlack) * sizeof(float);
  }

  void run_rows(const Arguments& arguments, size_t first, size_t last, size_t worker) const override {
    const std::byte* held[2] = {};
    const auto blended = [&](size_t row, std::int32_t y) {
      const std::byte* input = input_row(arguments, row, y);
      std::byte* buffer = blended_[y % 2].of(arguments, worker);
      if (std::exchange(held[y % 2], input) != input) {
        kernels_.blend_columns(input, plan_.x.input, plan_.channels, column_samples(), plan_.x.output,
                               widened_.of(arguments, worker), buffer);
      }
      return buffer;
    };
    for (size_t row = first; row < last; ++row) {
      const ResizeSample& sample = row_sample(row);
      kernels_.blend_rows(blended(row, sample.low), blended(row, sample.high), sample,
                          arguments.output(0).as() + row * row_bytes_,
                          static_cast<size_t>(plan_.x.output) * plan_.channels);
    }
  }

  const simd::TypeKernels& kernels_;
  WorkspaceLayout layout_;
  Scratch widened_;
  Scratch blended_[2];
};

bool is_area(const ResizePlan& plan) { return plan.interpolation == op::Scale::Interpolation::Area; }

// Sums the input rows under an output row, and then the columns under each pixel.
class AreaKernel final : public ResizeKernel {
 public:
  AreaKernel(const std::string& name, const CpuDevice& device, const simd::TypeKernels& kernels, const ResizePlan& plan)
      : ResizeKernel(name, device, plan),
        kernels_(kernels),
        columns_(layout_, device, std::uint64_t{sizeof(float)} * plan.x.input * plan.channels),
        boxes_(layout_, device, std::uint64_t{sizeof(float)} * plan.x.output * plan.channels) {
    const IntegerRange range = is_float(plan.type) ? IntegerRange{} : stored_range(plan.type);
    stage_ = {Activation{}.lower, Activation{}.upper, 0, range.min, range.max};
  }

  WorkspaceSize workspace() const override { return {layout_.size(), 0}; }

 private:
  template <class Wide>
  void sum_boxes(const Wide* columns, Wide* boxes) const {
    const size_t channels = plan_.channels;
    for (std::int32_t x = 0; x < plan_.x.output; ++x, boxes += channels) {
      const Wide* from = columns + column_samples()[x].low * channels;
      const Wide* last = columns + column_samples()[x].high * channels;
      std::fill_n(boxes, channels, 0);
      for (; from <= last; from += channels) {
        for (size_t c = 0; c < channels; ++c) boxes[c] += from[c];
      }
    }
  }

  void run_rows(const Arguments& arguments, size_t first, size_t last, size_t worker) const override {
    const auto width_at = [&](std::int32_t x) { return column_samples()[x].high - column_samples()[x].low + 1; };
    const size_t channels = plan_.channels;
    for (size_t row = first; row < last; ++row) {
      const ResizeSample& sample = row_sample(row);
      const std::int32_t height = sample.high - sample.low + 1;
      kernels_.sum_columns(input_row(arguments, row, sample.low), height, plan_.x.input * pixel_bytes_,
                           plan_.x.input * channels, columns_.of(arguments, worker));
      if (is_float(plan_.type)) {
        sum_boxes(columns_.of<float>(arguments, worker), boxes_.of<float>(arguments, worker));
      } else {
        sum_boxes(columns_.of<std::int32_t>(arguments, worker), boxes_.of<std::int32_t>(arguments, worker));
      }
      // Neighbouring boxes of one size are divided together.
      for (std::int32_t x = 0, end = 0; x < plan_.x.output; x = end) {
        while (end < plan_.x.output && width_at(end) == width_at(x)) ++end;
        kernels_.divide_wide(boxes_.of(arguments, worker) + x * channels * sizeof(float), height * width_at(x), stage_,
                             arguments.output(0).as() + row * row_bytes_ + x * pixel_bytes_, (end - x) * channels);
      }
    }
  }

  const simd::TypeKernels& kernels_;
  OutputStage stage_;
  WorkspaceLayout layout_;
  Scratch columns_;
  Scratch boxes_;
};

}  // namespace

template <>
KernelTable<ResizePlan> kernel_table(Device& device) {
  const CpuDevice& cpu = CpuDevice::of(device);
  KernelTable<ResizePlan> table{reference_candidate<ResizePlan>()};
  table.push_back(
      {"nearest", [](const ResizePlan& plan) { return plan.interpolation == op::Scale::Interpolation::Nearest; },
       no_cost<ResizePlan>,
       [&cpu](const ResizePlan& plan, const std::string& name) { return new_kernel<NearestKernel>(name, cpu, plan); }});
  add_candidate_per_type<BilinearKernel>(table, cpu, "bilinear", is_bilinear);
  add_candidate_per_type<AreaKernel>(table, cpu, "area", is_area);
  return table;
}

}  // namespace trefoil::cpu
