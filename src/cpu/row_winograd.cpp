// F32 convolution by Winograd's F(4, 3) along one axis, for the windows that F(4x4, 3x3) does not take: those of
// signals, and long, large or dilated ones.
//
// Along that axis the window is cut into *triples* of taps, and the last is filled up with zeros. A *tile* is four
// outputs, one dilation apart. Under each triple it has six pixels, which are transformed to six *points*. At each
// point one matrix product then sums over all the triples and their channels. That takes 6 multiplies for every 12.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "cpu/convolution.h"
#include "cpu/gemm_blocks.h"
#include "cpu/weighted_kernel.h"
#include "cpu/winograd_filter.h"

namespace trefoil::cpu {
namespace {

constexpr std::int32_t kRowTile = 4;
constexpr size_t kRowPoints = 6;

/// Rows are transformed, unless the window is too narrow for a triple of taps.
bool transforms_columns(const ConvolutionPlan& plan) { return plan.x.size < 3; }

/// A layer's geometry, by the axis that is transformed.
struct RowTiling {
  explicit RowTiling(const ConvolutionPlan& plan)
      : is_vertical(transforms_columns(plan)),
        along(is_vertical ? plan.y : plan.x),
        across(is_vertical ? plan.x : plan.y),
        triples_in_line(divide_up(along.size, 3)),
        triples(triples_in_line * across.size),
        tiles_in_line(along.output / (kRowTile * along.dilation) * along.dilation +
                      std::min(along.output % (kRowTile * along.dilation), along.dilation)),
        tiles(tiles_in_line * across.output * plan.batch),
        depth(triples * plan.group_inputs) {}

  /// The last point has only each triple's third tap, so it skips the last triples if those are short.
  size_t depth_at(size_t point) const {
    return point + 1 == kRowPoints && along.size % 3 != 0 ? depth - depth / triples_in_line : depth;
  }

  /// As many as keep a block in L2, but enough to be worth fetching the weights for.
  size_t tiles_in_block(const CpuDevice& device, const simd::GemmKernel& kernel, size_t outputs) const {
    constexpr size_t kBlockBytes = 256 << 10, kLeastTiles = 24, kMostTiles = 96;
    const size_t fitting = kBlockBytes / (kRowPoints * sizeof(float) * (depth + outputs));
    const size_t blocks = round_up(divide_up(tiles, std::clamp(fitting, kLeastTiles, kMostTiles)), device.workers());
    return round_up(divide_up(tiles, blocks), kernel.rows);
  }

  bool is_vertical;
  WindowAxis along;
  WindowAxis across;
  size_t triples_in_line;
  size_t triples;  ///< counted across first, so that the short ones come last
  size_t tiles_in_line;
  size_t tiles;
  size_t depth;
};

class RowWinograd final : public WeightedKernel {
 public:
  RowWinograd(const std::string& name, const CpuDevice& device, const simd::GemmKernel& kernel,
              const simd::WinogradKernels& transforms, const ConvolutionPlan& plan)
      : WeightedKernel(name, device, plan),
        kernel_(kernel),
        transforms_(transforms),
        tiling_(plan),
        inputs_(plan.group_inputs),
        outputs_(plan.group_outputs),
        panels_(divide_up(outputs_, kernel.columns)),
        header_(round_up(header_bytes(outputs_, {}), kAlignment)),
        panel_bytes_(round_up((2 + tiling_.depth) * kernel.columns * sizeof(float), kAlignment)),
        block_tiles_(tiling_.tiles_in_block(device, kernel, outputs_)),
        patch_bytes_(in_odd_lines(tiling_.depth * sizeof(float))),
        product_bytes_(panels_ * kernel.columns * sizeof(float)),
        zeros_(std::max(inputs_, outputs_) * sizeof(float)) {
    patches_ = {layout_, device, std::uint64_t{kRowPoints} * block_tiles_ * patch_bytes_};
    products_ = {layout_, device, std::uint64_t{kRowPoints} * block_tiles_ * product_bytes_};
    pointers_ = {layout_, device, 2 * block_tiles_ * sizeof(void*)};
    discarded_ = {layout_, device, outputs_ * sizeof(float)};
    packed_bytes_ = header_ + kRowPoints * panels_ * panel_bytes_ + simd::kPanelSlack;
    output_stride_ = outputs_ * sizeof(float);
  }

 private:
  /// Where its first output is.
  struct Tile {
    size_t image;
    std::int32_t along;
    std::int32_t across;
  };

  size_t panel_offset(size_t point, size_t panel) const { return header_ + (point * panels_ + panel) * panel_bytes_; }
  /// After a panel's header, which stays zero.
  size_t weight_offset(size_t point, size_t depth, size_t output) const {
    return panel_offset(point, output / kernel_.columns) +
           ((2 + depth) * kernel_.columns + output % kernel_.columns) * sizeof(float);
  }

  void pack(const Weights& weights, std::byte* packed) const override {
    pack_header(weights, 0, outputs_, outputs_, {}, nullptr, 0, packed);
    const auto& strides = plan_.weight_strides;
    const auto pack_four_filters = [&](size_t first) {
      for (size_t triple = 0; triple < tiling_.triples; ++triple) {
        const size_t line = triple % tiling_.across.size, start = triple / tiling_.across.size * 3;
        const size_t taps = std::min<size_t>(tiling_.along.size - start, 3),
                     lanes = std::min<size_t>(outputs_ - first, 4);
        const size_t step = (tiling_.is_vertical ? plan_.x.size : 1) * strides.tap;
        const float* from = reinterpret_cast<const float*>(weights.filter) + first * strides.output + start * step +
                            line * (tiling_.is_vertical ? 1 : plan_.x.size) * strides.tap;
        std::byte* to = packed + weight_offset(0, triple * inputs_, first);
        for (size_t input = 0; input < inputs_; ++input, from += strides.input, to += kernel_.columns * sizeof(float)) {
          FourFloats filters[3] = {}, values[kRowPoints];
          for (size_t tap = 0; tap < taps; ++tap) {
            const auto at = [&](size_t lane) { return from[std::min(lane, lanes - 1) * strides.output + tap * step]; };
            filters[tap] = FourFloats{at(0), at(1), at(2), at(3)};
          }
          evaluate_filter(filters, values);
          for (size_t point = 0; point < kRowPoints; ++point) {
            std::memcpy(to + point * panels_ * panel_bytes_, &values[point], sizeof(FourFloats));
          }
        }
      }
    };
    device_.for_ranges(panels_, static_cast<double>(panel_bytes_), [&](size_t first, size_t last, size_t /*worker*/) {
      for (size_t point = 0; point < kRowPoints; ++point) {
        std::memset(packed + panel_offset(point, first), 0, (last - first) * panel_bytes_);
      }
      for (size_t output = first * kernel_.columns; output < std::min(last * kernel_.columns, outputs_); output += 4) {
        pack_four_filters(output);
      }
    });
  }

  Tile tile_at(size_t index) const {
    const auto in_line = static_cast<std::int32_t>(index % tiling_.tiles_in_line);
    const size_t line = index / tiling_.tiles_in_line;
    const std::int32_t dilation = tiling_.along.dilation;
    return {line / tiling_.across.output, in_line / dilation * dilation * kRowTile + in_line % dilation,
            static_cast<std::int32_t>(line % tiling_.across.output)};
  }

  /// Points at `count` pixels from `first` on, one dilation apart, with `outside` for those beyond the image. `extent`
  /// says whether that is the input or the output.
  template <class Pointer>
  void point_at(Pointer images, std::int32_t WindowAxis::*extent, size_t pixel_bytes, Tile first, Pointer outside,
                size_t count, Pointer* table) const {
    const std::int32_t length = tiling_.along.*extent, lines = tiling_.across.*extent;
    const size_t step = tiling_.is_vertical ? lines : 1;
    const size_t origin =
        first.image * lines * length + first.across * static_cast<size_t>(tiling_.is_vertical ? 1 : length);
    const bool has_line = first.across >= 0 && first.across < lines;
    for (std::int32_t at = first.along; count > 0; --count, at += tiling_.along.dilation) {
      *table++ = has_line && at >= 0 && at < length ? images + (origin + at * step) * pixel_bytes : outside;
    }
  }

  /// Calls visit(pixels, count, depth) for each triple, with its pixels and the depth at which it begins.
  template <class Visit>
  void for_each_triple(const Arguments& arguments, Tile tile, const Visit& visit) const {
    const std::byte* pixels[kRowPoints];
    for (std::int32_t start = 0, depth = 0; start < tiling_.along.size; start += 3) {
      for (std::int32_t line = 0; line < tiling_.across.size; ++line, depth += plan_.group_inputs) {
        const Tile first{tile.image, tiling_.along.source(tile.along, start), tiling_.across.source(tile.across, line)};
        // A short triple needs fewer pixels. The others might be NaN, which its zeros would not cancel.
        const size_t count = kRowTile - 1 + std::min(tiling_.along.size - start, 3);
        pixels[4] = pixels[5] = zeros_.data();
        point_at<const std::byte*>(arguments.input(0).as(), &WindowAxis::input, inputs_ * sizeof(float), first,
                                   zeros_.data(), count, pixels);
        visit(pixels, count, depth);
      }
    }
  }

  /// The transforms mix a tile's pixels, so a NaN, an infinity or a huge stand-in for one would spoil outputs whose
  /// windows do not hold it. These three points depend on every pixel between them.
  bool is_spoilt(const simd::WinogradOutputTask& task) const {
    float size = 0;
    for (const size_t point : {0, 1, 5})
      size += std::fabs(*reinterpret_cast<const float*>(task.points + point * task.stride));
    return !(size < 0x1p60F);
  }

  /// Computes a spoilt tile as plain sums of products.
  [[gnu::cold]] void compute_directly(const Arguments& arguments, const std::byte* packed, Tile tile,
                                      const simd::WinogradOutputTask& task) const {
    const auto floats = [](const std::byte* bytes) { return reinterpret_cast<const float*>(bytes); };
    for (size_t c = 0; c < outputs_; ++c) {
      float sums[kRowTile] = {};
      for_each_triple(arguments, tile, [&](const std::byte* const* pixels, size_t count, size_t depth) {
        for (size_t i = 0; i < inputs_; ++i) {
          const std::byte* at = packed + weight_offset(0, depth + i, c);
          for (size_t tap = 0; tap + kRowTile <= count; ++tap) {
            const float weight =
                recover_tap(tap, [&](size_t point) { return *floats(at + point * panels_ * panel_bytes_); });
            for (size_t pixel = 0; pixel < kRowTile; ++pixel) sums[pixel] += floats(pixels[pixel + tap])[i] * weight;
          }
        }
      });
      for (size_t pixel = 0; pixel < kRowTile; ++pixel)
        finish_directly(task, pixel, c, sums[pixel] + floats(task.bias)[c]);
    }
  }

  void run_block(const Arguments& arguments, const std::byte* packed, size_t first, size_t count, size_t worker) const {
    std::byte* const patches = patches_.of(arguments, worker);
    std::byte* const products = products_.of(arguments, worker);
    const size_t patch_stride = block_tiles_ * patch_bytes_, product_stride = block_tiles_ * product_bytes_;
    for (size_t i = 0; i < count; ++i) {
      for_each_triple(
          arguments, tile_at(first + i), [&](const std::byte* const* pixels, size_t /*count*/, size_t depth) {
            transforms_.row_input(pixels, inputs_, patches + i * patch_bytes_ + depth * sizeof(float), patch_stride);
          });
    }

    const auto** rows = pointers_.of<const std::byte*>(arguments, worker);
    auto** results = pointers_.of<std::byte*>(arguments, worker) + block_tiles_;
    const std::byte* fetch_until =
        are_weights_far(packed_bytes_, /*is_first_block=*/false) ? packed + packed_bytes_ : nullptr;
    for (size_t point = 0; point < kRowPoints; ++point) {
      for (size_t i = 0; i < block_tiles_; ++i) {
        rows[i] = patches + point * patch_stride + std::min(i, count - 1) * patch_bytes_;
        results[i] = products + point * product_stride + std::min(i, count - 1) * product_bytes_;
      }
      kernel_.run({rows,
                   results,
                   count,
                   1,
                   tiling_.depth_at(point) / kernel_.step,
                   packed + panel_offset(point, 0),
                   panel_bytes_,
                   panels_ * kernel_.columns,
                   nullptr,
                   nullptr,
                   0,
                   {{}, false, false, false},
                   fetch_until});
    }

    std::byte* outputs[kRowTile];
    const std::byte* addends[kRowTile];
    simd::WinogradOutputTask task{products,
                                  product_stride,
                                  outputs,
                                  plan_.addend_channels > 0 ? addends : nullptr,
                                  outputs_,
                                  packed,
                                  packed + outputs_ * sizeof(float),
                                  epilogue_};
    for (size_t i = 0; i < count; ++i, task.points += product_bytes_) {
      const Tile tile = tile_at(first + i);
      point_at(arguments.output(0).as(), &WindowAxis::output, output_stride_, tile, discarded_.of(arguments, worker),
               kRowTile, outputs);
      if (task.addends != nullptr) {
        point_at<const std::byte*>(arguments.input(plan_.addend_input).as(), &WindowAxis::output,
                                   outputs_ * sizeof(float), tile, zeros_.data(), kRowTile, addends);
      }
      is_spoilt(task) ? compute_directly(arguments, packed, tile, task) : transforms_.row_output(task);
    }
  }

  void compute(const Arguments& arguments, const std::byte* packed) const override {
    const size_t tiles = tiling_.tiles;
    const double cycles = static_cast<double>(kRowPoints * block_tiles_ * outputs_) *
                          static_cast<double>(tiling_.depth) / kernel_.macs_per_cycle;
    device_.for_ranges(divide_up(tiles, block_tiles_), cycles, [&](size_t first, size_t last, size_t worker) {
      for (size_t tile = first * block_tiles_; tile < last * block_tiles_; tile += block_tiles_) {
        run_block(arguments, packed, tile, std::min(block_tiles_, tiles - tile), worker);
      }
    });
  }

  const simd::GemmKernel& kernel_;
  const simd::WinogradKernels& transforms_;
  const RowTiling tiling_;
  const size_t inputs_;
  const size_t outputs_;
  const size_t panels_;  ///< per point
  const size_t header_;  ///< the bytes of the biases and slopes, which the output transform applies
  const size_t panel_bytes_;
  const size_t block_tiles_;
  const size_t patch_bytes_;  ///< of one tile at one point
  const size_t product_bytes_;
  std::vector<std::byte> zeros_;

  Scratch patches_;
  Scratch products_;
  Scratch pointers_;
  Scratch discarded_;
};

}  // namespace

bool suits_row_winograd(const simd::GemmKernel& kernel, const ConvolutionPlan& plan) {
  // Six pixels, a dilation apart, must stay within the range of coordinates.
  constexpr std::int32_t kMostDilation = 1 << 20;
  const WindowAxis& along = transforms_columns(plan) ? plan.y : plan.x;
  // Larger layers usually meet few pixels, and doubling their weights would cost more memory and loading than it is
  // worth.
  constexpr double kMostWeights = 3 << 18;
  const double weights =
      static_cast<double>(round_up<size_t>(plan.group_outputs, kernel.columns)) * plan.taps() * plan.group_inputs;
  return weights <= kMostWeights && plan.method == op::Convolution::Method::Cheapest && !plan.transposed &&
         plan.groups == 1 && along.size >= 3 && along.stride == 1 && along.dilation <= kMostDilation &&
         plan.group_inputs % kernel.step == 0;
}

double row_winograd_cycles(const CpuDevice& device, const simd::GemmKernel& kernel,
                           const simd::WinogradKernels& transforms, const ConvolutionPlan& plan) {
  constexpr double kCyclesPerVector = 11, kCyclesPerCall = 30, kCyclesPerWeightPacked = 2;
  // The first block fetches the weights from memory, and the others find them in some cache.
  constexpr double kCyclesPerWeightFetched = 0.3, kCyclesPerWeightCached = 0.12;
  const RowTiling tiling(plan);
  const size_t outputs = plan.group_outputs, columns = round_up(outputs, kernel.columns);
  const auto cycles_at = [&](size_t point) {
    return gemm_cycles(device, kernel, tiling.tiles, columns, tiling.depth_at(point));
  };
  const double transforming =
      kCyclesPerVector * static_cast<double>(tiling.depth + outputs) / static_cast<double>(transforms.lanes) +
      kCyclesPerCall * static_cast<double>(tiling.triples + 3);
  const auto blocks = static_cast<double>(divide_up(tiling.tiles, tiling.tiles_in_block(device, kernel, outputs)));
  return (kRowPoints - 1) * cycles_at(0) + cycles_at(kRowPoints - 1) +
         static_cast<double>(tiling.tiles) * transforming +
         static_cast<double>(kRowPoints * tiling.depth * outputs) *
             (kCyclesPerWeightFetched + (blocks - 1) * kCyclesPerWeightCached +
              (plan.constant_weights ? 0 : kCyclesPerWeightPacked));
}

Result<KernelPointer> make_row_winograd(const std::string& name, const CpuDevice& device,
                                        const simd::GemmKernel& kernel, const simd::WinogradKernels& transforms,
                                        const ConvolutionPlan& plan) {
  return new_kernel<RowWinograd>(name, device, kernel, transforms, plan);
}

}  // namespace trefoil::cpu
