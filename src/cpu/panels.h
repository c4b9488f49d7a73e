#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/kernels/signatures.h"
#include "ops/weight_formats.h"

namespace trefoil::cpu {

/// Writes one output channel's weights into a GEMM panel, whose layout is [depth / group][channel][group].
class PanelWriter {
 public:
  /// `body` is the panel after its header.
  PanelWriter(const simd::GemmKernel& kernel, const WeightFormat& format, std::byte* body, std::size_t channel);

  /// `count` weights, `stride` elements apart, at the depths from `depth` on.
  void write(std::size_t depth, const std::byte* weights, std::size_t stride, std::size_t count) const;

 private:
  std::byte* start_;
  std::size_t size_;
  std::size_t group_;
  std::size_t group_stride_;
  std::uint64_t flip_;
};

/// Writes several channels of F32 weights at once, which is much quicker, into a panel that is `columns` wide and has
/// groups of one. Returns how many of the first `channels` it wrote; the rest are left to a PanelWriter.
std::size_t write_float_panel(const std::byte* weights, const ConvolutionPlan::WeightStrides& strides,
                              std::size_t channels, std::size_t depth, std::size_t columns, std::byte* body);

}  // namespace trefoil::cpu
