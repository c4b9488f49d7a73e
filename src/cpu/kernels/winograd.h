// The transforms of Winograd's F(4x4, 3x3) and F(4, 3), on the points that signatures.h names.
#pragma once

#include "cpu/kernels/basics.h"

namespace trefoil::simd {
namespace {

template <class Real>
struct Winograd {
  using Vector = typename Real::Vector;
  static constexpr auto kA = static_cast<float>(kWinogradInnerPoint);
  static constexpr auto kB = static_cast<float>(kWinogradOuterPoint);

  TREFOIL_INLINE static Vector plus(Vector sum, float factor, Vector x) {
    return Real::multiply_add(sum, x, Real::splat(factor));
  }

  // Written with a^2 = 1/2 and b^2 = 2.
  TREFOIL_INLINE static void spread(const Vector (&d)[6], Vector (&r)[6]) {
    const Vector even_a = plus(d[4], -2, d[2]);
    const Vector odd_a = plus(d[3], -2, d[1]) * kA;
    const Vector even_b = plus(d[4], -0.5F, d[2]);
    const Vector odd_b = plus(d[3], -0.5F, d[1]) * kB;
    r[0] = plus(d[0] + d[4], -2.5F, d[2]);
    r[1] = even_a + odd_a;
    r[2] = even_a - odd_a;
    r[3] = even_b + odd_b;
    r[4] = even_b - odd_b;
    r[5] = plus(d[1] + d[5], -2.5F, d[3]);
  }

  TREFOIL_INLINE static void gather(const Vector (&m)[6], Vector (&y)[4]) {
    const Vector even_a = m[1] + m[2];
    const Vector odd_a = m[1] - m[2];
    const Vector even_b = m[3] + m[4];
    const Vector odd_b = m[3] - m[4];
    y[0] = m[0] + even_a + even_b;
    y[1] = plus(odd_a * kA, kB, odd_b);
    y[2] = plus(even_b + even_b, 0.5F, even_a);
    y[3] = plus(plus(m[5], kA / 2, odd_a), 2 * kB, odd_b);
  }

  [[gnu::flatten]] static void transform_input(const Byte* const* pixels, size_t channels, Byte* points,
                                               size_t stride) {
    for (size_t next = 0; next < channels; next += Real::kLanes) {
      const size_t offset = block_start(next, Real::kLanes, channels) * sizeof(float);
      Vector columns[6][6];
      TREFOIL_UNROLL
      for (size_t x = 0; x < 6; ++x) {
        Vector column[6];
        TREFOIL_UNROLL
        for (size_t y = 0; y < 6; ++y) column[y] = Real::load(pixels[y * 6 + x] + offset);
        spread(column, columns[x]);
      }
      Byte* to = points + offset;
      TREFOIL_UNROLL
      for (size_t y = 0; y < 6; ++y) {
        Vector row[6];
        spread({columns[0][y], columns[1][y], columns[2][y], columns[3][y], columns[4][y], columns[5][y]}, row);
        TREFOIL_UNROLL
        for (size_t x = 0; x < 6; ++x) Real::store(to + (y * 6 + x) * stride, row[x]);
      }
    }
  }

  [[gnu::flatten]] static void transform_output(const WinogradOutputTask& shared_task) {
    const WinogradOutputTask task = shared_task;
    for (size_t next = 0; next < task.channels; next += Real::kLanes) {
      const size_t offset = block_start(next, Real::kLanes, task.channels) * sizeof(float);
      Vector rows[6][4];
      const Byte* from = task.points + offset;
      TREFOIL_UNROLL
      for (size_t y = 0; y < 6; ++y) {
        Vector row[6];
        TREFOIL_UNROLL
        for (size_t x = 0; x < 6; ++x) row[x] = Real::load(from + (y * 6 + x) * task.stride);
        gather(row, rows[y]);
      }
      const Vector bias = Real::load(task.bias + offset);
      TREFOIL_UNROLL
      for (size_t x = 0; x < 4; ++x) {
        Vector column[4];
        gather({rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x], rows[5][x]}, column);
        finish<4>(task, column, bias, x, offset);
      }
    }
  }

  [[gnu::flatten]] static void transform_row_input(const Byte* const* pixels, size_t channels, Byte* points,
                                                   size_t stride) {
    const Byte* const from[] = {pixels[0], pixels[1], pixels[2], pixels[3], pixels[4], pixels[5]};
    for (size_t next = 0; next < channels; next += Real::kLanes) {
      const size_t offset = block_start(next, Real::kLanes, channels) * sizeof(float);
      Vector row[6], spreads[6];
      TREFOIL_UNROLL
      for (size_t x = 0; x < 6; ++x) row[x] = Real::load(from[x] + offset);
      spread(row, spreads);
      TREFOIL_UNROLL
      for (size_t x = 0; x < 6; ++x) Real::store(points + x * stride + offset, spreads[x]);
    }
  }

  [[gnu::flatten]] static void transform_row_output(const WinogradOutputTask& shared_task) {
    const WinogradOutputTask task = shared_task;
    for (size_t next = 0; next < task.channels; next += Real::kLanes) {
      const size_t offset = block_start(next, Real::kLanes, task.channels) * sizeof(float);
      Vector row[6], results[4];
      TREFOIL_UNROLL
      for (size_t x = 0; x < 6; ++x) row[x] = Real::load(task.points + x * task.stride + offset);
      gather(row, results);
      finish<1>(task, results, Real::load(task.bias + offset), 0, offset);
    }
  }

  /// For column `x` of a tile that is kWidth wide.
  template <size_t kWidth>
  TREFOIL_INLINE static void finish(const WinogradOutputTask& task, Vector (&column)[4], Vector bias, size_t x,
                                    size_t offset) {
    const auto update = [&](auto change) {
      TREFOIL_UNROLL
      for (size_t y = 0; y < 4; ++y) column[y] = change(column[y], y * kWidth + x);
    };
    const Epilogue& epilogue = task.epilogue;
    update([&](Vector value, size_t /*pixel*/) { return value + bias; });
    if (task.addends != nullptr) {
      update([&](Vector value, size_t pixel) { return value + Real::load(task.addends[pixel] + offset); });
    }
    if (epilogue.has_slopes) {
      update([&](Vector value, size_t /*pixel*/) { return Real::prelu(value, Real::load(task.slopes + offset)); });
    }
    if (epilogue.has_bounds) {
      update([&](Vector value, size_t /*pixel*/) {
        return Real::clamp(value, Real::splat(epilogue.stage.lower), Real::splat(epilogue.stage.upper));
      });
    }
    TREFOIL_UNROLL
    for (size_t y = 0; y < 4; ++y) Real::store(task.outputs[y * kWidth + x] + offset, column[y]);
  }

  static constexpr WinogradKernels kernels() {
    return {Real::kLanes, transform_input, transform_output, transform_row_input, transform_row_output};
  }
};

}  // namespace
}  // namespace trefoil::simd
