#include <cstring>

#include "cpu/kernels/signatures.h"

namespace trefoil::simd {

// Neither NEON nor AVX2 multiplies 64-bit lanes, so one scalar version serves both.
void finish_wide(const std::int64_t* sums, const WideChannel* channels, std::size_t count, const OutputStage& stage,
                 std::byte* output) {
  for (std::size_t i = 0; i < count; ++i) {
    const WideChannel& channel = channels[i];
    const std::uint64_t sum = static_cast<std::uint64_t>(sums[i]) + static_cast<std::uint64_t>(channel.bias);
    const auto result = static_cast<std::int16_t>(
        stage.finish(channel.is_wide ? rescale_wide(static_cast<std::int64_t>(sum), channel.factor)
                                     : rescale_any(static_cast<std::int64_t>(sum), channel.factor)));
    std::memcpy(output + i * sizeof result, &result, sizeof result);
  }
}

}  // namespace trefoil::simd
