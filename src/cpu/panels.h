#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/kernels/signatures.h"
#include "cpu/weighted_kernel.h"

namespace trefoil::cpu {

/// Writes weights into a GEMM panel, whose layout is [depth / group][channel][group]. Weights that are not constant are
/// packed on every run, and for a few rows that takes longer than the product does.
class PanelWriter {
 public:
  /// Clears `body`, which is the panel after its header.
  PanelWriter(const simd::GemmKernel& kernel, const ConvolutionPlan& plan, std::byte* body, size_t bytes);

  /// `count` weights of each of the first `channels` channels, at the depths from `depth` on.
  void write(size_t depth, const std::byte* weights, size_t channels, size_t count) const;

  /// For 8-bit weights, once all are written: makes them signed, and adds up each channel's. Of the panel's `depth`,
  /// `taken` places are weights and the rest only fill it up. `zero_point` is that of the signed weights.
  void finish_bytes(size_t depth, size_t taken, std::int32_t zero_point, ChannelSums* sums) const;

 private:
  /// How much of a `write` has been done with vectors.
  struct Done {
    size_t channels;
    size_t count;
  };

  template <class Unit>
  Done transpose_groups(const std::byte* weights, size_t channels, size_t count, std::byte* to) const;
  template <size_t kGroup>
  Done interleave_rows(const std::byte* weights, size_t channels, size_t count, std::byte* to) const;
  Done write_in_bulk(const std::byte* weights, size_t channels, size_t count, std::byte* to) const;
  void write_channel(size_t channel, size_t depth, const std::byte* weights, size_t count) const;

  std::byte* body_;
  size_t size_;
  size_t group_;
  size_t group_stride_;    ///< in bytes, like the next two
  size_t channel_stride_;  ///< of the unpacked weights
  size_t depth_stride_;
  bool is_unsigned_;
};

}  // namespace trefoil::cpu
