#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/kernels/signatures.h"

namespace trefoil::cpu {

/// Writes one output channel's weights into a GEMM panel, whose layout is [depth / group][channel][group].
class PanelWriter {
 public:
  /// `body` is the panel after its header. Unsigned bytes are stored as signed ones, 128 less.
  PanelWriter(const simd::GemmKernel& kernel, DataType weight_type, std::byte* body, std::size_t channel);

  /// `count` weights, `stride` elements apart, at the depths from `depth` on.
  void write(std::size_t depth, const std::byte* weights, std::size_t stride, std::size_t count) const;

 private:
  std::byte* start_;
  std::size_t size_;
  std::size_t group_;
  std::size_t group_stride_;
  std::uint64_t flip_;
};

}  // namespace trefoil::cpu
