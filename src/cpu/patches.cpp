#include "cpu/patches.h"

#include <cstring>
#include <iterator>
#include <utility>

#include "cpu/gemm_blocks.h"
#include "cpu/kernels/basics.h"
#include "cpu/short_rows.h"
#include "cpu/windows.h"

namespace trefoil::cpu {
namespace {

using std::size_t;
using AddressPair [[gnu::vector_size(2 * sizeof(void*))]] = std::uintptr_t;

// Null for a row of padding.
const std::byte* input_row(const Patches& patches, size_t image, std::int32_t y) {
  if (!patches.y.contains(y)) return nullptr;
  return patches.image + (image * patches.y.input + y) * patches.x.input * patches.pixel_stride;
}

const std::byte* input_pixel(const Patches& patches, const std::byte* row, std::int32_t x) {
  return row != nullptr && patches.x.contains(x) ? row + x * patches.pixel_stride : patches.padding;
}

// With few channels, a pointer at a time would take a tenth of the layer's time.
void fill_addresses(const std::byte** table, size_t count, std::uintptr_t address, size_t stride) {
  constexpr size_t kPairs = 4;
  AddressPair pairs[kPairs];
  TREFOIL_UNROLL
  for (size_t p = 0; p < kPairs; ++p) pairs[p] = AddressPair{address, address + stride} + 2 * p * stride;
  size_t i = 0;
  for (; i + 2 * kPairs <= count; i += 2 * kPairs) {
    TREFOIL_UNROLL
    for (size_t p = 0; p < kPairs; ++p) {
      simd::write(table + i + 2 * p, pairs[p]);
      pairs[p] += 2 * kPairs * stride;
    }
  }
  for (; i < count; ++i) simd::write(table + i, address + i * stride);
}

// Fills whole tiles of the table from the addresses at which their windows begin, as if there were no padding. Such an
// address may lie outside the image, and so is worked out as an integer. A kRows of 0 stands for any number.
template <size_t kRows>
void point_at_taps(const Patches& patches, const std::byte* const* origins, size_t tiles, size_t tile_rows,
                   const std::byte** table) {
  const size_t rows = kRows > 0 ? kRows : tile_rows;
  const size_t height = patches.y.size, width = patches.x.size;
  const size_t across = patches.x.dilation * patches.pixel_stride;
  const size_t down = patches.pixel_stride * patches.x.input * patches.y.dilation;
  const size_t tile_slots = rows * height * width;
  for (size_t tap_x = 0; tap_x < width; ++tap_x, table += rows) {
    for (size_t tile = 0; tile < tiles; ++tile) {
      const std::byte** slots = table + tile * tile_slots;
      const std::byte* const* from = origins + tile * rows;
      if constexpr (kRows > 0) {
        AddressPair pairs[kRows / 2];
        TREFOIL_UNROLL
        for (size_t i = 0; i < kRows / 2; ++i) pairs[i] = simd::read<AddressPair>(from + 2 * i) + tap_x * across;
#pragma GCC unroll 1
        for (size_t tap_y = 0; tap_y < height; ++tap_y, slots += rows * width) {
          TREFOIL_UNROLL
          for (size_t i = 0; i < kRows / 2; ++i) simd::write(slots + 2 * i, std::exchange(pairs[i], pairs[i] + down));
        }
      } else {
        for (size_t tap_y = 0; tap_y < height; ++tap_y, slots += rows * width) {
          for (size_t i = 0; i < rows; ++i) {
            simd::write(slots + i, simd::read<std::uintptr_t>(simd::optimization_barrier(from + i)) + tap_x * across +
                                       tap_y * down);
          }
        }
      }
    }
  }
}

/// Sends the taps that lie outside the image to the padding, for the pixels from `begin` to `end` of an output row. The
/// first of them is row `row` of the table.
void point_at_padding(const Patches& patches, const Interior& interior, std::int32_t output_y, std::int32_t begin,
                      std::int32_t end, std::uint32_t row, std::uint32_t tile_rows, const std::byte** table) {
  const WindowAxis x = patches.x, y = patches.y;
  const std::byte* const padding = patches.padding;
  const size_t tap_row_slots = size_t{tile_rows} * x.size, tile_slots = tap_row_slots * y.size;
  const auto mend_pixel = [&](std::int32_t output_x) {
    const std::uint32_t at = row + (output_x - begin);
    const std::byte** slot = table + at / tile_rows * tile_slots + at % tile_rows;
    for (std::int32_t tap_x = 0; tap_x < x.size; ++tap_x, slot += tile_rows) {
      if (x.contains(x.source(output_x, tap_x))) continue;
#pragma GCC unroll 1
      for (size_t i = 0; i < tile_slots; i += tap_row_slots) slot[i] = padding;
    }
  };
  std::int32_t output_x = begin;
  for (; output_x < std::min(end, interior.first); ++output_x) mend_pixel(output_x);
  for (output_x = std::max(output_x, interior.last); output_x < end; ++output_x) mend_pixel(output_x);

  if (y.contains(y.source(output_y, 0)) && y.contains(y.source(output_y, y.size - 1))) return;
  const std::byte** tile = table + row / tile_rows * tile_slots;
  for (size_t first = row % tile_rows, left = end - begin; left > 0; first = 0, tile += tile_slots) {
    const size_t count = std::min(left, tile_rows - first);
    for (std::int32_t tap_y = 0; tap_y < y.size; ++tap_y) {
      if (y.contains(y.source(output_y, tap_y))) continue;
      const std::byte** slots = tile + tap_y * tap_row_slots + first;
      for (std::int32_t tap_x = 0; tap_x < x.size; ++tap_x, slots += tile_rows) {
        for (size_t i = 0; i < count; ++i) *simd::optimization_barrier(slots + i) = padding;
      }
    }
    left -= count;
  }
}

constexpr size_t kVector = Patches::kOverrun;
using Vector [[gnu::vector_size(kVector), gnu::aligned(1), gnu::may_alias]] = std::uint8_t;
constexpr size_t kWord = kVector / 2;
constexpr std::int32_t kMostQuickRows = 11;

/// Patches side by side that meet no padding to their left or right, so that each of their rows is one segment.
struct Segments {
  const std::byte* rows[kMostQuickRows];  ///< of the first patch
  size_t height;
  size_t bytes;
  size_t step;
};

// Copies whole words of half a vector, and so a little too much; the next segment, or the zeros, are then written over
// that. A template argument of 0 stands for any number.
template <size_t kHeight, size_t kWords>
void copy_segments(const Segments& shared, size_t count, std::byte* to, size_t to_stride) {
  const Segments segments = shared;
  const size_t height = kHeight > 0 ? kHeight : segments.height;
  const size_t words = kWords > 0 ? kWords : divide_up(segments.bytes, kWord);
  for (size_t at = 0; count > 0; --count, at += segments.step, to += to_stride) {
    for (size_t y = 0; y < height; ++y) {
      const std::byte* from = segments.rows[y] + at;
      std::byte* segment = to + y * segments.bytes;
      for (size_t v = 0; v < words / 2; ++v) {
        reinterpret_cast<Vector*>(segment)[v] = reinterpret_cast<const Vector*>(from)[v];
      }
      if (words % 2 == 1) std::memcpy(segment + (words - 1) * kWord, from + (words - 1) * kWord, kWord);
    }
    *reinterpret_cast<Vector*>(to + height * segments.bytes) = Vector{};
  }
}

// Unrolled for windows of three rows, on up to four channels of any type.
auto segment_copier(size_t height, size_t words) {
  constexpr decltype(&copy_segments<0, 0>) kByWords[] = {copy_segments<3, 1>, copy_segments<3, 2>, copy_segments<3, 3>,
                                                         copy_segments<3, 4>, copy_segments<3, 5>, copy_segments<3, 6>};
  return height == 3 && words - 1 < std::size(kByWords) ? kByWords[words - 1] : copy_segments<0, 0>;
}

void copy_taps(const Patches& patches, size_t image, std::int32_t output_y, std::int32_t output_x, std::byte* to) {
  const WindowAxis& x = patches.x;
  const bool is_contiguous = x.dilation == 1 && patches.depth == patches.pixel_stride;
  // The window's rows from `top` to `bottom` are in the image. Each column of pieces is copied at once.
  const WindowAxis& y = patches.y;
  std::int32_t top = 0, bottom = y.size;
  while (top < bottom && !y.contains(y.source(output_y, top))) ++top;
  while (bottom > top && !y.contains(y.source(output_y, bottom - 1))) --bottom;
  const std::byte* row = top < bottom ? input_row(patches, image, y.source(output_y, top)) : nullptr;
  const auto to_stride = static_cast<std::ptrdiff_t>(x.size * patches.depth);
  const auto from_stride = static_cast<std::ptrdiff_t>(patches.pixel_stride * x.input * y.dilation);
  for (std::int32_t tap = 0; tap < x.size;) {
    const std::int32_t column = x.source(output_x, tap);
    const bool is_inside = row != nullptr && x.contains(column);
    const std::int32_t taps = is_contiguous && is_inside ? std::min(x.size - tap, x.input - column) : 1;
    const size_t bytes = taps * patches.depth;
    std::byte* piece = to + tap * patches.depth;
    if (!is_inside || bottom - top < y.size) copy_rows(bytes, patches.padding, 0, piece, to_stride, y.size);
    if (is_inside) {
      copy_rows(bytes, row + column * patches.pixel_stride, from_stride, piece + top * to_stride, to_stride,
                bottom - top);
    }
    tap += taps;
  }
  to += y.size * to_stride;
  std::memset(to, 0, kVector);
}

// For patches side by side that meet no padding to their left or right, and whose taps lie apart.
void copy_tap_by_tap(const Patches& patches, size_t image, std::int32_t output_y, std::int32_t first, size_t count,
                     std::byte* to, size_t to_stride) {
  const auto step = static_cast<std::ptrdiff_t>(patches.x.stride * patches.pixel_stride);
  for (std::int32_t tap_y = 0; tap_y < patches.y.size; ++tap_y) {
    const std::byte* row = input_row(patches, image, patches.y.source(output_y, tap_y));
    for (std::int32_t tap = 0; tap < patches.x.size; ++tap, to += patches.depth) {
      copy_rows(patches.depth, input_pixel(patches, row, patches.x.source(first, tap)), row != nullptr ? step : 0, to,
                static_cast<std::ptrdiff_t>(to_stride), count);
    }
  }
  for (size_t i = 0; i < count; ++i) std::memset(to + i * to_stride, 0, kVector);
}

// Copies as many patches from `first` to `last` as it can without reading past the image, and returns where it stopped.
std::int32_t copy_interior(const Patches& patches, size_t image, std::int32_t output_y, std::int32_t first,
                           std::int32_t last, std::byte* to, size_t to_stride) {
  const WindowAxis& x = patches.x;
  if (first >= last) return first;
  if (x.dilation > 1 || patches.depth != patches.pixel_stride || patches.y.size > kMostQuickRows) {
    copy_tap_by_tap(patches, image, output_y, first, last - first, to, to_stride);
    return last;
  }
  Segments segments{{}, static_cast<size_t>(patches.y.size), x.size * patches.depth, x.stride * patches.depth};
  const size_t words = divide_up(segments.bytes, kWord);
  for (std::int32_t tap = 0; tap < patches.y.size; ++tap) {
    const std::byte* row = input_row(patches, image, patches.y.source(output_y, tap));
    const std::byte* start = (row != nullptr ? row : patches.padding) + x.source(first, 0) * patches.depth;
    segments.rows[tap] = start;
    while (row != nullptr && last > first &&
           static_cast<size_t>(patches.image_end - start) < (last - first - 1) * segments.step + words * kWord) {
      --last;
    }
  }
  segment_copier(segments.height, words)(segments, last - first, to, to_stride);
  return last;
}

}  // namespace

void fill_table(const std::byte** table, size_t count, const std::byte* first, size_t stride) {
  fill_addresses(table, count, reinterpret_cast<std::uintptr_t>(first), stride);
}

void Patches::point_at(size_t first, size_t count, size_t tile_rows, const std::byte** table) const {
  const std::byte* origins[GemmBlocks::kMostRows];
  std::uint32_t row = 0;
  for_each_output_run(y, x, first, count, [&](size_t n, std::int32_t output_y, std::int32_t begin, std::int32_t end) {
    const size_t pixel = (n * y.input + y.source(output_y, 0)) * x.input + x.source(begin, 0);
    fill_addresses(origins + row, end - begin, reinterpret_cast<std::uintptr_t>(image) + pixel * pixel_stride,
                   x.stride * pixel_stride);
    row += end - begin;
  });
  const size_t tiles = divide_up(count, tile_rows);
  std::fill(origins + count, origins + tiles * tile_rows, nullptr);
  const auto point = tile_rows == 8   ? point_at_taps<8>
                     : tile_rows == 6 ? point_at_taps<6>
                     : tile_rows == 4 ? point_at_taps<4>
                                      : point_at_taps<0>;
  point(*this, origins, tiles, tile_rows, table);

  const Interior columns(x), rows(y);
  const bool has_side_padding = columns.first > 0 || columns.last < x.output;
  row = 0;
  for_each_output_run(
      y, x, first, count, [&](size_t /*n*/, std::int32_t output_y, std::int32_t begin, std::int32_t end) {
        if (has_side_padding || !rows.contains(output_y))
          point_at_padding(*this, columns, output_y, begin, end, row, static_cast<std::uint32_t>(tile_rows), table);
        row += end - begin;
      });
  const size_t taps = static_cast<size_t>(y.size) * x.size;
  const size_t filled = count % tile_rows;
  table += (count - filled) * taps;
  for (size_t tap = 0; tap < taps && filled > 0; ++tap, table += tile_rows) {
    std::fill(table + filled, table + tile_rows, table[filled - 1]);
  }
}

void Patches::mark_padding(size_t taps, size_t tile_rows, const std::byte** table) const {
  for (; taps > 0; --taps, table += tile_rows) {
    size_t row = 0;
    while (row < tile_rows && table[row] == padding) ++row;
    if (row == tile_rows) table[0] = nullptr;
  }
}

// Windows overlap, so each pixel of a line is summed once for all the taps of a row that meet it.
void Patches::sum(size_t first, size_t count, const simd::TypeKernels& kernels, size_t elements,
                  std::int32_t zero_point, std::int32_t* sums) const {
  constexpr std::int32_t kLine = 256;
  std::uint32_t line[kLine];
  const auto of_padding = static_cast<std::uint32_t>(zero_point * elements);
  // The line has every `step`th pixel. Where a row's taps lie too far apart for it, each takes a line of its own.
  const std::int32_t reach = (x.size - 1) * x.dilation;
  const std::int32_t taps = reach < kLine / 2 && x.stride < x.size ? x.size : 1, step = taps > 1 ? 1 : x.stride;
  const std::int32_t skip = x.stride / step, halo = taps > 1 ? reach : 0, most = (kLine - 1 - halo) / skip + 1;
  auto* to = reinterpret_cast<std::uint32_t*>(sums);
  std::fill_n(to, count, 0);
  const auto add_taps = [&](const std::byte* row, std::int32_t from, std::int32_t outputs) {
    const std::int32_t length = (outputs - 1) * skip + halo + 1;
    const auto index_of = [&](std::int32_t pixel) {
      return pixel > from ? std::min(divide_up(pixel - from, step), length) : 0;
    };
    const std::int32_t begin = index_of(0), end = row != nullptr ? index_of(x.input) : begin;
    std::fill(line, line + begin, of_padding);
    std::fill(line + end, line + length, of_padding);
    if (begin < end) {
      kernels.sum_rows(row + (from + begin * step) * pixel_stride, end - begin, step * pixel_stride, elements,
                       line + begin);
    }
    for (std::int32_t tap = 0; tap < taps; ++tap) {
      const std::uint32_t* terms = line + tap * x.dilation;
      for (std::int32_t i = 0; i < outputs; ++i) to[i] += terms[i * skip];
    }
  };
  for_each_output_run(y, x, first, count, [&](size_t n, std::int32_t output_y, std::int32_t begin, std::int32_t end) {
    for (std::int32_t outputs = 0; begin < end; begin += outputs, to += outputs) {
      outputs = std::min(end - begin, most);
      for (std::int32_t tap_y = 0; tap_y < y.size; ++tap_y) {
        for (std::int32_t tap_x = 0; tap_x < x.size; tap_x += taps) {
          add_taps(input_row(*this, n, y.source(output_y, tap_y)), x.source(begin, tap_x), outputs);
        }
      }
    }
  });
}

void Patches::gather(size_t first, size_t count, std::byte* rows, size_t row_stride) const {
  const Interior interior(x);
  for_each_output_run(y, x, first, count, [&](size_t n, std::int32_t output_y, std::int32_t begin, std::int32_t end) {
    const auto place = [&](std::int32_t position) { return rows + (position - begin) * row_stride; };
    std::int32_t position = begin;
    for (; position < std::min(interior.first, end); ++position) {
      copy_taps(*this, n, output_y, position, place(position));
    }
    position = copy_interior(*this, n, output_y, position, std::min(interior.last, end), place(position), row_stride);
    for (; position < end; ++position) copy_taps(*this, n, output_y, position, place(position));
    rows += (end - begin) * row_stride;
  });
}

}  // namespace trefoil::cpu
