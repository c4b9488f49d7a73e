// Many models are trained in half or bfloat16, and widened to float on export. A dense layer with a few rows, as in a
// decoding step, waits for its weights to come from memory. Holding them in 16 bits again halves that wait, and gives
// the same bytes.
#pragma once

#include "cpu/kernels/signatures.h"
#include "ops/plans.h"

namespace trefoil::cpu {

/// The panels of a float GEMM, each of which is a header and then weights.
struct Panels {
  std::size_t count;
  std::size_t header_bytes;
  std::size_t bytes;  ///< of one, as floats

  std::size_t weights() const { return (bytes - header_bytes) / sizeof(float); }
  std::size_t narrow_bytes() const { return header_bytes + 2 * weights(); }
};

/// Whether the layer's weights are worth looking at. This does not depend on its shape.
bool may_narrow(const simd::GemmKernel& kernel, const ConvolutionPlan& plan);

/// If one of the kernel's formats holds every weight, narrows the panels in place and returns its number. Otherwise it
/// returns kNarrowFormats.
std::uint8_t narrow_panels(const simd::GemmKernel& kernel, const Panels& panels, std::byte* packed);

}  // namespace trefoil::cpu
