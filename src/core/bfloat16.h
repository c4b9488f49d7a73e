#pragma once

#include <cstdint>
#include <cstring>

namespace trefoil {

/// The upper half of a float, as storage. Conversion from float rounds to nearest, ties to even.
struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value);
  explicit operator float() const;

  std::uint16_t bits;
};

inline BFloat16::BFloat16(float value) {
  std::uint32_t wide = 0;
  std::memcpy(&wide, &value, sizeof wide);
  // Rounding would carry some NaNs into infinity or zero.
  const bool is_nan = (wide & 0x7FFFFFFF) > 0x7F800000;
  bits = static_cast<std::uint16_t>((is_nan ? wide | 0x400000 : wide + 0x7FFF + ((wide >> 16) & 1)) >> 16);
}

inline BFloat16::operator float() const {
  const std::uint32_t wide = std::uint32_t{bits} << 16;
  float value = 0;
  std::memcpy(&value, &wide, sizeof value);
  return value;
}

}  // namespace trefoil
