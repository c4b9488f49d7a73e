// F32 3x3 convolution by Winograd's algorithm. kernels/winograd.h has the arithmetic.
#include <algorithm>
#include <cmath>

#include "cpu/convolution.h"
#include "cpu/winograd_filter.h"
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
  void pack(const Weights& weights, std::byte* packed) const override {
    pack_header(weights, 0, outputs_, outputs_, {}, nullptr, 0, packed);
    const auto* filters = reinterpret_cast<const float*>(weights.filter);
    pack_points<FourFloats>([=](size_t index) { return filters[index]; }, packed, evaluate_filter);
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
    for (size_t pixel = 0; pixel < kPixels; ++pixel) {
      for (size_t c = 0; c < outputs_; ++c) finish_directly(task, pixel, c, scratch(pixel)[c]);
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

bool can_transform(const simd::WinogradKernels& transforms, const ConvolutionPlan& plan) {
  return plan.input.type == DataType::F32 &&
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
                     [=](const ConvolutionPlan& plan) {
                       return can_transform(transforms_for(plan), plan) && WinogradTiles::suits(*kernel, plan);
                     },
                     [=, &device](const ConvolutionPlan& plan) {
                       return winograd_bias(plan) * cost_of(device, *kernel, transforms_for(plan), plan);
                     },
                     [=, &device](const ConvolutionPlan& plan, const std::string& name) {
                       return new_kernel<WinogradConvolution>(name, device, *kernel, transforms_for(plan), plan);
                     },
                     join({"winograd ", kernel->columns, "c"})});
    table.push_back({join({kernel->name, "_row_winograd"}),
                     [=](const ConvolutionPlan& plan) {
                       return can_transform(transforms_for(plan), plan) && suits_row_winograd(*kernel, plan);
                     },
                     [=, &device](const ConvolutionPlan& plan) {
                       // The estimate for both axes is on the high side.
                       const double bias = WinogradTiles::suits(*kernel, plan) ? 1.4 : 1;
                       return bias * row_winograd_cycles(device, *kernel, transforms_for(plan), plan);
                     },
                     [=, &device](const ConvolutionPlan& plan, const std::string& name) {
                       return make_row_winograd(name, device, *kernel, transforms_for(plan), plan);
                     },
                     join({"row winograd ", kernel->columns, "c"})});
  }
}

}  // namespace trefoil::cpu
