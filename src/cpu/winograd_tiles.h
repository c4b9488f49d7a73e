// What the float and the 8-bit forms of Winograd's F(4x4, 3x3) share. A tile of 16 pixels takes 36 products for each
// pair of channels, one at each *point*, instead of 144.
#pragma once

#include <cstring>
#include <vector>

#include "cpu/weighted_kernel.h"

namespace trefoil::cpu {

/// A block of tiles is transformed, multiplied and transformed back by one worker, so that it never leaves the cache.
class WinogradTiles : public WeightedKernel {
 public:
  static constexpr std::int32_t kTile = 4;
  static constexpr std::int32_t kPatch = 6;
  static constexpr size_t kPixels = 16;
  static constexpr size_t kPoints = 36;

  /// Whether the layer has the right geometry for `kernel` to multiply its points.
  static bool suits(const simd::GemmKernel& kernel, const ConvolutionPlan& plan);
  static double cycles(const CpuDevice& device, const simd::GemmKernel& kernel, const ConvolutionPlan& plan,
                       double cycles_per_input, double cycles_per_output);

 protected:
  struct Tile {
    size_t image;
    std::int32_t y;
    std::int32_t x;
  };

  /// The packed weights begin with `header` bytes for the output transform.
  WinogradTiles(const std::string& name, const CpuDevice& device, const simd::GemmKernel& kernel,
                simd::WinogradInput transform_input, size_t header, const ConvolutionPlan& plan);

  /// `points` are `product_stride_` apart, and may be overwritten.
  virtual void transform_output(const Arguments& arguments, const std::byte* packed, Tile tile, std::byte* points,
                                std::byte* const* outputs) const = 0;

  /// Writes all but the header. `evaluate(taps, values)` takes a vector of filters from three taps to six points.
  template <class Vector, class WeightAt, class Evaluate>
  void pack_points(WeightAt weight_at, std::byte* packed, Evaluate evaluate) const;
  /// Where the weights of a panel begin.
  size_t panel_offset(size_t point, size_t panel) const {
    return header_ + (point * panels_ + panel) * panel_bytes_ + panel_header_;
  }

  void point_at_patch(const Arguments& arguments, Tile tile, const std::byte** pixels) const;
  void point_at_addends(const Arguments& arguments, Tile tile, const std::byte** pixels) const;

  const simd::GemmKernel& kernel_;
  const size_t inputs_;
  const size_t outputs_;
  const size_t panels_;  ///< per point
  size_t product_stride_ = 0;

 private:
  Tile tile_at(size_t index) const;
  void multiply(const Arguments& arguments, const std::byte* packed, size_t count, size_t worker) const;
  void run_block(const Arguments& arguments, const std::byte* packed, size_t first, size_t count, size_t worker) const;
  void compute(const Arguments& arguments, const std::byte* packed) const final;

  simd::WinogradInput transform_input_;
  size_t header_;
  size_t panel_header_;
  size_t panel_bytes_;
  size_t block_tiles_;
  size_t patch_bytes_;  ///< of one tile at one point
  size_t product_bytes_;
  size_t patch_stride_;  ///< between points
  std::vector<std::byte> padding_;

  Scratch patches_;
  Scratch products_;
  Scratch pointers_;
  Scratch discarded_;
};

// The filters of a vector are neighbours in a panel, so each point's values are stored whole.
template <class Vector, class WeightAt, class Evaluate>
void WinogradTiles::pack_points(WeightAt weight_at, std::byte* packed, Evaluate evaluate) const {
  constexpr size_t kLanes = sizeof(Vector) / sizeof(Vector{}[0]);
  const size_t group = kernel_.group;
  const auto pack_vector = [&](size_t input, size_t output, std::byte* to) {
    Vector taps[3][3] = {};
    for (size_t lane = 0; lane < std::min(kLanes, (outputs_ - std::min(output, outputs_)) * group); ++lane) {
      const size_t filter = (output + lane / group) * 9 * inputs_ + input + lane % group;
      for (size_t tap = 0; tap < 9; ++tap) taps[tap / 3][tap % 3][lane] = weight_at(filter + tap * inputs_);
    }
    Vector rows[3][kPatch];
    for (size_t y = 0; y < 3; ++y) evaluate(taps[y], rows[y]);
    for (size_t x = 0; x < kPatch; ++x) {
      const Vector across[] = {rows[0][x], rows[1][x], rows[2][x]};
      Vector column[kPatch];
      evaluate(across, column);
      for (size_t y = 0; y < kPatch; ++y) {
        std::memcpy(to + (y * kPatch + x) * panels_ * panel_bytes_, &column[y], sizeof(Vector));
      }
    }
  };
  const double cycles = 40.0 * static_cast<double>(inputs_ * kernel_.columns);
  device_.for_ranges(panels_, cycles, [&](size_t first, size_t last, size_t /*worker*/) {
    for (size_t panel = first; panel < last; ++panel) {
      for (size_t point = 0; point < kPoints; ++point) {
        std::memset(packed + panel_offset(point, panel) - panel_header_, 0, panel_bytes_);
      }
      std::byte* to = packed + panel_offset(0, panel);
      for (size_t input = 0; input < inputs_; input += group) {
        for (size_t column = 0; column < kernel_.columns; column += kLanes / group, to += sizeof(Vector)) {
          pack_vector(input, panel * kernel_.columns + column, to);
        }
      }
    }
  });
}

}  // namespace trefoil::cpu
