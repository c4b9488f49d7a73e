// Chains of F32 nodes that the CPU runs as one kernel. The passes in graph/passes find them. They have no
// plans: the nodes that they replace specify their results, and the other backends keep those. Each may work in place.
#pragma once

#include <trefoil/ops.h>

#include "backend/kernel.h"
#include "ops/ops.h"

namespace trefoil::cpu {

/// (x, offset, scale, shift) -> clamp((x + offset) * scale + shift). The last three hold one number, or one for each
/// channel. The offset or the shift may be null.
struct MultiplyAdd {
  int first_axis = 0;  ///< of those that together count the channels
  int end_axis = 0;
  bool subtracts_offset = false;
  bool subtracts_shift = false;
  Activation activation{};
};

/// (x, null, scale, shift) -> the MultiplyAdd of x, once each group of channels has a mean of 0 and a variance of 1 in
/// each item of the batch. The channels are axis 1 or the last axis. Instance norm has groups of one channel.
struct GroupNormalize {
  MultiplyAdd affine;
  std::int32_t group_channels = 1;
  float epsilon = 0;
};

/// (x) -> the logarithm of its softmax over the last axis.
struct LogSoftmax {};

/// (x) -> clamp((level - subtracted) * scale), where the level is round(x / divisor) + added as an integer from `least`
/// to `most`, or 0 for NaN.
struct RoundTrip {
  float divisor = 1;
  float added = 0;  ///< a whole number, as `subtracted` is
  std::int32_t least = 0;
  std::int32_t most = 0;
  float subtracted = 0;
  float scale = 1;
  Activation activation{};
};

/// Whether this processor has the kernels below.
bool has_vector_kernels();

/// `device` came from open_device.
Result<KernelPointer> make_fused(const MultiplyAdd& op, const Device& device, ops::Inputs inputs);
Result<KernelPointer> make_fused(const GroupNormalize& op, const Device& device, ops::Inputs inputs);
Result<KernelPointer> make_fused(const RoundTrip& op, const Device& device, ops::Inputs inputs);
Result<KernelPointer> make_fused(const LogSoftmax& op, const Device& device, ops::Inputs inputs);

}  // namespace trefoil::cpu
