// F32 3x3 convolution by Winograd's algorithm. kernels/winograd.h has the arithmetic.
#include <algorithm>
#include <cmath>

#include "cpu/convolution.h"
#include "cpu/winograd_tiles.h"

namespace trefoil::cpu {
namespace {

class WinogradConvolution final : public WinogradTiles {
 public:
  WinogradConvolution(const std::string& name, const CpuDevice& device, const simd::GemmKernel& kernel,
                      const simd::WinogradKernels& transforms, const ConvolutionPlan& plan)
      : WinogradTiles(name, device, kernel, transforms.input, 2 * sizeof(float) * plan.group_outputs, plan),
        transforms_(transforms) {}

 private:
  using Floats [[gnu::vector_size(16)]] = float;

  // The filter, as a polynomial, at each point, over the product of that point's distances to the others.
  static void evaluate_filter(const Floats (&taps)[3], Floats (&values)[kPatch]) {
    constexpr auto kA = static_cast<float>(simd::kWinogradInnerPoint);
    constexpr auto kB = static_cast<float>(simd::kWinogradOuterPoint);
    // Written with a^2 = 1/2 and b^2 = 2.
    const Floats even_a = taps[0] + taps[2] / 2;
    const Floats even_b = taps[0] + taps[2] * 2;
    values[0] = taps[0];
    values[1] = (even_a + kA * taps[1]) / -1.5F;
    values[2] = (even_a - kA * taps[1]) / -1.5F;
    values[3] = (even_b + kB * taps[1]) / 6;
    values[4] = (even_b - kB * taps[1]) / 6;
    values[5] = taps[2];
  }

  // The inverse of evaluate_filter, for one tap.
  template <class ValueAt>
  static float recover_tap(size_t tap, ValueAt value_at) {
    constexpr auto kFactor = static_cast<float>(-0.75 / simd::kWinogradInnerPoint);
    return tap == 1 ? (value_at(1) - value_at(2)) * kFactor : value_at(tap == 0 ? 0 : kPatch - 1);
  }

  void pack(const Weights& weights, std::byte* packed) const override {
    pack_header(weights, 0, outputs_, outputs_, {}, nullptr, 0, packed);
    const auto* filters = reinterpret_cast<const float*>(weights.filter);
    pack_points<Floats>([=](size_t index) { return filters[index]; }, packed, evaluate_filter);
  }

  /// The transforms mix a patch's pixels, so a NaN, an infinity or a huge stand-in for one would spoil outputs whose
  /// windows do not hold it. The four corner points depend on every pixel between them, in any one output channel.
  bool is_spoilt(const std::byte* points) const {
    float size = 0;
    for (const size_t point : {0, 5, 30, 35}) {
      size += std::fabs(*reinterpret_cast<const float*>(points + point * product_stride_));
    }
    return !(size < 0x1p60F);
  }

  /// One tap's weights from one input channel to every output channel.
  void recover_weights(const std::byte* packed, size_t tap, size_t input, float* weights) const {
    const size_t width = kernel_.columns;
    for (size_t panel = 0; panel < panels_; ++panel) {
      for (size_t c = 0; c < width; ++c) {
        weights[panel * width + c] = recover_tap(tap / 3, [&](size_t y) {
          return recover_tap(tap % 3, [&](size_t x) {
            return reinterpret_cast<const float*>(packed + panel_offset(y * kPatch + x, panel))[input * width + c];
          });
        });
      }
    }
  }

  /// Computes a spoilt tile as plain sums of products, in the memory of its points.
  void compute_directly(const std::byte* const* pixels, const std::byte* packed, std::byte* points,
                        const simd::WinogradOutputTask& task) const {
    const auto floats = [](const std::byte* bytes) { return reinterpret_cast<const float*>(bytes); };
    const auto scratch = [&](size_t point) { return reinterpret_cast<float*>(points + point * product_stride_); };
    float* weights = scratch(kPixels);
    for (size_t pixel = 0; pixel < kPixels; ++pixel) std::copy_n(floats(task.bias), outputs_, scratch(pixel));
    for (size_t step = 0; step < 9 * inputs_; ++step) {
      const size_t tap = step / inputs_;
      recover_weights(packed, tap, step % inputs_, weights);
      for (size_t pixel = 0; pixel < kPixels; ++pixel) {
        const size_t source = (pixel / kTile + tap / 3) * kPatch + pixel % kTile + tap % 3;
        const float value = floats(pixels[source])[step % inputs_];
        float* sums = scratch(pixel);
        for (size_t c = 0; c < outputs_; ++c) sums[c] += value * weights[c];
      }
    }
    for (size_t i = 0; i < kPixels * outputs_; ++i) {
      const size_t pixel = i / outputs_;
      const size_t c = i % outputs_;
      float value = scratch(pixel)[c];
      if (task.addends != nullptr) value += floats(task.addends[pixel])[c];
      if (epilogue_.has_slopes && value < 0) value *= floats(task.slopes)[c];
      reinterpret_cast<float*>(task.outputs[pixel])[c] =
          std::clamp(value, epilogue_.stage.lower, epilogue_.stage.upper);
    }
  }

  void transform_output(const Arguments& arguments, const std::byte* packed, Tile tile, std::byte* points,
                        std::byte* const* outputs) const override {
    const bool has_addend = plan_.addend_channels > 0;
    const std::byte* addends[kPixels];
    if (has_addend) point_at_addends(arguments, tile, addends);
    const std::byte* slopes = packed + outputs_ * sizeof(float);
    const simd::WinogradOutputTask task{points,   product_stride_, outputs, has_addend ? addends : nullptr,
                                        outputs_, packed,          slopes,  epilogue_};
    if (!is_spoilt(points)) return transforms_.output(task);
    const std::byte* pixels[kPoints];
    point_at_patch(arguments, tile, pixels);
    compute_directly(pixels, packed, points, task);
  }

  const simd::WinogradKernels& transforms_;
};

bool accepts(const simd::GemmKernel& kernel, const simd::WinogradKernels& transforms, const ConvolutionPlan& plan) {
  return plan.input.type == DataType::F32 && WinogradTiles::suits(kernel, plan) &&
         static_cast<size_t>(std::min(plan.group_inputs, plan.group_outputs)) >= transforms.lanes &&
         (plan.addend_channels == 0 || plan.addend_channels == plan.group_outputs);
}

double cost_of(const CpuDevice& device, const simd::GemmKernel& kernel, const simd::WinogradKernels& transforms,
               const ConvolutionPlan& plan) {
  const double per_channel = 130 / static_cast<double>(transforms.lanes);
  return WinogradTiles::cycles(device, kernel, plan, per_channel, per_channel);
}

}  // namespace

void add_winograd_candidates(KernelTable<ConvolutionPlan>& table, const CpuDevice& device) {
  const std::vector<const simd::WinogradKernels*> transforms = device.processor().winograd();
  if (transforms.empty()) return;
  // The widest that the layer has enough channels for. Either gives the same results.
  const auto transforms_for =
      [ widest = transforms.front(), narrowest = transforms.back() ](const ConvolutionPlan& plan) -> const auto& {
    return *(static_cast<size_t>(std::min(plan.group_inputs, plan.group_outputs)) >= widest->lanes ? widest
                                                                                                   : narrowest);
  };
  for (const simd::GemmKernel* kernel : device.processor().gemm()) {
    if (kernel->type != DataType::F32 || kernel->rows == 1 || kernel->group > 1) continue;
    table.push_back({join({kernel->name, "_winograd"}),
                     [=](const ConvolutionPlan& plan) { return accepts(*kernel, transforms_for(plan), plan); },
                     [=, &device](const ConvolutionPlan& plan) {
                       return winograd_bias(plan) * cost_of(device, *kernel, transforms_for(plan), plan);
                     },
                     [=, &device](const ConvolutionPlan& plan, const std::string& name) {
                       return new_kernel<WinogradConvolution>(name, device, *kernel, transforms_for(plan), plan);
                     },
                     join({"winograd ", kernel->columns, "c"})});
  }
}

}  // namespace trefoil::cpu
