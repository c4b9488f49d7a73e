#include "cpu/narrow_panels.h"

#include <cstring>

namespace trefoil::cpu {

bool may_narrow(const simd::GemmKernel& kernel, const ConvolutionPlan& plan) {
  // Fewer weights than this may well stay in a cache.
  constexpr std::int64_t kLeastWeights = 64 << 10;
  return kernel.narrow != nullptr && plan.constant_weights && !plan.transposed && plan.taps() == 1 &&
         std::int64_t{plan.output_channels()} * plan.group_inputs >= kLeastWeights;
}

std::uint8_t narrow_panels(const simd::GemmKernel& kernel, const Panels& panels, std::byte* packed) {
  for (std::uint8_t number = 0; number < simd::kNarrowFormats; ++number) {
    const simd::NarrowGemm& format = kernel.narrow[number];
    const auto weights_of = [&](std::size_t panel) { return packed + panel * panels.bytes + panels.header_bytes; };
    std::size_t held = 0;
    while (held < panels.count && format.holds(weights_of(held), panels.weights())) ++held;
    if (held < panels.count) continue;
    for (std::size_t panel = 0; panel < panels.count; ++panel) {
      std::byte* to = packed + panel * panels.narrow_bytes();
      std::memmove(to, packed + panel * panels.bytes, panels.header_bytes);
      format.narrow(weights_of(panel), panels.weights(), to + panels.header_bytes);
    }
    return number;
  }
  return simd::kNarrowFormats;
}

}  // namespace trefoil::cpu
