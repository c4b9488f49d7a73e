// Copies of a few bytes at a time, for which a call of memcpy would cost more than the copy.
#pragma once

#include <cstddef>
#include <cstring>

namespace trefoil::cpu {

/// Copies from kPiece to twice as many bytes, as two pieces that may overlap each other.
template <std::size_t kPiece, bool kIsOnePiece = false>
struct ShortCopy {
  void operator()(std::byte* to, const std::byte* from) const {
    std::memcpy(to, from, kPiece);
    if constexpr (!kIsOnePiece) std::memcpy(to + (bytes - kPiece), from + (bytes - kPiece), kPiece);
  }

  std::size_t bytes;
};

/// Calls visit(copy), where copy(to, from) is the quickest way to copy that many bytes, which are at least one.
template <class Visit>
void with_short_copy(std::size_t bytes, Visit visit) {
  if (bytes == 1) return visit(ShortCopy<1, true>{bytes});
  if (bytes == 4) return visit(ShortCopy<4, true>{bytes});
  if (bytes < 4) return visit(ShortCopy<2>{bytes});
  if (bytes <= 8) return visit(ShortCopy<4>{bytes});
  if (bytes <= 16) return visit(ShortCopy<8>{bytes});
  if (bytes <= 32) return visit(ShortCopy<16>{bytes});
  if (bytes <= 64) return visit(ShortCopy<32>{bytes});
  if (bytes <= 128) return visit(ShortCopy<64>{bytes});
  visit([bytes](std::byte* to, const std::byte* from) { std::memcpy(to, from, bytes); });
}

/// The same for one row, where rows differ in size or are too few to repay a loop for each way.
[[gnu::always_inline]] inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t bytes) {
  if (bytes == 1) return ShortCopy<1, true>{bytes}(to, from);
  if (bytes < 4) return ShortCopy<2>{bytes}(to, from);
  if (bytes <= 8) return ShortCopy<4>{bytes}(to, from);
  if (bytes <= 16) return ShortCopy<8>{bytes}(to, from);
  if (bytes <= 32) return ShortCopy<16>{bytes}(to, from);
  if (bytes <= 64) return ShortCopy<32>{bytes}(to, from);
  std::memcpy(to, from, bytes);
}

/// Strides count bytes. The rows that are read may not overlap those that are written.
void copy_rows(std::size_t row_bytes, const std::byte* from, std::ptrdiff_t from_stride, std::byte* to,
               std::ptrdiff_t to_stride, std::size_t rows);

}  // namespace trefoil::cpu
