// Weights of 4 or 8 bits, packed in the panels that LowBitTask describes.
#pragma once

#include <cmath>

#include "cpu/cpu_device.h"

namespace trefoil::cpu {

/// Packs constant weights once, into the persistent workspace, and others at each run, into the temporary one.
class PackedLowBitKernel : public Kernel {
 public:
  WorkspaceSize workspace() const final { return {layout_.size(), plan_.constant_weights ? packed_bytes_ : 0}; }
  bool packs(size_t input) const final { return plan_.constant_weights && input > 0; }
  /// Scales that turn out to be short leave the last tenth untouched.
  bool fills_persistent() const final { return plan_.bits != 4; }
  Status prepare(const Arguments& arguments) const final;
  Status run(const Arguments& arguments) const final;

  /// Packing drops whatever a row has beyond its depth.
  bool keeps_whole_rows() const { return plan_.depth == std::int64_t{plan_.row_bytes} * 8 / plan_.bits; }
  /// Undoes the packing for the weights of one output.
  void unpack_row(const std::byte* packed, size_t channel, std::uint8_t* row) const;

 protected:
  /// What follows from the values of the weights, which only packing sees.
  struct Header {
    /// Scales that come from bfloat16 weights need only their upper halves. With blocks of 32, that takes a tenth off
    /// what each token must read from memory.
    bool has_short_scales;
    float norm_limit;  ///< for the coarse kernel, or 0 if it is not used
  };

  struct Depths {
    size_t first;
    size_t count;
  };

  PackedLowBitKernel(const std::string& name, const CpuDevice& device, const simd::LowBitKernel& kernel,
                     const LowBitDensePlan& plan);

  virtual void compute(const Arguments& arguments, const std::byte* packed) const = 0;

  static const Header& header_of(const std::byte* packed) { return *reinterpret_cast<const Header*>(packed); }
  const simd::LowBitKernel& kernel_for(const Header& header) const {
    const simd::LowBitKernel* twin = blocks_ == 1 ? kernel_.for_one_block : nullptr;
    return twin != nullptr && (!twin->is_coarse || header.norm_limit > 0) ? *twin : kernel_;
  }
  std::uint64_t panel_bytes(bool has_short_scales) const {
    const std::uint64_t per_block = (has_short_scales ? 2 : 4) + (plan_.has_zero_points ? 1 : 0);
    return std::min((std::uint64_t{chunks_} * simd::kChunk * plan_.bits / 8 + per_block * blocks_) * kernel_.columns,
                    kTooLarge);
  }
  const std::byte* panel_at(const std::byte* packed, size_t panel) const {
    return packed + first_panel_ + panel * static_cast<size_t>(panel_bytes(header_of(packed).has_short_scales));
  }
  /// For `count` chunks of a block, from `chunk` on. A block's last chunk may be short, and the last block's empty.
  Depths depths_of(size_t block, size_t chunk, size_t count = 1) const;
  bool is_bounded() const { return plan_.stage.lower != -INFINITY || plan_.stage.upper != INFINITY; }
  /// Null if the layer has none.
  const float* bias_at(const std::byte* packed, size_t column) const {
    return plan_.has_bias ? reinterpret_cast<const float*>(packed + bias_) + column : nullptr;
  }

  const CpuDevice& device_;
  const simd::LowBitKernel& kernel_;
  const LowBitDensePlan plan_;
  const size_t chunks_per_block_;
  const size_t blocks_;
  const size_t chunks_;  ///< of a row
  const size_t panels_;
  WorkspaceLayout layout_;

 private:
  float norm_limit_for(const std::uint8_t* weights) const;
  void pack_chunk(const std::uint8_t* row, Depths depths, bool is_signed, std::byte* to) const;
  void pack(const Arguments& arguments, std::byte* packed) const;

  size_t bias_;  ///< where it is packed
  size_t first_panel_;
  size_t packed_bytes_;
};

}  // namespace trefoil::cpu
