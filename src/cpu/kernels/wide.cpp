#include <algorithm>
#include <cstring>

#include "cpu/kernels/signatures.h"

namespace trefoil::simd {

void pack_wide_channel(std::int64_t bias, Multiplier factor, bool is_wide, std::size_t lane, WideOctet& octet) {
  // A result has 17 bits once it is raised, and a double has room for 36 more after the point.
  constexpr int kMostShift = 35;
  constexpr std::int64_t kMostBias = std::int64_t{1} << 47;
  const int shift = std::max(15 - factor.exponent, 0);
  const bool suits = is_wide && shift <= kMostShift && bias > -kMostBias && bias < kMostBias;
  octet.suits_doubles = octet.suits_doubles && suits;
  octet.is_wide = is_wide;
  octet.biases[lane] = static_cast<double>(bias);
  octet.factors[lane] = std::ldexp(rescale_wide(1, {factor.mantissa, 15}), -shift);
  octet.integer_biases[lane] = bias;
  octet.multipliers[lane] = factor;
}

void finish_one_by_one(const double* totals, const WideOctet& octet, const OutputStage& stage, std::byte* output) {
  for (std::size_t i = 0; i < 8; ++i) {
    const auto sum = static_cast<std::int64_t>(static_cast<std::uint64_t>(static_cast<std::int64_t>(totals[i])) +
                                               static_cast<std::uint64_t>(octet.integer_biases[i]));
    const Multiplier factor = octet.multipliers[i];
    const std::int64_t scaled = octet.is_wide ? rescale_wide(sum, factor) : rescale_any(sum, factor);
    const auto result =
        static_cast<std::int16_t>(std::clamp<std::int64_t>(scaled + stage.zero_point, stage.min, stage.max));
    std::memcpy(output + i * sizeof result, &result, sizeof result);
  }
}

}  // namespace trefoil::simd
