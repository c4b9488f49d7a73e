// The ways in which the weights of a convolution or a matrix product may be stored. Validation and the backends'
// packing read a format's traits from here, so a new format is one row, and the kernels that compute with it.
#pragma once

#include "ops/plans.h"

namespace trefoil {

struct WeightFormat {
  enum class Scales : std::uint8_t { None, PerTensor, PerChannel };
  /// What the products add up in. Int32 sums are widened for the rare layer that `is_deep`.
  enum class Sums : std::uint8_t { Float, Int32, Int64 };
  /// What happens to the stored values on their way into a kernel's layout.
  enum class Packer : std::uint8_t {
    Copy,
    ToSigned,  ///< 128 comes off every weight, input and zero point, so that uint8 layers run on the int8 kernels
  };

  DataType input;
  DataType weights;
  DataType output;
  /// A block is the fewest consecutive weights that fill whole bytes.
  std::uint8_t block_size;
  std::uint8_t block_bytes;
  Scales scales;
  bool has_zero_point;
  Sums sums;
  Packer packer;
  DataType packed;  ///< the type that the packer writes

  /// The size of `count` weights, which are whole blocks.
  template <class Count>
  constexpr Count bytes(Count count) const {
    return count / block_size * block_bytes;
  }
  /// What the packer takes off a stored value.
  constexpr std::int32_t packing_offset() const { return packer == Packer::ToSigned ? 128 : 0; }
};

/// Null if weights of this type do not go with this input.
const WeightFormat* find_weight_format(DataType input, DataType weights);

inline const WeightFormat& weight_format(const ConvolutionPlan& plan) {
  return *find_weight_format(plan.input.type, plan.weight_type);
}

namespace ops {

/// Whether there is a format for these weights, and their scales and zero point suit it.
Status check_weight_format(DataType input, const TensorInfo& weights, std::int32_t channels);

}  // namespace ops
}  // namespace trefoil
