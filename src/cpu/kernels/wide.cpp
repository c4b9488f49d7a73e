#include <algorithm>
#include <cstring>

#include "cpu/kernels/signatures.h"

namespace trefoil::simd {

WideChannel::WideChannel(std::int64_t bias, Multiplier factor, bool is_wide)
    : bias(bias),
      factor(factor),
      is_wide(is_wide),
      shift(static_cast<std::uint8_t>(std::max(15 - factor.exponent, 0))),
      short_mantissa(static_cast<std::int16_t>(rescale_wide(1, {factor.mantissa, 15}))) {}

// Neither NEON nor AVX2 multiplies 64-bit lanes, so one scalar version serves both.
void finish_wide(const std::int64_t* sums, const WideChannel* channels, std::size_t count, const OutputStage& stage,
                 std::byte* output) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 47;
  const std::int64_t zero_point = stage.zero_point, least = stage.min, most = stage.max;
  for (std::size_t i = 0; i < count; ++i) {
    const WideChannel& channel = channels[i];
    const auto sum =
        static_cast<std::int64_t>(static_cast<std::uint64_t>(sums[i]) + static_cast<std::uint64_t>(channel.bias));
    std::int64_t scaled = 0;
    if (channel.is_wide && sum >= -kLimit && sum < kLimit) {
      scaled = (sum * channel.short_mantissa + (std::int64_t{1} << channel.shift >> 1)) >> channel.shift;
    } else {
      scaled = rescale_any(sum, channel.factor);
    }
    const auto result = static_cast<std::int16_t>(std::min(std::max(scaled + zero_point, least), most));
    std::memcpy(output + i * sizeof result, &result, sizeof result);
  }
}

}  // namespace trefoil::simd
