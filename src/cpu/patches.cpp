#include "cpu/patches.h"

#include <cstring>

#include "cpu/windows.h"

namespace trefoil::cpu {
namespace {

using std::size_t;

// Null for a row of padding.
const std::byte* input_row(const Patches& patches, size_t image, std::int32_t y) {
  if (!patches.y.contains(y)) return nullptr;
  return patches.image + (image * patches.y.input + y) * patches.x.input * patches.pixel_stride;
}

const std::byte* input_pixel(const Patches& patches, const std::byte* row, std::int32_t x) {
  return row != nullptr && patches.x.contains(x) ? row + x * patches.pixel_stride : patches.padding;
}

// Copies whole vectors, and so a little too much; the next row of the window is then written over that.
template <size_t kFixedVectors>
void copy_segments(const std::byte* from, size_t from_stride, std::byte* to, size_t to_stride, size_t count,
                   size_t vectors) {
  constexpr size_t kVector = Patches::kOverrun;
#pragma GCC unroll 4
  for (; count > 0; --count, from += from_stride, to += to_stride) {
    for (size_t v = 0; v < (kFixedVectors > 0 ? kFixedVectors : vectors); ++v) {
      std::memcpy(to + v * kVector, from + v * kVector, kVector);
    }
  }
}

// One row of the window, for the output pixels from `first` to `last`.
void gather_window_row(const Patches& patches, const Interior& interior, const std::byte* row, std::int32_t first,
                       std::int32_t last, std::byte* to, size_t row_stride) {
  const WindowAxis& x = patches.x;
  const size_t vectors = divide_up(x.size * patches.depth, Patches::kOverrun);
  const std::int32_t fast_first = std::clamp(interior.first, first, last);
  std::int32_t fast_last = fast_first;
  if (row != nullptr && x.dilation == 1 && patches.depth == patches.pixel_stride) {
    const auto start = [&](std::int32_t position) { return row + x.source(position, 0) * patches.pixel_stride; };
    fast_last = std::clamp(interior.last, fast_first, last);
    while (fast_last > fast_first &&
           static_cast<size_t>(patches.image_end - start(fast_last - 1)) < vectors * Patches::kOverrun) {
      --fast_last;
    }
    if (fast_last > fast_first) {
      const auto copy = vectors == 1   ? copy_segments<1>
                        : vectors == 2 ? copy_segments<2>
                        : vectors == 3 ? copy_segments<3>
                                       : copy_segments<0>;
      copy(start(fast_first), x.stride * patches.pixel_stride, to + (fast_first - first) * row_stride, row_stride,
           fast_last - fast_first, vectors);
    }
  }
  const auto copy_taps = [&](std::int32_t begin, std::int32_t end) {
    for (std::int32_t position = begin; position < end; ++position) {
      for (std::int32_t tap = 0; tap < x.size; ++tap) {
        std::memcpy(to + (position - first) * row_stride + tap * patches.depth,
                    input_pixel(patches, row, x.source(position, tap)), patches.depth);
      }
    }
  };
  copy_taps(first, fast_first);
  copy_taps(fast_last, last);
}

}  // namespace

void Patches::point_at(size_t first, size_t count, size_t tile_rows, const std::byte** table) const {
  const Interior interior(x);
  const size_t step = x.stride * pixel_stride;
  const size_t taps = static_cast<size_t>(y.size) * x.size;
  size_t filled = 0;
  for_each_output_run(
      y, x, first, count, [&](size_t n, std::int32_t output_y, std::int32_t position, std::int32_t last) {
        while (position < last) {
          const auto pixels = static_cast<std::int32_t>(std::min<size_t>(tile_rows - filled, last - position));
          const bool is_interior = interior.contains(position) && interior.contains(position + pixels - 1);
          const std::byte** slots = table + filled;
          for (std::int32_t tap_y = 0; tap_y < y.size; ++tap_y) {
            const std::byte* row = input_row(*this, n, y.source(output_y, tap_y));
            for (std::int32_t tap_x = 0; tap_x < x.size; ++tap_x, slots += tile_rows) {
              if (is_interior && row != nullptr) {
                const std::byte* pixel = row + x.source(position, tap_x) * pixel_stride;
                for (std::int32_t i = 0; i < pixels; ++i) slots[i] = pixel + i * step;
              } else {
                for (std::int32_t i = 0; i < pixels; ++i)
                  slots[i] = input_pixel(*this, row, x.source(position + i, tap_x));
              }
            }
          }
          position += pixels;
          filled += pixels;
          if (filled == tile_rows) {
            table += taps * tile_rows;
            filled = 0;
          }
        }
      });
  for (size_t tap = 0; tap < taps && filled > 0; ++tap, table += tile_rows) {
    std::fill(table + filled, table + tile_rows, table[filled - 1]);
  }
}

void Patches::gather(size_t first, size_t count, std::byte* rows, size_t row_stride) const {
  const Interior interior(x);
  for_each_output_run(y, x, first, count, [&](size_t n, std::int32_t output_y, std::int32_t begin, std::int32_t end) {
    for (std::int32_t tap_y = 0; tap_y < y.size; ++tap_y) {
      gather_window_row(*this, interior, input_row(*this, n, y.source(output_y, tap_y)), begin, end,
                        rows + depth * tap_y * x.size, row_stride);
    }
    rows += (end - begin) * row_stride;
  });
}

}  // namespace trefoil::cpu
