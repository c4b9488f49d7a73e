// From a camera's frame to a tensor. src/reference/camera.cpp specifies the arithmetic.
//
// Besides the usual operations, V has:
//   gather_words(base, offsets)           in each lane, the four bytes that start at base[offset]
//   shuffle_words(base, offsets, places)  for each four lanes, bytes from the 16 at base[offset] of the first
//   pair_products(a, b)                   in each lane, the sum of the products of the two int16 of `a` and of `b`
//   ColumnSums                            the weighted sums of kColumns columns of bytes, to which rows are added in
//   pairs
#pragma once

#include <utility>

#include "cpu/kernels/basics.h"
#include "cpu/kernels/camera_signatures.h"

namespace trefoil::simd {
namespace {

template <class V>
struct Camera {
  using Ints = typename V::Ints;
  using Words = typename VectorOf<std::uint32_t, sizeof(Ints)>::Type;
  using Floats = typename V::Floats::Vector;
  using ColumnSums = typename V::ColumnSums;

  static constexpr CameraKernels kernels(const char* name) {
    return {name, V::kLanes, filter_columns, filter_row, convert, sample_rgb, store};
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

  TREFOIL_INLINE static Ints low_halves(Words low, Words high) {
    return reinterpret_cast<Ints>((low & 0xFFFFU) | high << 16);
  }
  TREFOIL_INLINE static Ints high_halves(Words low, Words high) {
    return reinterpret_cast<Ints>(low >> 16 | (high & 0xFFFF0000U));
  }

  static void shuffle_groups(const std::int16_t* row, RowFilter filter, std::int32_t* samples) {
    const std::int32_t* packed = filter.packed;
    for (size_t at = 0; at < filter.groups * V::kLanes; at += V::kLanes) {
      const std::int32_t* offsets = packed;
      const auto places = read<Ints>(packed + V::kLanes);
      Ints sum = V::pair_products(V::shuffle_words(row, offsets, places), read<Ints>(packed + 2 * V::kLanes));
      packed += 3 * V::kLanes;
      for (size_t tap = 2; tap < filter.taps; tap += 2, packed += V::kLanes) {
        sum += V::pair_products(V::shuffle_words(row + tap * filter.pixel_stride, offsets, places), read<Ints>(packed));
      }
      write(samples + at, without_bits<kTapBits>(sum));
    }
  }

  // One word holds two taps if a channel's samples are adjacent, and else one tap of two channels.
  template <bool kAdjacent>
  TREFOIL_INLINE static void gather_groups(const std::int16_t* row, RowFilter filter, std::int32_t* samples,
                                           std::int32_t* next) {
    const std::int32_t* packed = filter.packed;
    for (size_t at = 0; at < filter.groups * V::kLanes; at += V::kLanes) {
      const std::int32_t* offsets = packed;
      packed += V::kLanes;
      Ints sum{};
      Ints next_sum{};
      for (size_t tap = 0; tap < filter.taps; tap += 2, packed += V::kLanes) {
        const auto weights = read<Ints>(packed);
        const std::int16_t* from = row + tap * filter.pixel_stride;
        if constexpr (kAdjacent) {
          sum += V::pair_products(V::gather_words(from, offsets), weights);
        } else {
          const auto even = reinterpret_cast<Words>(V::gather_words(from, offsets));
          const auto odd = reinterpret_cast<Words>(V::gather_words(from + filter.pixel_stride, offsets));
          sum += V::pair_products(low_halves(even, odd), weights);
          next_sum += V::pair_products(high_halves(even, odd), weights);
        }
      }
      write(samples + at, without_bits<kTapBits>(sum));
      if (!kAdjacent && next != nullptr) write(next + at, without_bits<kTapBits>(next_sum));
    }
  }

  static void filter_row(const std::int16_t* row, const RowFilter& filter, std::int32_t* samples, std::int32_t* next) {
    if (filter.shuffles) {
      shuffle_groups(row, filter, samples);
      if (next != nullptr) shuffle_groups(row + 1, filter, next);
    } else if (filter.pixel_stride == 1) {
      gather_groups<true>(row, filter, samples, next);
    } else {
      gather_groups<false>(row, filter, samples, next);
    }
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

  static void sample_rgb(const RgbRows& shared_rows, const RowFilter& shared_filter, std::uint32_t* pixels) {
    const RgbRows from = shared_rows;
    const RowFilter filter = shared_filter;
    const Ints row_weights = Ints{} + (from.weights[0] | from.weights[1] << 16);
    for (size_t at = 0; at < filter.groups * V::kLanes; at += V::kLanes) {
      const std::int32_t* offsets = filter.packed + 2 * at;
      const auto gather = [&](int row, size_t tap) {
        return reinterpret_cast<Words>(V::gather_words(from.rows[row] + tap * filter.pixel_stride, offsets));
      };
      const auto join_levels = [&](auto level) {
        write(pixels + at,
              level(0) << 8 * from.colors[0] | level(1) << 8 * from.colors[1] | level(2) << 8 * from.colors[2]);
      };
      if (filter.taps == 1) {
        join_levels([words = gather(0, 0)](int byte) { return words >> 8 * byte & 0xFFU; });
        continue;
      }
      const Words corners[2][2] = {{gather(0, 0), gather(1, 0)}, {gather(0, 1), gather(1, 1)}};
      join_levels([&](int byte) __attribute__((always_inline)) {
        const auto column = [&](int tap) {
          const auto& [upper, lower] = corners[tap];
          const Ints pairs = byte < 2 ? low_halves(upper, lower) >> 8 * byte : high_halves(upper, lower);
          return without_bits<kTapBits - kSampleBits>(V::pair_products(pairs & 0xFF00FF, row_weights));
        };
        const Ints sum = V::pair_products(column(0) | column(1) << 16, read<Ints>(offsets + V::kLanes));
        return without_bits<kSampleBits>(without_bits<kTapBits>(sum));
      });
    }
  }

  // From pixel `first` of each row on.
  template <class Element>
  static void store_by_table(const PixelBlock block, const std::uint32_t* table, size_t first) {
    for (size_t row = 0; row < block.rows; ++row) {
      const std::uint32_t* from = block.pixels + row * block.row_step;
      Element* to = reinterpret_cast<Element*>(block.output) + row * block.output_row_step;
      for (size_t i = first; i < block.width; ++i) {
        const std::uint32_t pixel = from[i * block.pixel_step];
        Element* red = to + i * block.output_pixel_step;
        write(red, static_cast<Element>(table[pixel & 0xFF]));
        write(red + block.output_color_step, static_cast<Element>((table + 256)[pixel >> 8 & 0xFF]));
        write(red + 2 * block.output_color_step, static_cast<Element>((table + 512)[pixel >> 16]));
      }
    }
  }

  // These two return how many pixels of each row they have stored. Here, a pixel's fourth byte is overwritten by the
  // next one, and so a row's last pixel is left out.
  static size_t store_flipped(const PixelBlock block, const std::uint32_t* table) {
    const std::uint32_t flips = (table[0] & 0xFF) | (table[256] & 0xFF) << 8 | (table[512] & 0xFF) << 16;
    for (size_t row = 0; row < block.rows; ++row) {
      const std::uint32_t* from = block.pixels + row * block.row_step;
      Byte* to = block.output + row * block.output_row_step;
#pragma GCC unroll 4
      for (size_t i = 0; i < block.width - 1; ++i) write(to + 3 * i, from[i * block.pixel_step] ^ flips);
    }
    return block.width - 1;
  }

  // A vector of pixels makes three vectors of elements. `kLane` numbers the lanes.
  template <bool kPlanar, size_t... kLane>
  static size_t store_affine(const PixelBlock block, const Normalization& normalization,
                             std::index_sequence<kLane...> /*lanes*/) {
    const auto color = [](size_t part, size_t lane) { return kPlanar ? part : (part * V::kLanes + lane) % 3; };
    Floats means[3];
    Floats scales[3];
    for (size_t part = 0; part < 3; ++part) {
      means[part] = Floats{normalization.mean[color(part, kLane)]...};
      scales[part] = Floats{normalization.scale[color(part, kLane)]...};
    }
    const std::int32_t offsets[] = {static_cast<std::int32_t>(kLane * block.pixel_step)...};
    const size_t width = block.width / V::kLanes * V::kLanes;
    for (size_t row = 0; row < block.rows; ++row) {
      float* to = reinterpret_cast<float*>(block.output) + row * block.output_row_step;
      for (size_t i = 0; i < width; i += V::kLanes) {
        const std::uint32_t* from = block.pixels + row * block.row_step + i * block.pixel_step;
        const Ints pixels = block.pixel_step == 1 ? read<Ints>(from) : V::gather_words(from, offsets);
        TREFOIL_UNROLL
        for (size_t part = 0; part < 3; ++part) {
          const Ints spread = kPlanar ? pixels : Ints{pixels[(part * V::kLanes + kLane) / 3]...};
          const Ints levels = spread >> Ints{static_cast<std::int32_t>(8 * color(part, kLane))...} & 0xFF;
          write(to + (kPlanar ? i + part * block.output_color_step : 3 * i + part * V::kLanes),
                (__builtin_convertvector(levels, Floats) - means[part]) * scales[part]);
        }
      }
    }
    return width;
  }

  static void store(const PixelBlock& block, const Normalization& normalization) {
    constexpr std::make_index_sequence<V::kLanes> kAllLanes;
    const bool is_planar = block.output_pixel_step == 1;
    size_t done = 0;
    if (normalization.method == Normalization::Method::Affine) {
      done = is_planar ? store_affine<true>(block, normalization, kAllLanes)
                       : store_affine<false>(block, normalization, kAllLanes);
    } else if (normalization.method == Normalization::Method::Flip && !is_planar) {
      done = store_flipped(block, normalization.table);
    }
    if (normalization.element_size == 1) return store_by_table<std::uint8_t>(block, normalization.table, done);
    if (normalization.element_size == 2) return store_by_table<std::uint16_t>(block, normalization.table, done);
    store_by_table<std::uint32_t>(block, normalization.table, done);
  }
};

}  // namespace
}  // namespace trefoil::simd
