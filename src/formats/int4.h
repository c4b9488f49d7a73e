#pragma once

#include <cstddef>
#include <cstdint>

namespace trefoil {

/// Gives each of `count` 4-bit integers a byte of its own. In both file formats two share a byte, and the first has its
/// low half.
inline void unpack_int4(const std::uint8_t* pairs, std::size_t count, bool is_signed, std::uint8_t* bytes) {
  const int sign = is_signed ? 8 : 0;
  for (std::size_t i = 0; i < count; ++i) {
    const int bits = pairs[i / 2] >> (i % 2 * 4) & 15;
    bytes[i] = static_cast<std::uint8_t>((bits ^ sign) - sign);
  }
}

/// The reverse, into zeroed `pairs`.
inline void pack_int4(const std::uint8_t* bytes, std::size_t count, std::uint8_t* pairs) {
  for (std::size_t i = 0; i < count; ++i) pairs[i / 2] |= static_cast<std::uint8_t>((bytes[i] & 15) << (i % 2 * 4));
}

}  // namespace trefoil
