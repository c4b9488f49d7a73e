// A transposed convolution as a matrix product followed by *col2im*.
//
// The last layer of a decoder has only a few output channels, which leave most of a GEMM's tile empty. Here each tap of
// each output channel is a column of its own. The product then says what every input pixel adds to the output pixels
// under its window, and a second step adds those terms up.
//
// On planar images the product is a planar 1x1 convolution, which gives a plane of terms for each tap. The second step
// then takes each output channel as an image of its own.
#include "cpu/convolution.h"

namespace trefoil::cpu {
namespace {

/// The dense layer from `pixels` input pixels to all their terms.
ConvolutionPlan product_of(const ConvolutionPlan& layer, std::int32_t pixels) {
  ConvolutionPlan plan = layer;
  plan.batch = 1;
  plan.y = {};
  plan.x = {pixels, pixels};
  plan.transposed = false;
  plan.group_outputs = layer.group_outputs * layer.taps();
  plan.weight_strides = {layer.weight_strides.tap, 0, layer.weight_strides.input};
  plan.bias_type = DataType::Unknown;
  plan.stage = {Activation{}.lower, Activation{}.upper};
  return plan;
}

std::int32_t input_pixels(const ConvolutionPlan& plan) { return plan.batch * plan.y.input * plan.x.input; }

class ScatteredConvolution final : public Kernel {
 public:
  ScatteredConvolution(const CpuDevice& device, const ConvolutionPlan& plan, KernelPointer product, bool is_planar)
      : Kernel(product->name()),
        device_(device),
        plan_(plan),
        product_(std::move(product)),
        planes_(is_planar ? plan.group_outputs : 1),
        pixel_stride_(is_planar ? 1 : plan.group_outputs * plan.taps()),
        tap_stride_(is_planar ? plan.y.input * plan.x.input : 1) {
    layout_.add(product_->workspace().temporary);
    terms_ = layout_.add(std::uint64_t{sizeof(float)} * input_pixels(plan) * plan.taps() * plan.group_outputs);
  }

  WorkspaceSize workspace() const override { return {layout_.size(), product_->workspace().persistent}; }
  bool packs(size_t input) const override { return input == 1 && product_->packs(input); }
  Status prepare(const Arguments& arguments) const override { return product_->prepare(for_product(arguments)); }

  Status run(const Arguments& arguments) const override {
    TREFOIL_TRY(product_->run(for_product(arguments)));
    const double cycles = 1.0 * plan_.x.input * plan_.taps() * plan_.group_outputs / planes_ / plan_.y.stride;
    device_.for_ranges(plan_.batch * planes_ * plan_.y.output, cycles,
                       [&](size_t first, size_t last, size_t /*worker*/) {
                         for (size_t row = first; row < last; ++row) add_up_row(arguments, row);
                       });
    return {};
  }

 private:
  DirectArguments for_product(const Arguments& outer) const {
    DirectArguments arguments({outer.input(0), outer.input(1)}, outer.temporary + terms_);
    arguments.temporary = outer.temporary;
    arguments.persistent = outer.persistent;
    return arguments;
  }

  void add_up_row(const Arguments& arguments, size_t row) const {
    const WindowAxis x = plan_.x;
    const std::ptrdiff_t channels = plan_.group_outputs / planes_, taps = plan_.taps(), length = x.output * channels;
    const std::ptrdiff_t pixel_stride = pixel_stride_;
    const size_t image = row / plan_.y.output;
    const float* image_terms =
        (arguments.temporary + terms_).as<float>() + image * plan_.y.input * x.input * channels * taps;
    float* output = arguments.output(0).as<float>() + row * length;
    for (std::ptrdiff_t c = 0; c < channels; ++c) {
      const float bias = plan_.bias_type != DataType::Unknown ? arguments.input(2).as<float>()[image % planes_ + c] : 0;
      for (std::ptrdiff_t at = c; at < length; at += channels) output[at] = bias;
    }
    for (std::int32_t tap_y = 0; tap_y < plan_.y.size; ++tap_y) {
      const std::int32_t source = plan_.y.transposed_source(static_cast<std::int32_t>(row % plan_.y.output), tap_y);
      if (!plan_.y.contains(source)) continue;
      for (std::int32_t tap_x = 0; tap_x < x.size; ++tap_x) {
        const float* terms = image_terms + source * x.input * pixel_stride + (tap_y * x.size + tap_x) * tap_stride_;
        // The input pixels that reach the output through this tap.
        const std::int32_t shift = tap_x - x.padding;
        const std::int32_t first = divide_up(std::max(-shift, 0), x.stride);
        const std::int32_t end = std::min(divide_up(std::max(x.output - shift, 0), x.stride), x.input);
        for (std::ptrdiff_t c = 0; c < channels; ++c) {
#pragma GCC unroll 4
          for (std::ptrdiff_t i = first; i < end; ++i) {
            output[(i * x.stride + shift) * channels + c] += terms[i * pixel_stride + c * taps];
          }
        }
      }
    }
    const OutputStage stage = plan_.stage;
    for (std::ptrdiff_t at = 0; at < length; ++at) output[at] = stage.finish(output[at]);
  }

  const CpuDevice& device_;
  ConvolutionPlan plan_;
  KernelPointer product_;
  std::int32_t planes_;  ///< of an output image
  // Among the terms.
  std::ptrdiff_t pixel_stride_;
  std::ptrdiff_t tap_stride_;
  WorkspaceLayout layout_;
  size_t terms_;
};

/// Chosen for a typical image, so that the packed weights serve every shape.
Gemm gemm_for(const CpuDevice& device, const ConvolutionPlan& layer) {
  const ConvolutionPlan typical = product_of(layer, /*pixels=*/960);
  const auto cost = [&](const simd::GemmKernel* kernel) {
    const Gemm gemm{device, *kernel};
    return gemm.accepts(typical) ? gemm.cost(typical) : HUGE_VAL;
  };
  const std::vector<const simd::GemmKernel*> kernels = device.processor().gemm();
  return {device,
          **std::min_element(kernels.begin(), kernels.end(), [&](auto a, auto b) { return cost(a) < cost(b); })};
}

}  // namespace

bool can_scatter(const ConvolutionPlan& plan) {
  constexpr std::int32_t kMostChannels = 8;
  // The terms are all held at once.
  constexpr double kMostTerms = 1 << 22;
  return plan.transposed && plan.input.type == DataType::F32 && plan.weight_type == DataType::F32 && plan.groups == 1 &&
         !plan.is_fused() && plan.group_outputs <= kMostChannels &&
         plan.weight_strides.output == std::int64_t{plan.taps()} * plan.weight_strides.tap &&
         1.0 * plan.batch * plan.y.input * plan.x.input * plan.taps() * plan.group_outputs <= kMostTerms;
}

double col2im_cycles(const ConvolutionPlan& plan) {
  return (1.2 * input_pixels(plan) * plan.taps() + 1.0 * plan.batch * plan.y.output * plan.x.output) *
         plan.group_outputs;
}

ConvolutionPlan planar_product_of(const ConvolutionPlan& layer) {
  ConvolutionPlan plan = product_of(layer, layer.y.input * layer.x.input);
  plan.batch = layer.batch;
  return plan;
}

Result<KernelPointer> with_col2im(const CpuDevice& device, const ConvolutionPlan& layer, KernelPointer product,
                                  bool is_planar) {
  return new_kernel<ScatteredConvolution>(device, layer, std::move(product), is_planar);
}

void add_scattered_candidate(KernelTable<ConvolutionPlan>& table, const CpuDevice& device) {
  if (device.processor().gemm().empty()) return;
  table.push_back({"f32_gemm_col2im", can_scatter,
                   [&device](const ConvolutionPlan& plan) {
                     return gemm_for(device, plan).cost(product_of(plan, input_pixels(plan))) + col2im_cycles(plan);
                   },
                   [&device](const ConvolutionPlan& plan, const std::string& name) -> Result<KernelPointer> {
                     TREFOIL_LET(product, gemm_for(device, plan).make(product_of(plan, input_pixels(plan)), name));
                     return with_col2im(device, plan, std::move(product), /*is_planar=*/false);
                   },
                   "col2im"});
}

}  // namespace trefoil::cpu
