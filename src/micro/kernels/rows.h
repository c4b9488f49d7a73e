// The tuned kernels that work along rows of elements, for any instruction set. An element is read before its result is
// written, so an output may be an input.
#pragma once

#include "micro/kernels/scalar_loops.h"
#include "reference/binary.h"
#include "reference/softmax.h"

namespace trefoil::micro {

/// Calls visit(offsets of the inputs, output) for each run of the innermost axis.
template <class T, class Visit>
TREFOIL_MICRO_INLINE void for_each_row(const Loop& loop, T* output, Visit visit) {
  for (std::int32_t row = 0, rows = loop.rows(); row < rows; ++row, output += loop.inner().extent) {
    visit(loop.row_offsets(row), output);
  }
}

/// Both inputs move along the innermost axis.
template <class Isa, Ending kEnding, class T>
void add(const BinaryPlan& plan, const T* a, const T* b, T* output) {
  for_each_row(plan.loop, output,
               [&](const Loop::Offsets& at, T* row) { Isa::template add<kEnding>(plan, a + at[0], b + at[1], row); });
}

/// The first input moves along the innermost axis.
template <class Isa, Ending kEnding, class T>
[[gnu::noinline]] void multiply(const BinaryPlan& plan, const T* a, const T* b, T* output) {
  const Loop::Axis& inner = plan.loop.inner();
  for_each_row(plan.loop, output, [&](const Loop::Offsets& at, T* row) {
    Isa::template multiply_elements<kEnding>(plan, a + at[0], b + at[1], inner.strides[1], row, inner.extent);
  });
}

/// For bytes, and constant slopes that repeat every `period` elements.
template <class Isa, class T>
[[gnu::noinline]] void prelu(const BinaryPlan& plan, const std::uint8_t* positives, const T* input,
                             const std::int16_t* slopes, std::int32_t period, T* output) {
  for (std::int32_t at = 0, count = plan.loop.count(); at < count; at += period) {
    Isa::prelu(plan, positives, input + at, slopes, output + at, std::min(period, count - at));
  }
}

/// The same sum with at least 33 fraction bits, so that only the high word of a total has to be rounded.
constexpr WeightedSum with_long_fraction(WeightedSum sum) {
  const std::int32_t more = std::max<std::int32_t>(33 - sum.shift, 0);
  return {{sum.lifts[0] + more, sum.lifts[1] + more}, {sum.weights[0], sum.weights[1]}, sum.shift + more};
}

/// Whether the plan is an Add2D of int8 that sloped_add can run.
inline bool suits_sloped_add(const BinaryPlan& plan) {
  const auto fits = [](const WeightedSum& sum, std::int32_t input_bits) {
    const WeightedSum raised = with_long_fraction(sum);
    return std::max(raised.lifts[0], raised.lifts[1]) + input_bits <= 30;
  };
  const Loop::Offsets& strides = plan.loop.inner().strides;
  return plan.type == DataType::QASYMM8_SIGNED && plan.negatives != BinaryPlan::Negatives::Keep && strides[0] == 1 &&
         strides[1] == 1 && fits(plan.sum, 8) &&
         fits(plan.negative_sum, plan.negatives == BinaryPlan::Negatives::Slopes ? 16 : 8);
}

/// Add2D with a leak, or else with slopes. Helium has no lanes of 64 bits to add in, so every core runs this.
template <class T>
[[gnu::noinline]] void sloped_add(const BinaryPlan& plan, const T* first, const T* second, const T* slopes, T* output) {
  const auto total_of = [](const WeightedSum& sum, std::int32_t a, std::int32_t b) {
    const auto lifted = [](std::uint32_t x, std::int32_t lift) {
      return std::int64_t{static_cast<std::int32_t>(x << lift)};
    };
    return lifted(a, sum.lifts[0]) * sum.weights[0] + lifted(b, sum.lifts[1]) * sum.weights[1];
  };
  const Finisher<Ending::Clamped, T> finish(plan.stage);
  const Loop::Axis inner = plan.loop.inner();
  const WeightedSum sum = with_long_fraction(plan.sum);
  const WeightedSum negative_sum = with_long_fraction(plan.negative_sum);
  const bool has_slopes = plan.negatives == BinaryPlan::Negatives::Slopes;
  const std::int32_t zeros[] = {plan.zero_points[0], plan.zero_points[1], plan.zero_points[2]};
  for_each_row(plan.loop, output, [&](const Loop::Offsets& at, T* row) {
    for (std::int32_t i = 0; i < inner.extent; ++i) {
      const std::int32_t a = first[at[0] + i] - zeros[0];
      const std::int32_t b = second[at[1] + i] - zeros[1];
      std::int64_t total = total_of(sum, a, b);
      std::int32_t shift = sum.shift;
      if (total < 0) {
        const std::int32_t slope = has_slopes ? slopes[at[2] + i * inner.strides[2]] - zeros[2] : 1;
        total = total_of(negative_sum, a * slope, b * slope);
        total += total >> 63;
        shift = negative_sum.shift;
      }
      row[i] = static_cast<T>(finish.from_half_steps(static_cast<std::int32_t>(total >> 32) >> (shift - 33)));
    }
  });
}

/// Any arithmetic on floats whose negatives are kept, or PReLU.
template <BinaryPlan::Kind kKind>
[[gnu::noinline]] void float_binary(const BinaryPlan& plan, const float* first, const float* second, float* output) {
  const Loop::Axis inner = plan.loop.inner();
  const OutputStage stage = plan.stage;
  for_each_row(plan.loop, output, [&](const Loop::Offsets& at, float* row) {
    const float* a = first + at[0];
    const float* b = second + at[1];
    for (float* const end = row + inner.extent; row != end; a += inner.strides[0], b += inner.strides[1]) {
      if constexpr (kKind == BinaryPlan::Kind::PRelu) {
        *row++ = *a > 0 ? *a : *a * *b;
      } else {
        *row++ = stage.finish(reference::typed::arithmetic(kKind, *a, *b));
      }
    }
  });
}

/// For bytes.
template <class Isa, class T>
[[gnu::noinline]] void softmax(const SoftmaxPlan& plan, const std::int32_t* table, const T* input, T* output) {
  const std::int32_t length = plan.length;
  for (std::int32_t row = 0; row < plan.rows; ++row, input += length, output += length) {
    const T largest = Isa::largest(input, length);
    const Multiplier factor =
        reference::typed::softmax_row_factor(plan, Isa::sum_exponentials(table, largest, input, length));
    Isa::scale_exponentials(table, largest, factor, plan.stage, input, output, length);
  }
}

/// Nearest for any type, and bilinear for integers.
template <class Isa, op::Scale::Interpolation kInterpolation, class T>
[[gnu::noinline]] void resize(const ResizePlan& plan, const ResizeSample* samples, const T* input, T* output) {
  const std::int32_t channels = plan.channels;
  const std::int32_t row_length = plan.x.input * channels;
  const ResizeSample* const columns = samples + plan.y.output;
  for (std::int32_t n = 0; n < plan.batch; ++n, input += plan.y.input * row_length) {
    for (const ResizeSample* y = samples; y != columns; ++y) {
      const T* const upper = input + y->low * row_length;
      for (const ResizeSample* x = columns; x != columns + plan.x.output; ++x, output += channels) {
        const std::int32_t left = x->low * channels;
        if constexpr (kInterpolation == op::Scale::Interpolation::Nearest) {
          Isa::copy(elements<std::int8_t>(output), elements<std::int8_t>(upper + left), channels * sizeof(T));
        } else {
          const T* const lower = input + y->high * row_length;
          const std::int32_t right = x->high * channels;
          Isa::blend(Corners<T>{{{upper + left, upper + right}, {lower + left, lower + right}}, *y, *x}, output,
                     channels);
        }
      }
    }
  }
}

}  // namespace trefoil::micro
