// The logistic function and tanh from 16 bits to 15 fraction bits, with the roundings of TFLite's integer LSTM.
// State feeds back any difference, so these must match to the bit. No interpolated table does, and a whole one would
// take 64 KB, so they are computed: a short series for the exponential, and Newton's method for the division.
#pragma once

#include <algorithm>
#include <cstdint>

namespace trefoil::reference::typed {

/// As near to 1 as 15 fraction bits get.
inline constexpr std::int32_t kGateOne = INT16_MAX;

constexpr std::int32_t saturate16(std::int32_t value) { return std::clamp<std::int32_t>(value, INT16_MIN, INT16_MAX); }

/// a * b / 2^15, ties up.
constexpr std::int32_t gate_product(std::int32_t a, std::int32_t b) { return (a * b + (1 << 14)) >> 15; }

/// rounding_shift for values within +-2^30 and a shift of at least 1, which need no 64-bit arithmetic.
constexpr std::int32_t gate_shift(std::int32_t value, int shift) {
  return (value + (1 << (shift - 1)) - (value < 0 ? 1 : 0)) >> shift;
}

inline constexpr std::int16_t kGateOneThird = 10923;
inline constexpr std::int16_t kGateDecayAtOneEighth = 28918;
/// exp(-1/4), exp(-1/2) and so on to exp(-8), after which nothing is left.
inline constexpr std::int16_t kGateDecayAtPowersOfTwo[] = {25520, 19875, 12055, 4435, 600, 11};

/// exp(-x), for a positive x with 8 to 14 fraction bits.
inline std::int32_t gate_decay(std::int32_t x, int fraction_bits) {
  std::int32_t quarters = (x - 1) >> (fraction_bits - 2);
  if (quarters >= 64) return 0;
  // The rest, at most a quarter, goes into a series around its middle.
  const std::int32_t d = (1 << 12) - ((x << (15 - fraction_bits)) - (quarters << 13));
  const std::int32_t square = gate_product(d, d);
  const std::int32_t higher = gate_shift(gate_product(square, square), 2) + gate_product(square, d);
  const std::int32_t series = d + gate_shift(gate_product(higher, kGateOneThird) + square, 1);
  std::int32_t result = saturate16(kGateDecayAtOneEighth + gate_product(kGateDecayAtOneEighth, series));
  for (const std::int16_t* factor = kGateDecayAtPowersOfTwo; quarters != 0; quarters >>= 1, ++factor) {
    if ((quarters & 1) != 0) result = gate_product(result, *factor);
  }
  return result;
}

/// 2 / (1 + x) with 13 fraction bits, for x from 0 to 1.
inline std::int32_t gate_reciprocal(std::int32_t x) {
  const std::int32_t divisor = (x + kGateOne + 1) >> 1;
  std::int32_t estimate = 23130 + gate_product(divisor, -15420);  // the best line: 48/17 - 32/17 divisor
  for (int round = 0; round < 3; ++round) {
    estimate += 4 * gate_product(estimate, (1 << 13) - gate_product(divisor, estimate));
  }
  return estimate;
}

/// Of a value with 12 fraction bits.
inline std::int32_t gate_logistic(std::int32_t x) {
  if (x == 0) return 1 << 14;
  const std::int32_t upper = saturate16(2 * gate_reciprocal(gate_decay(x < 0 ? -x : x, 12)));
  return x < 0 ? kGateOne - upper : upper;
}

/// Of a value with 9 to 15 fraction bits.
inline std::int32_t gate_tanh(std::int32_t x, int fraction_bits = 12) {
  if (x == 0) return 0;
  const std::int32_t upper =
      saturate16(4 * (gate_reciprocal(gate_decay(x < 0 ? -x : x, fraction_bits - 1)) - (1 << 13)));
  return x < 0 ? -upper : upper;
}

}  // namespace trefoil::reference::typed
