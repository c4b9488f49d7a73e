// Layer normalisation of one gate of an LSTM. The integer form has TFLite's roundings, as gate_functions.h does.
#pragma once

#include <cmath>

#include "ops/recurrent_plans.h"
#include "reference/gate_functions.h"

namespace trefoil::reference::typed {

/// 1 / sqrt(value), with a mantissa that is not normalised.
[[gnu::noinline]] inline Multiplier inverse_root(std::int32_t value) {
  if (value <= 1) return {INT32_MAX, 0};
  // Powers of 4 go into the exponent, which leaves Newton's method a number from 1/4 to 1.
  std::int32_t exponent = -11;
  for (; value >= 1 << 29; value /= 4) --exponent;
  for (; value < 1 << 27; value *= 4) ++exponent;
  const std::int32_t half = rounding_shift(value >> 1, 1);
  std::int32_t root = 1 << 28;  // with 28 fraction bits, like `half`
  for (int round = 0; round < 5; ++round) {
    const std::int32_t cube =
        saturate(std::int64_t{64} * doubling_high_product(doubling_high_product(root, root), root));
    root = saturate(std::int64_t{8} * (doubling_high_product(3 << 27, root) - doubling_high_product(half, cube)));
  }
  root = doubling_high_product(root, 1518500250);  // the root of 1/2
  return exponent > 0 ? Multiplier{root << exponent, 0} : Multiplier{root, exponent};
}

inline void normalize_gate(const ExtendedLstmPlan& plan, int /*gate*/, const float* weights, const float* bias,
                           float* sums) {
  const auto count = static_cast<float>(plan.cells);
  float mean = 0;
  float variance = 0;
  for (std::int32_t i = 0; i < plan.cells; ++i) mean += sums[i];
  mean /= count;
  for (std::int32_t i = 0; i < plan.cells; ++i) variance += (sums[i] - mean) * (sums[i] - mean);
  const float factor = 1 / std::sqrt(variance / count + 1e-8F);
  for (std::int32_t i = 0; i < plan.cells; ++i) sums[i] = (sums[i] - mean) * factor * weights[i] + bias[i];
}

/// The mean and the normalised values have 10 fraction bits, and the results 12.
[[gnu::noinline]] inline void normalize_gate(const ExtendedLstmPlan& plan, int gate, const std::int16_t* weights,
                                             const std::int32_t* bias, std::int16_t* sums) {
  constexpr std::int32_t kOne = 1 << 10;
  constexpr std::int32_t kOneSquared = kOne * kOne;
  std::int64_t total = 0;
  std::int64_t squares = 0;
  for (std::int32_t i = 0; i < plan.cells; ++i) {
    const std::int32_t square = sums[i] * sums[i];
    total += sums[i];
    squares += square;
  }
  const auto mean = static_cast<std::int32_t>(total * kOne / plan.cells);
  const std::int32_t variance =
      saturate((squares * (kOneSquared / plan.cells) - std::int64_t{mean} * mean) / kOneSquared);
  const Multiplier factor = inverse_root(variance < 1 ? plan.fallback_variances[gate] : variance);
  for (std::int32_t i = 0; i < plan.cells; ++i) {
    const std::int64_t weighted = std::int64_t{rescale(sums[i] * kOne - mean, factor)} * weights[i] + bias[i];
    const std::int32_t whole = saturate((weighted + (weighted > 0 ? kOne : -kOne) / 2) / kOne);
    sums[i] = static_cast<std::int16_t>(saturate16(rescale(whole, plan.norm_factors[gate])));
  }
}

}  // namespace trefoil::reference::typed
