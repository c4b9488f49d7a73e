// A convolution of floats with 8-bit weights, by *dynamic quantisation*. For each image of the batch:
//
//   1. find the range of its values;
//   2. quantise it to 8 bits, with the scale and zero point that just cover that range;
//   3. run the integer GEMM, whose tiles turn their sums back into floats.
//
// Padding stands for 0, and so must hold the zero point. As that is known only in step 2, the quantised image is
// written with its padding around it, and the GEMM sees none.
#include "cpu/dynamic_convolution.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/half.h"
#include "cpu/convolution.h"

namespace trefoil::cpu {
namespace {

/// For steps 1 and 2.
constexpr double kCyclesToMeasure = 0.15, kCyclesToRound = 0.3;
constexpr double kCyclesPerElement = kCyclesToMeasure + kCyclesToRound, kCyclesPerImage = 60;

/// How many pixels before the image's first the windows meet.
std::int32_t margin_of(const WindowAxis& axis, bool transposed) {
  return transposed ? std::max(axis.size - 1 - axis.padding, 0) / axis.stride : axis.padding;
}

/// Over an image that has that margin, and ends with the last pixel that a window meets.
WindowAxis with_margins(WindowAxis axis, bool transposed) {
  const std::int32_t margin = margin_of(axis, transposed);
  axis.padding = transposed ? axis.padding + margin * axis.stride : 0;
  axis.input =
      1 + (transposed ? (axis.output - 1 + axis.padding) / axis.stride : axis.source(axis.output - 1, axis.size - 1));
  return axis;
}

/// Images of one pixel, such as the rows of a dense layer, are all multiplied together.
bool is_batch_of_rows(const ConvolutionPlan& plan) {
  return plan.batch > 1 && plan.y.input == 1 && plan.x.input == 1 && plan.is_pointwise() && !plan.transposed;
}

/// Step 3, for one image or for a batch of rows.
ConvolutionPlan integer_plan(ConvolutionPlan plan) {
  if (!is_batch_of_rows(plan)) plan.batch = 1;
  plan.y = with_margins(plan.y, plan.transposed);
  plan.x = with_margins(plan.x, plan.transposed);
  plan.input = {DataType::QASYMM8_SIGNED, 1, 0};
  plan.keeps_sums = true;
  return plan;
}

double image_elements(const ConvolutionPlan& plan) {
  return 1.0 * plan.batch * plan.y.input * plan.x.input * plan.input_channels();
}

/// The range always includes 0, so that padding and the zeros after a ReLU are exact. If it is not finite the scale is
/// NaN, and so are all the results.
Encoding encoding_for(simd::FloatRange range) {
  const float highest = half_bits::same_bits<float>(range.highest);
  const float lowest = range.lowest >> 31 != 0 ? half_bits::same_bits<float>(range.lowest) : 0;
  // A little under 255, as the zero point is rounded too, and no level may round to 128.
  constexpr float kStep = 1 / 254.98F;
  const float scale = std::max(highest * kStep - lowest * kStep, 0x1p-126F);
  if (!std::isfinite(scale)) return {DataType::QASYMM8_SIGNED, NAN, 0};
  return {DataType::QASYMM8_SIGNED, scale, static_cast<std::int32_t>(0.51F - lowest / scale) - 128};
}

class DynamicConvolution final : public Kernel {
 public:
  DynamicConvolution(const CpuDevice& device, const simd::DynamicKernel& kernel, const ConvolutionPlan& plan,
                     KernelPointer product)
      : Kernel(product->name()),
        device_(device),
        kernel_(kernel),
        plan_(plan),
        height_(with_margins(plan.y, plan.transposed).input),
        width_(with_margins(plan.x, plan.transposed).input),
        product_(std::move(product)) {
    layout_.add(product_->workspace().temporary);
    const std::uint64_t images = is_batch_of_rows(plan) ? plan.batch : 1;
    // A micro-kernel may read a little past the last pixel, and a tile past the last row.
    image_ = layout_.add(images * height_ * width_ * plan.input_channels() + kAlignment);
    scales_ = layout_.add((images + kernel.gemm.rows) * sizeof(simd::DynamicScale));
    ranges_ = {layout_, device, sizeof(simd::FloatRange)};
    output_stride_ = plan.output_channels() * sizeof(float);
  }

  WorkspaceSize workspace() const override { return {layout_.size(), product_->workspace().persistent}; }
  bool packs(size_t input) const override { return input == ops::FusedLayer::kScalesInput || product_->packs(input); }
  Status prepare(const Arguments& arguments) const override { return product_->prepare(arguments); }

  Status run(const Arguments& arguments) const override {
    const size_t elements = size_t{1} * plan_.y.input * plan_.x.input * plan_.input_channels();
    const size_t pixels = size_t{1} * plan_.y.output * plan_.x.output;
    ProductArguments product(arguments);
    product.inputs[0] = arguments.temporary + image_;
    product.inputs[kDynamicScaleInput] = arguments.temporary + scales_;
    std::byte* levels = product.inputs[0].as();
    auto* scales = product.inputs[kDynamicScaleInput].as<simd::DynamicScale>();
    const size_t products = is_batch_of_rows(plan_) ? 1 : plan_.batch;
    for (size_t n = 0; n < products; ++n) {
      const float* image = arguments.input(0).as<float>() + n * elements;
      if (is_batch_of_rows(plan_)) {
        quantize_rows(image, levels, scales);
      } else {
        const Encoding encoding = encoding_for(find_range(arguments, image, elements));
        quantize_image(image, encoding, levels);
        *scales = scale_of(encoding);
      }
      product.result = arguments.output(0) + n * pixels * output_stride_;
      if (plan_.addend_channels > 0) {
        product.inputs[plan_.addend_input] =
            arguments.input(plan_.addend_input) + n * pixels * plan_.addend_channels * sizeof(float);
      }
      TREFOIL_TRY(product_->run(product));
    }
    return {};
  }

 private:
  /// The weights are constant, so the product reads neither them nor the bias and the slopes.
  struct ProductArguments final : Arguments {
    explicit ProductArguments(const Arguments& whole) : Arguments(whole) {}

    Address input(size_t index) const override { return inputs[index]; }
    Address output(size_t /*index*/) const override { return result; }

    std::array<Address, kDynamicScaleInput + 1> inputs{};
    Address result;
  };

  void pass_on_output_stride() const override { spread_output(product_, output_stride_); }

  simd::FloatRange find_range(const Arguments& arguments, const float* image, size_t elements) const {
    const auto of_worker = [&](size_t worker) -> auto& { return *ranges_.of<simd::FloatRange>(arguments, worker); };
    const auto widen = [](simd::FloatRange& range, simd::FloatRange more) {
      range = {std::max(range.highest, more.highest), std::max(range.lowest, more.lowest)};
    };
    for (size_t worker = 0; worker < device_.workers(); ++worker) of_worker(worker) = {};
    device_.for_ranges(elements, kCyclesToMeasure, [&](size_t first, size_t last, size_t worker) {
      widen(of_worker(worker), kernel_.find_range(image + first, last - first));
    });
    simd::FloatRange range;
    for (size_t worker = 0; worker < device_.workers(); ++worker) widen(range, of_worker(worker));
    return range;
  }

  simd::DynamicScale scale_of(const Encoding& encoding) const {
    return {encoding.scale, static_cast<float>(-encoding.zero_point - kernel_.gemm.input_offset)};
  }

  void quantize_rows(const float* rows, std::byte* levels, simd::DynamicScale* scales) const {
    const size_t depth = plan_.input_channels();
    // Each step waits long for the one before, so a few rows take it together.
    const auto quantize_some = [&](size_t first, size_t last, size_t /*worker*/) {
      constexpr size_t kRows = 8;
      simd::FloatRange ranges[kRows];
      Encoding encodings[kRows];
      for (; first < last; first += kRows) {
        const size_t count = std::min(last - first, kRows);
        for (size_t i = 0; i < count; ++i) ranges[i] = kernel_.find_range(rows + (first + i) * depth, depth);
        for (size_t i = 0; i < count; ++i) encodings[i] = encoding_for(ranges[i]);
        for (size_t i = 0, at = first * depth; i < count; ++i, at += depth) {
          kernel_.quantize(rows + at, depth, 1 / encodings[i].scale, encodings[i].zero_point, levels + at);
          scales[first + i] = scale_of(encodings[i]);
        }
      }
    };
    device_.for_ranges(plan_.batch, kCyclesPerImage + kCyclesPerElement * static_cast<double>(depth), quantize_some);
    std::fill_n(scales + plan_.batch, kernel_.gemm.rows, scales[plan_.batch - 1]);
  }

  void quantize_image(const float* image, const Encoding& encoding, std::byte* padded) const {
    const size_t channels = plan_.input_channels();
    const float factor = 1 / encoding.scale;
    const std::int32_t zero_point = encoding.zero_point, top = margin_of(plan_.y, plan_.transposed);
    const size_t left = margin_of(plan_.x, plan_.transposed);
    // Without padding the image is one long row.
    const bool is_one_row = left == 0 && top == 0 && width_ == static_cast<size_t>(plan_.x.input) &&
                            height_ <= static_cast<size_t>(plan_.y.input);
    const size_t width = is_one_row ? height_ * width_ : width_;
    const size_t right = is_one_row ? width : left + plan_.x.input;
    const auto quantize_pixels = [&](size_t at, size_t last, size_t /*worker*/) {
      for (size_t y = at / width; at < last; ++y) {
        const auto source = static_cast<std::int32_t>(y) - top;
        const size_t row = y * width, end = std::min(row + width, last);
        const size_t from = plan_.y.contains(source) ? std::clamp(row + left, at, end) : end;
        const size_t to = std::clamp(row + right, from, end);
        std::memset(padded + at * channels, zero_point, (from - at) * channels);
        if (from < to) {
          const size_t pixel = static_cast<size_t>(source) * plan_.x.input + (from - row - left);
          kernel_.quantize(image + pixel * channels, (to - from) * channels, factor, zero_point,
                           padded + from * channels);
        }
        std::memset(padded + to * channels, zero_point, (end - to) * channels);
        at = end;
      }
    };
    device_.for_ranges(height_ * width_, kCyclesToRound * static_cast<double>(channels), quantize_pixels);
  }

  const CpuDevice& device_;
  const simd::DynamicKernel& kernel_;
  ConvolutionPlan plan_;
  size_t height_;  ///< These two are of the padded image.
  size_t width_;
  KernelPointer product_;
  WorkspaceLayout layout_;
  size_t image_;
  size_t scales_;
  Scratch ranges_;
};

bool suits_dynamic_kernels(const ConvolutionPlan& plan) {
  // So many products of up to 255 * 255 fit 32 bits.
  constexpr std::int32_t kMostDepth = 1 << 15;
  // The product runs one phase for each pixel of a stride. One that no tap reaches would read padding.
  const auto suits_phases = [](const WindowAxis& axis) { return axis.stride <= std::min(axis.size, 16); };
  if (plan.transposed && !(suits_phases(plan.y) && suits_phases(plan.x))) return false;
  return plan.constant_weights && plan.taps() * plan.group_inputs <= kMostDepth;
}

}  // namespace

KernelTable<ConvolutionPlan> dynamic_table(Device& device) {
  const CpuDevice& cpu = CpuDevice::of(device);
  KernelTable<ConvolutionPlan> table;
  for (const simd::DynamicKernel* kernel : cpu.processor().dynamic()) {
    const Gemm product{cpu, kernel->gemm};
    const auto cost = [product](const ConvolutionPlan& plan) {
      constexpr double kCyclesPerProduct = 250;
      const ConvolutionPlan integer = integer_plan(plan);
      const std::int32_t products = plan.batch / integer.batch;
      const double elements = std::max(image_elements(plan), products * image_elements(integer));
      return products * (product.cost(integer) + kCyclesPerProduct) + kCyclesPerElement * elements +
             kCyclesPerImage * plan.batch;
    };
    const auto make = [product, kernel](const ConvolutionPlan& plan, const std::string& name) -> Result<KernelPointer> {
      const ConvolutionPlan integer = integer_plan(plan);
      if (image_elements(integer) >= kTooLarge) return workspace_too_large();
      TREFOIL_LET(inner, product.make(integer, name));
      return new_kernel<DynamicConvolution>(product.device, *kernel, plan, std::move(inner));
    };
    table.push_back({kernel->gemm.name, suits_dynamic_kernels, cost, make, product.packing()});
  }
  return table;
}

bool prefers_integers(Device& device, const ConvolutionPlan& plan) {
  ConvolutionPlan in_floats = plan;
  in_floats.weight_type = DataType::F32;
  in_floats.weight_quantization = {};
  // The costs of float kernels are those of cores with two pipelines, and Cortex-A53's integer kernels have their own.
  const Processor& processor = CpuDevice::of(device).processor();
  const double slowdown = processor.is_in_order && !processor.has_dot_product ? 2 : 1;
  constexpr double kCyclesToFetchWeight = 0.4;
  const double weights = 1.0 * plan.output_channels() * plan.taps() * plan.group_inputs;
  return find_cheapest(cached_table(device, dynamic_table), plan).cost <
         slowdown * convolution_cycles(device, in_floats) + kCyclesToFetchWeight * weights;
}

}  // namespace trefoil::cpu
