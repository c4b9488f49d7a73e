// The transforms of Winograd's F(4x4, 3x3) in integers, for processors that multiply 16 bits as fast as 8.
//
// The algorithm divides by the distances between its points. Here everything is multiplied through instead, so a result
// comes out as 900 times the true sum, and wraps around. That loses only two bits: 900 is 4 times 225, and an odd
// number has an inverse modulo 2^32. The usual points 0, 1, -1, 2 and -2 would lose six bits, because several of their
// distances are even. With -1/2 in place of -2, each point has just one even distance.
#pragma once

#include "cpu/kernels/gemm.h"

namespace trefoil::simd {
namespace {

template <class V>
struct IntegerTransforms {
  // Unsigned, so that they may wrap around.
  using Shorts = typename VectorOf<std::uint16_t, sizeof(typename V::Shorts)>::Type;
  using Words = typename VectorOf<std::uint32_t, sizeof(typename V::Ints)>::Type;
  using Octet = typename V::Octet;
  using Requantizer = typename V::Requantizer;
  static constexpr size_t kShorts = sizeof(Shorts) / sizeof(std::uint16_t);
  static constexpr size_t kHeaderBytes = 2 * sizeof(Octet) + sizeof(Requantizer);

  // No result is more than 14 times the largest input, so two passes over signed bytes end within 16 bits.
  TREFOIL_INLINE static void spread(const Shorts (&d)[6], Shorts (&r)[6]) {
    const Shorts odd = d[3] - d[1];
    const Shorts even = d[4] - d[2];
    const Shorts shared = 2 * even - 3 * d[3];
    r[0] = 2 * (d[0] - d[2] + even) - 3 * odd;
    r[1] = shared - 3 * d[2] + 2 * odd;
    r[2] = shared + 3 * d[2] - 2 * odd;
    r[3] = 2 * even + odd;
    r[4] = even - 2 * odd;
    r[5] = 2 * (d[5] - d[3] - odd) - 3 * even;
  }

  TREFOIL_INLINE static void gather(const Words (&m)[6], Words (&y)[4]) {
    const Words even = m[1] + m[2];
    const Words odd = m[1] - m[2];
    y[0] = m[0] + even + m[3] + 8 * m[4];
    y[1] = odd + 2 * m[3] - 4 * m[4];
    y[2] = even + 4 * m[3] + 2 * m[4];
    y[3] = m[5] + odd + 8 * m[3] - m[4];
  }

  template <class T>
  static void transform_input(const Byte* const* pixels, size_t channels, Byte* points, size_t stride) {
    constexpr std::uint16_t kCentre = std::is_signed_v<T> ? 0 : 128;
    for (size_t next = 0; next < channels; next += kShorts) {
      const size_t channel = block_start(next, kShorts, channels);
      Shorts columns[6][6];
      for (size_t x = 0; x < 6; ++x) {
        Shorts column[6];
        TREFOIL_UNROLL
        for (size_t y = 0; y < 6; ++y) {
          column[y] = reinterpret_cast<Shorts>(V::template load_shorts<T>(pixels[y * 6 + x] + channel)) - kCentre;
        }
        spread(column, columns[x]);
      }
      Byte* to = points + channel * sizeof(std::int16_t);
      for (size_t y = 0; y < 6; ++y) {
        Shorts row[6];
        spread({columns[0][y], columns[1][y], columns[2][y], columns[3][y], columns[4][y], columns[5][y]}, row);
        TREFOIL_UNROLL
        for (size_t x = 0; x < 6; ++x, to += stride) write(to, row[x]);
      }
    }
  }

  /// The sums of one vector of channels, for the 16 pixels. They are written an Octet apart.
  TREFOIL_INLINE static void recover_sums(const Byte* points, size_t stride, Words bias, Byte* sums) {
    constexpr std::uint32_t kInverse = 0x87654321;
    static_assert(kInverse * 225 == 1);
    Words rows[6][4];
    for (size_t y = 0; y < 6; ++y) {
      Words row[6];
      TREFOIL_UNROLL
      for (size_t x = 0; x < 6; ++x, points += stride) row[x] = read<Words>(points);
      gather(row, rows[y]);
    }
    for (size_t x = 0; x < 4; ++x) {
      Words column[4];
      gather({rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x], rows[5][x]}, column);
      TREFOIL_UNROLL
      for (size_t y = 0; y < 4; ++y) {
        const auto sum = reinterpret_cast<typename V::Ints>(column[y] * kInverse) >> 2;
        write(sums + (y * 4 + x) * sizeof(Octet), reinterpret_cast<Words>(sum) + bias);
      }
    }
  }

  static void transform_output(const WinogradOutputTask& shared_task) {
    const WinogradOutputTask task = shared_task;
    const Byte* header = task.bias;
    for (size_t next = 0; next < task.channels; next += 8, header += kHeaderBytes) {
      const size_t channel = block_start(next, 8, task.channels);
      alignas(Words) Byte sums[16][sizeof(Octet)];
      for (size_t at = 0; at < sizeof(Octet); at += sizeof(Words)) {
        recover_sums(task.points + channel * sizeof(std::int32_t) + at, task.stride, read<Words>(header + at),
                     reinterpret_cast<Byte*>(sums) + at);
      }
      const Requantizer factors = Requantizer::load(header + sizeof(Octet));
      with_rounding(read<Rounding>(header + sizeof(Octet) + sizeof(Requantizer)), [&](auto constant) {
        constexpr Rounding kRounding = decltype(constant)::kValue;
        const typename V::template Narrower<kRounding> narrower(task.epilogue);
        for (size_t pixel = 0; pixel < 16; pixel += 2) {
          narrower.store(factors.template apply<kRounding>(V::load_octet(sums[pixel])),
                         factors.template apply<kRounding>(V::load_octet(sums[pixel + 1])),
                         task.outputs[pixel] + channel, task.outputs[pixel + 1] + channel);
        }
      });
    }
  }
};

/// `Tile` multiplies int16 by int16, and keeps its sums.
template <class Tile>
constexpr IntegerWinogradKernel integer_winograd_kernel(const char* name, float macs_per_cycle) {
  using Transforms = IntegerTransforms<typename Tile::V>;
  return {gemm_kernel<Tile>(name, macs_per_cycle),
          Transforms::kShorts,
          Transforms::template transform_input<std::int8_t>,
          Transforms::template transform_input<std::uint8_t>,
          Transforms::Requantizer::format(),
          Transforms::kHeaderBytes,
          Transforms::transform_output};
}

}  // namespace
}  // namespace trefoil::simd
