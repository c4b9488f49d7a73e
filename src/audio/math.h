// Logarithms, powers and roots in integers, each good to about 22 bits.
#pragma once

#include <cstdint>

namespace trefoil::audio {

/// A base-2 logarithm with kLogBits of fraction.
using Log2 = std::int32_t;
inline constexpr int kLogBits = 22;
inline constexpr Log2 kLogOfTwo = 1 << kLogBits;
/// Below that of any float, and far enough from INT32_MIN to be added to.
inline constexpr Log2 kLogOfZero = -256 * kLogOfTwo;

/// A real number with kLevelBits of fraction.
using Level = std::uint64_t;
inline constexpr int kLevelBits = 24;
inline constexpr Level kLevelOne = Level{1} << kLevelBits;

/// Of value * 2^exponent.
Log2 log2_of(std::uint64_t value, int exponent);
/// For an exponent below 39.
Level exp2_of(Log2 exponent);
/// log2(2^a + 2^b)
Log2 log2_of_sum(Log2 a, Log2 b);
Level root_of(std::uint64_t value);

/// value * fraction / 2^32
constexpr std::uint64_t share_of(std::uint64_t value, std::uint32_t fraction) {
  return (value >> 32) * fraction + ((value & UINT32_MAX) * fraction >> 32);
}

/// value * 2^exponent, rounded down.
constexpr std::uint64_t shifted(std::uint64_t value, int exponent) {
  return exponent >= 0 ? value << exponent : exponent > -64 ? value >> -exponent : 0;
}

}  // namespace trefoil::audio
