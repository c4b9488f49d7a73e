#pragma once

#include <cstddef>
#include <cstring>

namespace trefoil::cpu {

/// For kPiece to 2 * kPiece bytes, as two pieces that may overlap.
template <std::size_t kPiece>
[[gnu::always_inline]] inline void copy_both_ends(std::byte* to, const std::byte* from, std::size_t bytes) {
  std::memcpy(to, from, kPiece);
  std::memcpy(to + bytes - kPiece, from + bytes - kPiece, kPiece);
}

/// A memcpy of at least one byte, which makes no call for short rows.
[[gnu::always_inline]] inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t bytes) {
  if (bytes < 4) {
    to[0] = from[0];
    to[bytes / 2] = from[bytes / 2];
    to[bytes - 1] = from[bytes - 1];
  } else if (bytes <= 8) {
    copy_both_ends<4>(to, from, bytes);
  } else if (bytes <= 16) {
    copy_both_ends<8>(to, from, bytes);
  } else if (bytes <= 32) {
    copy_both_ends<16>(to, from, bytes);
  } else if (bytes <= 64) {
    copy_both_ends<32>(to, from, bytes);
  } else {
    std::memcpy(to, from, bytes);
  }
}

}  // namespace trefoil::cpu
