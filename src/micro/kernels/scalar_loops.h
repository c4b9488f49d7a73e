// The inner loops over rows of elements, one element at a time. An instruction set inherits those that it cannot
// better.
#pragma once

#include "core/resize_sample.h"
#include "micro/kernels/scalar.h"
#include "reference/gate_functions.h"
#include "reference/resize.h"

namespace trefoil::micro {

template <Ending kEnding, class T>
TREFOIL_MICRO_INLINE T finish_one(const Finisher<kEnding, T>& finish, std::int32_t value, Multiplier factor) {
  std::int32_t values[] = {value};
  finish(values, factor.mantissa, factor.exponent);
  return static_cast<T>(values[0]);
}

/// The four pixels around one of a bilinear resize.
template <class T>
struct Corners {
  const T* pixels[2][2];  ///< by row, then column
  ResizeSample y;
  ResizeSample x;
};

struct ScalarLoops {
  static constexpr bool kMultipliesRuns = false;  ///< of integer patches; see PatchRun

  template <class T>
  static void maxima(const PoolWindow<T>& window, const OutputStage& stage, T* output) {
    scalar_maxima(window, 0, stage, output);
  }

  template <class T>
  static void add_four(const PoolWindow<T>& window, std::int32_t channel, std::int32_t (&sums)[4]) {
    scalar_add_four(window, channel, sums);
  }

  /// `b_step` is 1, or 0 for one factor for the whole row.
  template <Ending kEnding, class T>
  [[gnu::noinline]] static void multiply_elements(const BinaryPlan& plan, const T* a, const T* b, std::int32_t b_step,
                                                  T* output, std::int32_t count) {
    const Finisher<kEnding, T> finish(plan.stage);
    const Multiplier factor = plan.factor;
    const std::int32_t zeros[] = {plan.zero_points[0], plan.zero_points[1]};
    for (const T* const end = a + count; a != end; ++a, b += b_step) {
      *output++ = finish_one(finish, (*a - zeros[0]) * (*b - zeros[1]), factor);
    }
  }

  /// `positives` has the result for each input from the zero point up, and the slopes have no zero point.
  template <class T>
  [[gnu::noinline]] static void prelu(const BinaryPlan& plan, const std::uint8_t* positives, const T* input,
                                      const std::int16_t* slopes, T* output, std::int32_t count) {
    const Finisher<Ending::Saturated, T> finish(plan.stage);
    const Multiplier factor = plan.negative_factor;
    const std::int32_t zero_point = plan.zero_points[0];
    for (const T* const end = input + count; input != end; ++slopes) {
      const std::int32_t x = *input++ - zero_point;
      *output++ = x >= 0 ? static_cast<T>(positives[x]) : finish_one(finish, x * *slopes, factor);
    }
  }

  /// A softmax's exponentials are in a table, by how far an input is below the largest of its row.
  template <class T>
  static T largest(const T* input, std::int32_t count) {
    return *std::max_element(input, input + count);
  }
  template <class T>
  static std::uint64_t sum_exponentials(const std::int32_t* table, T largest, const T* input, std::int32_t count) {
    std::uint64_t sum = 0;
    for (std::int32_t i = 0; i < count; ++i) sum += static_cast<std::uint32_t>(table[largest - input[i]]);
    return sum;
  }
  template <class T>
  static void scale_exponentials(const std::int32_t* table, T largest, Multiplier factor, const OutputStage& stage,
                                 const T* input, T* output, std::int32_t count) {
    const Finisher<Ending::Clamped, T> finish(stage);
    for (std::int32_t i = 0; i < count; ++i) output[i] = finish_one(finish, table[largest - input[i]], factor);
  }

  template <class T>
  static void blend(const Corners<T>& shared, T* output, std::int32_t channels) {
    namespace typed = reference::typed;
    const Corners<T> corners = shared;
    for (std::int32_t c = 0; c < channels; ++c) {
      const auto along = [&](const T* const(&row)[2]) {
        return typed::blend(typed::widen(row[0][c]), typed::widen(row[1][c]), corners.x);
      };
      output[c] = typed::narrow<T>(typed::blend(along(corners.pixels[0]), along(corners.pixels[1]), corners.y));
    }
  }

  /// The sum wraps.
  static std::int32_t dot(std::int32_t sum, const std::int16_t* a, const std::int16_t* b, std::int32_t count) {
    for (const std::int16_t* const end = a + count; a != end;) {
      sum = wrapping_add(sum, *a++ * *b++);
      // Or Clang reads two neighbours as one word, at any address.
      asm("" : "+r"(sum));
    }
    return sum;
  }

  // These two work in place, on an array with room for a multiple of eight.
  [[gnu::noinline]] static void logistic(std::int16_t* values, std::int32_t count) {
    for (; count > 0; --count, ++values) *values = static_cast<std::int16_t>(reference::typed::gate_logistic(*values));
  }
  [[gnu::noinline]] static void tanh(std::int16_t* values, std::int32_t count, int fraction_bits) {
    for (; count > 0; --count, ++values) {
      *values = static_cast<std::int16_t>(reference::typed::gate_tanh(*values, fraction_bits));
    }
  }
};

}  // namespace trefoil::micro
