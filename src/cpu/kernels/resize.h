// Bilinear resizing, one axis at a time. src/reference/resize.cpp specifies the arithmetic.
#pragma once

#include <limits>

#include "cpu/kernels/widened.h"

namespace trefoil::simd {
namespace {

template <class Lanes, class Vector>
TREFOIL_INLINE Vector blend(Vector low, Vector high, const ResizeSample& sample) {
  if constexpr (kIsReal<typename Lanes::Element>) {
    return Lanes::Real::multiply_add(low * (1 - sample.fraction), high, Lanes::Real::splat(sample.fraction));
  } else {
    return low + (((high - low) * sample.fixed_fraction + (1 << (kResizeFractionBits - 1))) >> kResizeFractionBits);
  }
}

/// Bytes gain eight fraction bits.
template <class Lanes, class Vector>
TREFOIL_INLINE Vector widen_for_blend(Vector x) {
  return sizeof(typename Lanes::Element) == 1 ? x * 256 : x;
}

/// For pixels of at least one vector. The last vector of each may overlap the one before.
template <class Lanes>
TREFOIL_INLINE void blend_stored_columns(const Byte* input, size_t channels, const ResizeSample* samples, size_t width,
                                         typename Lanes::Wide* output) {
  constexpr size_t kSize = sizeof(typename Lanes::Element);
  for (size_t x = 0; x < width; ++x, output += channels) {
    const ResizeSample sample = samples[x];
    const Byte* low = input + sample.low * channels * kSize;
    const Byte* high = input + sample.high * channels * kSize;
    const auto put = [&](size_t c) {
      write(output + c, blend<Lanes>(widen_for_blend<Lanes>(Lanes::load(low + c * kSize)),
                                     widen_for_blend<Lanes>(Lanes::load(high + c * kSize)), sample));
    };
    for (size_t c = 0; c + Lanes::kLanes < channels; c += Lanes::kLanes) put(c);
    put(channels - Lanes::kLanes);
  }
}

/// The same for bytes, with pixels of at least one block. Leaving their eight fraction bits out of the product changes
/// no result.
template <class V, class T>
TREFOIL_INLINE void blend_byte_columns(const Byte* input, size_t channels, const ResizeSample* samples, size_t width,
                                       std::int32_t* output) {
  constexpr size_t kBlock = 4 * V::kLanes;
  constexpr int kShift = kResizeFractionBits - 8;
  for (size_t x = 0; x < width; ++x, output += channels) {
    const ResizeSample sample = samples[x];
#pragma GCC unroll 1
    for (size_t next = 0; next < channels; next += kBlock) {
      const size_t c = block_start(next, kBlock, channels);
      typename V::Ints low[4], high[4];
      V::template load_block<T>(input + sample.low * channels + c, 0, low);
      V::template load_block<T>(input + sample.high * channels + c, 0, high);
      TREFOIL_UNROLL
      for (size_t v = 0; v < 4; ++v) {
        write(output + c + v * V::kLanes,
              low[v] * 256 + (((high[v] - low[v]) * sample.fixed_fraction + (1 << (kShift - 1))) >> kShift));
      }
    }
  }
}

// A row whose pixels are narrow, or are used several times, is first widened into a buffer with slack, so that each
// pixel can be read as whole vectors. Each also writes whole vectors, and the next overwrites what was too much.
template <class V, class Lanes>
void blend_columns(const Byte* input, size_t input_width, size_t channels, const ResizeSample* samples, size_t width,
                   void* wide_input, void* wide_output) {
  using Vector = typename Lanes::Vector;
  constexpr size_t kSize = sizeof(typename Lanes::Element);
  auto* row = static_cast<typename Lanes::Wide*>(wide_input);
  auto* output = static_cast<typename Lanes::Wide*>(wide_output);
  if constexpr (kSize == 1) {
    if (channels >= 4 * Lanes::kLanes && width < input_width) {
      return blend_byte_columns<V, typename Lanes::Element>(input, channels, samples, width, output);
    }
  }
  if (channels >= Lanes::kLanes && (kSize == sizeof(float) || width < input_width)) {
    return blend_stored_columns<Lanes>(input, channels, samples, width, output);
  }
  const size_t count = input_width * channels;
  size_t at = 0;
  const auto put = [&](Vector value) { write(row + at, widen_for_blend<Lanes>(value)); };
  for (; at + Lanes::kLanes <= count; at += Lanes::kLanes) put(Lanes::load(input + at * kSize));
  put(load_some<Lanes>(input + at * kSize, count - at));
  write(row + at + Lanes::kLanes, Vector{});

  for (size_t x = 0; x < width; ++x, output += channels) {
    const ResizeSample sample = samples[x];
    const auto* low = row + sample.low * channels;
    const auto* high = row + sample.high * channels;
    for (size_t c = 0; c < channels; c += Lanes::kLanes) {
      write(output + c, blend<Lanes>(read<Vector>(low + c), read<Vector>(high + c), sample));
    }
  }
}

template <class V, class Lanes>
void blend_rows(const void* low, const void* high, const ResizeSample& shared_sample, Byte* output, size_t count) {
  using Vector = typename Lanes::Vector;
  using Wide = typename Lanes::Wide;
  constexpr size_t kSize = sizeof(typename Lanes::Element);
  const ResizeSample sample = shared_sample;
  const auto result = [&](Vector from, Vector to) {
    const Vector value = blend<Lanes>(from, to, sample);
    if constexpr (kSize == 1) return (value + 128) >> 8;
    return value;
  };
  const auto* lows = static_cast<const Wide*>(low);
  const auto* highs = static_cast<const Wide*>(high);
  size_t at = 0;
  if constexpr (kSize == 1 && V::kLanes > 4) {
    // Narrowing a wide vector takes shuffles across its halves, which four vectors can share.
    using T = typename Lanes::Element;
    constexpr OutputStage kWholeRange{0, 0, 0, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
    for (const size_t end = count - count % (4 * V::kLanes); at != end; at += 4 * V::kLanes) {
      Vector block[4];
      TREFOIL_UNROLL
      for (size_t v = 0; v < 4; ++v)
        block[v] = result(read<Vector>(lows + at + v * V::kLanes), read<Vector>(highs + at + v * V::kLanes));
      V::template store_block<T>(output + at, block, kWholeRange);
    }
  }
  for (; at + Lanes::kLanes <= count; at += Lanes::kLanes) {
    Lanes::store(output + at * kSize, result(read<Vector>(lows + at), read<Vector>(highs + at)));
  }
  Vector from{};
  Vector to{};
  for (size_t lane = 0; at + lane < count; ++lane) {
    from[lane] = lows[at + lane];
    to[lane] = highs[at + lane];
  }
  store_some<Lanes>(output + at * kSize, result(from, to), count - at);
}

}  // namespace
}  // namespace trefoil::simd
