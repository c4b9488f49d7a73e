// F32 3x3 convolution by Winograd's F(4x4, 3x3): 36 products for a tile of 16 pixels, instead of 144.
// A block of tiles is transformed, multiplied and transformed back by one worker, so that it never leaves the cache.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "cpu/convolution.h"
#include "cpu/weighted_kernel.h"

namespace trefoil::cpu {
namespace {

constexpr std::int32_t kTile = 4;
constexpr std::int32_t kPatch = 6;
constexpr size_t kPoints = 36;

size_t tiles_of(const ConvolutionPlan& plan) {
  return static_cast<size_t>(plan.batch) * divide_up(plan.y.output, kTile) * divide_up(plan.x.output, kTile);
}

// As many as keep a block in L2, but enough to be worth fetching the weights for.
size_t block_tiles_of(const CpuDevice& device, const simd::GemmKernel& kernel, const ConvolutionPlan& plan) {
  constexpr size_t kBlockBytes = 256 << 10;
  constexpr size_t kLeastTiles = 24;
  const size_t fitting = kBlockBytes / (kPoints * sizeof(float) * (plan.group_inputs + plan.group_outputs));
  const size_t blocks = round_up(divide_up(tiles_of(plan), std::max(fitting, kLeastTiles)), device.workers());
  return round_up(divide_up(tiles_of(plan), blocks), kernel.rows);
}

// The filter, as a polynomial, at each point, over the product of that point's distances to the others.
void evaluate_filter(const float (&taps)[3], float (&values)[kPatch]) {
  constexpr double kA = simd::kWinogradInnerPoint;
  constexpr double kB = simd::kWinogradOuterPoint;
  const auto at = [&](double point, double other) {
    const double square = point * point;
    return static_cast<float>((taps[0] + point * taps[1] + square * taps[2]) *
                              (0.5 / square / (square - other * other)));
  };
  const float results[] = {taps[0], at(kA, kB), at(-kA, kB), at(kB, kA), at(-kB, kA), taps[2]};
  std::copy_n(results, kPatch, values);
}

// The inverse of evaluate_filter, for one tap.
template <class ValueAt>
float recover_tap(size_t tap, ValueAt value_at) {
  constexpr auto kFactor = static_cast<float>(-0.75 / simd::kWinogradInnerPoint);
  return tap == 1 ? (value_at(1) - value_at(2)) * kFactor : value_at(tap == 0 ? 0 : kPatch - 1);
}

class WinogradConvolution final : public WeightedKernel {
 public:
  WinogradConvolution(const std::string& name, const CpuDevice& device, const simd::GemmKernel& kernel,
                      const simd::WinogradKernels& transforms, const ConvolutionPlan& plan)
      : WeightedKernel(name, device, plan),
        kernel_(kernel),
        transforms_(transforms),
        inputs_(plan.group_inputs),
        outputs_(plan.group_outputs),
        panels_(divide_up(outputs_, kernel.columns)),
        panel_bytes_(round_up(header_bytes(kernel.columns, {}) + inputs_ * kernel.columns * sizeof(float), kAlignment)),
        header_(round_up(header_bytes(outputs_, {}), kAlignment)),
        block_tiles_(block_tiles_of(device, kernel, plan)),
        product_bytes_(panels_ * kernel.columns * sizeof(float)),
        // One line more, so that the 36 points of a tile do not all fall into one set of the cache.
        patch_stride_(round_up(block_tiles_ * inputs_ * sizeof(float), 2 * kAlignment) + kAlignment),
        product_stride_(round_up(block_tiles_ * product_bytes_, 2 * kAlignment) + kAlignment),
        zeros_(std::max(inputs_, outputs_) * sizeof(float)),
        patches_(layout_, device, std::uint64_t{kPoints} * patch_stride_),
        products_(layout_, device, std::uint64_t{kPoints} * product_stride_),
        pointers_(layout_, device, 2 * block_tiles_ * sizeof(void*)),
        discarded_(layout_, device, outputs_ * sizeof(float)) {
    packed_bytes_ = header_ + kPoints * panels_ * panel_bytes_ + simd::kPanelSlack;
    output_stride_ = outputs_ * sizeof(float);
  }

 private:
  void pack_filter(const float* filter, std::byte* to) const {
    float rows[3][kPatch];
    for (size_t y = 0; y < 3; ++y) {
      const float* row = filter + 3 * y * inputs_;
      evaluate_filter({row[0], row[inputs_], row[2 * inputs_]}, rows[y]);
    }
    for (size_t x = 0; x < kPatch; ++x) {
      float column[kPatch];
      evaluate_filter({rows[0][x], rows[1][x], rows[2][x]}, column);
      for (size_t y = 0; y < kPatch; ++y) {
        std::memcpy(to + (y * kPatch + x) * panels_ * panel_bytes_, &column[y], sizeof(float));
      }
    }
  }

  void pack(const Weights& weights, std::byte* packed) const override {
    std::memset(packed, 0, packed_bytes_);
    pack_header(weights, 0, outputs_, outputs_, {}, nullptr, 0, packed);
    const size_t width = kernel_.columns;
    const auto* filters = reinterpret_cast<const float*>(weights.filter);
    device_.for_ranges(panels_, 100.0 * static_cast<double>(inputs_ * width),
                       [&](size_t first, size_t last, size_t /*worker*/) {
                         for (size_t panel = first; panel < last; ++panel) {
                           std::byte* body = packed + header_ + panel * panel_bytes_ + header_bytes(width, {});
                           for (size_t input = 0; input < inputs_; ++input) {
                             for (size_t c = 0; c < std::min(width, outputs_ - panel * width); ++c) {
                               pack_filter(filters + (panel * width + c) * 9 * inputs_ + input,
                                           body + (input * width + c) * sizeof(float));
                             }
                           }
                         }
                       });
  }

  struct Corner {
    size_t image;
    std::int32_t y;
    std::int32_t x;
  };

  Corner corner_of(size_t tile) const {
    const size_t across = divide_up(plan_.x.output, kTile);
    const size_t down = divide_up(plan_.y.output, kTile);
    return {tile / across / down, static_cast<std::int32_t>(tile / across % down) * kTile,
            static_cast<std::int32_t>(tile % across) * kTile};
  }

  /// The square of pixels from a corner on, with `outside` for those beyond the image.
  template <std::int32_t kSide, class Pointer>
  static void point_at_square(Pointer images, Size2D size, size_t pixel_bytes, Corner corner, Pointer outside,
                              Pointer* table) {
    const bool is_inside =
        corner.y >= 0 && corner.x >= 0 && corner.y + kSide <= size.height && corner.x + kSide <= size.width;
    for (std::int32_t y = corner.y; y < corner.y + kSide; ++y, table += kSide) {
      const size_t start = (corner.image * size.height + y) * size.width + corner.x;
      if (is_inside) {
        for (std::int32_t i = 0; i < kSide; ++i) table[i] = images + (start + i) * pixel_bytes;
        continue;
      }
      for (std::int32_t i = 0; i < kSide; ++i) {
        const bool exists = y >= 0 && y < size.height && corner.x + i >= 0 && corner.x + i < size.width;
        table[i] = exists ? images + (start + i) * pixel_bytes : outside;
      }
    }
  }

  void point_at_patch(const Arguments& arguments, Corner corner, const std::byte** pixels) const {
    point_at_square<kPatch, const std::byte*>(
        arguments.input(0).as(), {plan_.y.input, plan_.x.input}, inputs_ * sizeof(float),
        {corner.image, corner.y - plan_.y.padding, corner.x - plan_.x.padding}, zeros_.data(), pixels);
  }

  void transform_inputs(const Arguments& arguments, size_t first, size_t count, size_t worker) const {
    for (size_t i = 0; i < count; ++i) {
      const std::byte* pixels[kPoints];
      point_at_patch(arguments, corner_of(first + i), pixels);
      transforms_.input(pixels, inputs_, patches_.of(arguments, worker) + i * inputs_ * sizeof(float), patch_stride_);
    }
  }

  void multiply(const Arguments& arguments, const std::byte* packed, size_t count, size_t worker) const {
    const auto** rows = pointers_.of<const std::byte*>(arguments, worker);
    auto** results = pointers_.of<std::byte*>(arguments, worker) + block_tiles_;
    for (size_t i = 0; i < block_tiles_; ++i) {
      rows[i] = patches_.of(arguments, worker) + std::min(i, count - 1) * inputs_ * sizeof(float);
      results[i] = products_.of(arguments, worker) + std::min(i, count - 1) * product_bytes_;
    }
    const simd::Epilogue plain{{}, false, false, false};
    for (size_t point = 0; point < kPoints; ++point) {
      kernel_.run({rows, results, count, 1, inputs_ / kernel_.step, packed + header_ + point * panels_ * panel_bytes_,
                   panel_bytes_, panels_ * kernel_.columns, nullptr, nullptr, 0, plain});
      for (size_t i = 0; i < block_tiles_; ++i) {
        rows[i] += patch_stride_;
        results[i] += product_stride_;
      }
    }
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
      const std::byte* row = packed + header_ + panel * panel_bytes_ + header_bytes(width, {});
      for (size_t c = 0; c < width; ++c) {
        weights[panel * width + c] = recover_tap(tap / 3, [&](size_t y) {
          return recover_tap(tap % 3, [&](size_t x) {
            return reinterpret_cast<const float*>(row + (y * kPatch + x) * panels_ * panel_bytes_)[input * width + c];
          });
        });
      }
    }
  }

  /// Computes a spoilt tile as plain sums of products, in the memory of its points.
  void compute_directly(const std::byte* const* pixels, const std::byte* packed, std::byte* points,
                        const simd::WinogradOutputTask& task) const {
    constexpr size_t kPixels = size_t{kTile} * kTile;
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

  void transform_outputs(const Arguments& arguments, const std::byte* packed, size_t first, size_t count,
                         size_t worker) const {
    const Size2D size{plan_.y.output, plan_.x.output};
    const size_t pixel_bytes = outputs_ * sizeof(float);
    const bool has_addend = plan_.addend_channels > 0;
    for (size_t i = 0; i < count; ++i) {
      const Corner corner = corner_of(first + i);
      std::byte* outputs[kTile * kTile];
      const std::byte* addends[kTile * kTile];
      point_at_square<kTile>(arguments.output(0).as(), size, output_stride_, corner, discarded_.of(arguments, worker),
                             outputs);
      if (has_addend) {
        point_at_square<kTile, const std::byte*>(arguments.input(plan_.addend_input).as(), size, pixel_bytes, corner,
                                                 zeros_.data(), addends);
      }
      std::byte* points = products_.of(arguments, worker) + i * product_bytes_;
      const simd::WinogradOutputTask task{
          points, product_stride_,      outputs,  has_addend ? addends : nullptr, outputs_,
          packed, packed + pixel_bytes, epilogue_};
      if (is_spoilt(points)) {
        const std::byte* pixels[kPoints];
        point_at_patch(arguments, corner, pixels);
        compute_directly(pixels, packed, points, task);
      } else {
        transforms_.output(task);
      }
    }
  }

  void compute(const Arguments& arguments, const std::byte* packed) const override {
    const size_t tiles = tiles_of(plan_);
    const double cycles = static_cast<double>(kPoints * block_tiles_ * inputs_ * outputs_) / kernel_.macs_per_cycle;
    device_.for_ranges(divide_up(tiles, block_tiles_), cycles, [&](size_t first, size_t last, size_t worker) {
      for (size_t tile = first * block_tiles_; tile < last * block_tiles_; tile += block_tiles_) {
        const size_t count = std::min(block_tiles_, tiles - tile);
        transform_inputs(arguments, tile, count, worker);
        multiply(arguments, packed, count, worker);
        transform_outputs(arguments, packed, tile, count, worker);
      }
    });
  }

  const simd::GemmKernel& kernel_;
  const simd::WinogradKernels& transforms_;
  size_t inputs_;
  size_t outputs_;
  size_t panels_;  ///< per point
  size_t panel_bytes_;
  size_t header_;
  size_t block_tiles_;
  size_t product_bytes_;  ///< of one tile at one point
  size_t patch_stride_;   ///< between points
  size_t product_stride_;
  std::vector<std::byte> zeros_;

  Scratch patches_;
  Scratch products_;
  Scratch pointers_;
  Scratch discarded_;
};

bool accepts(const simd::GemmKernel& kernel, const simd::WinogradKernels& transforms, const ConvolutionPlan& plan) {
  const auto is_plain = [](const WindowAxis& axis) { return axis.size == 3 && axis.stride == 1 && axis.dilation == 1; };
  const double packed_bytes = static_cast<double>(round_up<size_t>(plan.group_outputs, kernel.columns)) * kPoints *
                              (plan.group_inputs * 4.0 + kAlignment);
  return packed_bytes < kTooLarge && plan.method != op::Convolution::Method::Direct &&
         plan.input.type == DataType::F32 && !plan.transposed && plan.groups == 1 && is_plain(plan.y) &&
         is_plain(plan.x) && static_cast<size_t>(std::min(plan.group_inputs, plan.group_outputs)) >= transforms.lanes &&
         plan.group_inputs % kernel.step == 0 &&
         (plan.addend_channels == 0 || plan.addend_channels == plan.group_outputs);
}

// The weights are four times the size, and each block reads them all: few tiles of many channels gain nothing.
double cost_of(const CpuDevice& device, const simd::GemmKernel& kernel, const simd::WinogradKernels& transforms,
               const ConvolutionPlan& plan) {
  constexpr double kCyclesPerTransform = 130;
  constexpr double kCyclesPerWeightFetched = 0.4;
  constexpr double kCyclesPerWeightPacked = 4;
  const size_t blocks = divide_up(tiles_of(plan), block_tiles_of(device, kernel, plan));
  const double weights = 1.0 * kPoints * plan.group_inputs * plan.group_outputs;
  const double vectors = (1.0 * plan.group_inputs + plan.group_outputs) / static_cast<double>(transforms.lanes);
  return kPoints * gemm_cycles(device, kernel, tiles_of(plan), round_up<size_t>(plan.group_outputs, kernel.columns),
                               plan.group_inputs) +
         static_cast<double>(tiles_of(plan)) * vectors * kCyclesPerTransform +
         weights * (static_cast<double>(blocks) * kCyclesPerWeightFetched +
                    (plan.constant_weights ? 0 : kCyclesPerWeightPacked));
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
