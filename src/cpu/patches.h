// The left matrix of a convolution: one row per output pixel, holding the input under its window.
#pragma once

#include <cstddef>
#include <vector>

#include "cpu/kernels/signatures.h"
#include "ops/plans.h"

namespace trefoil::cpu {

/// An image as a micro-kernel's operands, seen through a window. Sizes count bytes.
struct Patches {
  WindowAxis y;
  WindowAxis x;
  const std::byte* image;  ///< at the first channel of the group
  const std::byte* image_end;
  std::size_t pixel_stride;
  std::size_t depth;         ///< what the group has of each pixel
  const std::byte* padding;  ///< a pixel of it, and for `gather` a row and kOverrun

  /// How many zeros `gather` writes after a patch.
  static constexpr std::size_t kOverrun = 16;

  /// Fills a table of [tile][tap][row of the tile] for a block of `count` output pixels, and repeats the last to fill
  /// its tile.
  void point_at(std::size_t first, std::size_t count, std::size_t tile_rows, const std::byte** table) const;

  /// Makes the first pointer null for each of that table's first `taps`, of all its tiles, that has only padding.
  void mark_padding(std::size_t taps, std::size_t tile_rows, const std::byte** table) const;

  /// Adds up the integers of each patch, with wrapping. A tap has `elements` of them, which in the padding all have
  /// that `zero_point`.
  void sum(std::size_t first, std::size_t count, const simd::TypeKernels& kernels, std::size_t elements,
           std::int32_t zero_point, std::int32_t* sums) const;

  /// Copies each patch into one row, for layers with too few channels to give a tap a loop of its own.
  void gather(std::size_t first, std::size_t count, std::byte* rows, std::size_t row_stride) const;
};

/// Points at `count` rows that lie `stride` bytes apart.
void fill_table(const std::byte** table, std::size_t count, const std::byte* first, std::size_t stride);
inline void fill_table(std::byte** table, std::size_t count, std::byte* first, std::size_t stride) {
  fill_table(const_cast<const std::byte**>(table), count, first, stride);
}

/// Calls visit(image, y, first_x, last_x) for each part of an output row among `count` pixels from `first` on.
template <class Visit>
void for_each_output_run(const WindowAxis& y, const WindowAxis& x, std::size_t first, std::size_t count, Visit visit) {
  auto column = static_cast<std::int32_t>(first % x.output);
  auto row = static_cast<std::int32_t>(first / x.output % y.output);
  std::size_t image = first / x.output / y.output;
  while (count > 0) {
    const std::size_t room = x.output - column;
    const std::size_t length = count < room ? count : room;
    visit(image, row, column, column + static_cast<std::int32_t>(length));
    count -= length;
    column = 0;
    if (++row == y.output) {
      row = 0;
      ++image;
    }
  }
}

}  // namespace trefoil::cpu
