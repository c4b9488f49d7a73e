// From a camera's frame to a tensor. src/reference/camera.cpp specifies the arithmetic.
//
// Besides the usual operations, V has:
//   gather_words(base, offsets)   in each lane, the two int16 that start at base[offset]
//   pair_products(a, b)           in each lane, the sum of the products of those of `a` and `b`
//   ColumnSums                    the weighted sums of kColumns columns of bytes, to which rows are added in pairs
#pragma once

#include "cpu/kernels/basics.h"
#include "cpu/kernels/camera_signatures.h"

namespace trefoil::simd {
namespace {

template <class V>
struct Camera {
  using Ints = typename V::Ints;
  using Words = typename VectorOf<std::uint32_t, sizeof(Ints)>::Type;
  using ColumnSums = typename V::ColumnSums;

  static constexpr CameraKernels kernels(const char* name) {
    return {name, V::kLanes, filter_columns, filter_row, convert, store};
  }

  template <int kBits, class T>
  TREFOIL_INLINE static T without_bits(T value) {
    return (value + (1 << (kBits - 1))) >> kBits;
  }

  static void filter_columns(const std::uint8_t* first_row, size_t row_stride, const std::int32_t* weights, size_t taps,
                             size_t count, std::int16_t* row) {
    constexpr size_t kColumns = ColumnSums::kColumns;
    const auto for_blocks = [count](auto filter_block) {
      for (size_t at = 0; at < count - kColumns; at += kColumns) filter_block(at);
      filter_block(count - kColumns);
    };
    if (count < kColumns) {
      for (size_t at = 0; at < count; ++at) {
        std::int32_t sum = 0;
        for (size_t tap = 0; tap < taps; ++tap) sum += weights[tap] * first_row[tap * row_stride + at];
        row[at] = static_cast<std::int16_t>(without_bits<kTapBits - kSampleBits>(sum));
      }
    } else if (taps == 1) {
      for_blocks([=](size_t at) {
        TREFOIL_UNROLL
        for (size_t part = 0; part < kColumns; part += 2 * V::kLanes) {
          write(row + at + part, V::template load_shorts<std::uint8_t>(first_row + at + part) << kSampleBits);
        }
      });
    } else if (taps == 2) {
      for_blocks([=, upper = weights[0], lower = weights[1]](size_t at) {
        ColumnSums sums;
        sums.add(first_row + at, upper, first_row + row_stride + at, lower);
        sums.store(row + at);
      });
    } else {
      for_blocks([=](size_t at) {
        ColumnSums sums;
        const std::uint8_t* from = first_row + at;
        for (size_t tap = 0; tap + 1 < taps; tap += 2) {
          sums.add(from + tap * row_stride, weights[tap], from + (tap + 1) * row_stride, weights[tap + 1]);
        }
        if (taps % 2 != 0) sums.add(from + (taps - 1) * row_stride, weights[taps - 1], from, 0);
        sums.store(row + at);
      });
    }
  }

  // One word holds two taps if a channel's samples are adjacent, and else one tap of two channels.
  template <bool kAdjacent>
  TREFOIL_INLINE static void filter_groups(const std::int16_t* row, RowFilter filter, std::int32_t* samples,
                                           std::int32_t* next) {
    const std::int32_t* packed = filter.packed;
    for (size_t at = 0; at < filter.groups * V::kLanes; at += V::kLanes) {
      const std::int32_t* offsets = packed;
      packed += V::kLanes;
      Ints sum{};
      Ints next_sum{};
      for (size_t pair = 0; pair < filter.pairs; ++pair, packed += V::kLanes) {
        const auto weights = read<Ints>(packed);
        const std::int16_t* from = row + 2 * pair * filter.pixel_stride;
        if constexpr (kAdjacent) {
          sum += V::pair_products(V::gather_words(from, offsets), weights);
        } else {
          const auto even = reinterpret_cast<Words>(V::gather_words(from, offsets));
          const auto odd = reinterpret_cast<Words>(V::gather_words(from + filter.pixel_stride, offsets));
          sum += V::pair_products(reinterpret_cast<Ints>((even & 0xFFFFU) | odd << 16), weights);
          next_sum += V::pair_products(reinterpret_cast<Ints>(even >> 16 | (odd & 0xFFFF0000U)), weights);
        }
      }
      write(samples + at, without_bits<kTapBits>(sum));
      if (!kAdjacent && next != nullptr) write(next + at, without_bits<kTapBits>(next_sum));
    }
  }

  static void filter_row(const std::int16_t* row, const RowFilter& filter, std::int32_t* samples, std::int32_t* next) {
    if (filter.pixel_stride == 1) return filter_groups<true>(row, filter, samples, next);
    filter_groups<false>(row, filter, samples, next);
  }

  static void convert(const std::int32_t* const* channels, size_t groups, const YuvMatrix* matrix,
                      std::uint32_t* pixels) {
    const std::int32_t* const from[] = {channels[0], channels[1], channels[2]};
    if (matrix == nullptr) {
      for (size_t at = 0; at < groups * V::kLanes; at += V::kLanes) {
        const auto level = [&](int c) { return without_bits<kSampleBits>(read<Ints>(from[c] + at)); };
        write(pixels + at, level(0) | level(1) << 8 | level(2) << 16);
      }
      return;
    }
    const YuvMatrix m = *matrix;
    for (size_t at = 0; at < groups * V::kLanes; at += V::kLanes) {
      const Ints luma = read<Ints>(from[0] + at) * m.luma;
      const auto u = read<Ints>(from[1] + at);
      const auto v = read<Ints>(from[2] + at);
      const auto level = [&](Ints chroma) {
        return lesser(greater((luma + chroma) >> (kYuvMatrixBits + kSampleBits), Ints{}), Ints{} + 255);
      };
      write(pixels + at, level(v * m.red_v + m.red_bias) | level(u * m.green_u + v * m.green_v + m.green_bias) << 8 |
                             level(u * m.blue_u + m.blue_bias) << 16);
    }
  }

  template <class Element>
  static void store_elements(const PixelBlock block) {
    const std::uint32_t* levels = block.levels;
    const std::int32_t offsets[] = {block.color_offsets[0], block.color_offsets[1], block.color_offsets[2]};
    for (size_t row = 0; row < block.rows; ++row) {
      const std::uint32_t* from = block.pixels + row * block.row_step;
      Element* to = reinterpret_cast<Element*>(block.output) + row * block.output_row_step;
      for (size_t left = block.width; left > 0; --left, from += block.pixel_step, to += block.output_pixel_step) {
        const std::uint32_t pixel = *from;
        write(to + offsets[0], static_cast<Element>(levels[pixel & 0xFF]));
        write(to + offsets[1], static_cast<Element>((levels + 256)[pixel >> 8 & 0xFF]));
        write(to + offsets[2], static_cast<Element>((levels + 512)[pixel >> 16]));
      }
    }
  }

  static void store(const PixelBlock& block) {
    if (block.element_size == 1) return store_elements<std::uint8_t>(block);
    if (block.element_size == 2) return store_elements<std::uint16_t>(block);
    store_elements<std::uint32_t>(block);
  }
};

}  // namespace
}  // namespace trefoil::simd
