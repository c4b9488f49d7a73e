#pragma once

#include <type_traits>

#include "reference/reference.h"

namespace trefoil::reference::typed {

template <class T>
T arithmetic(BinaryPlan::Kind kind, T a, T b) {
  if (kind == BinaryPlan::Kind::Add) return a + b;
  return kind == BinaryPlan::Kind::Subtract ? a - b : a * b;
}

inline float real_binary(const BinaryPlan& plan, float a, float b, float slope) {
  if (plan.kind == BinaryPlan::Kind::PRelu) return a > 0 ? a : a * b;
  const float value = arithmetic(plan.kind, a, b);
  if (plan.negatives == BinaryPlan::Negatives::Keep || value > 0) return plan.stage.finish(value);
  return value * (plan.negatives == BinaryPlan::Negatives::Leak ? plan.leak : slope);
}

inline std::int32_t scaled_sum(const BinaryPlan& plan, std::int32_t a, std::int32_t b) {
  const std::int32_t unit = 1 << plan.headroom;
  const std::int32_t sum = saturate(arithmetic<std::int64_t>(plan.kind, rescale(a * unit, plan.input_factors[0]),
                                                             rescale(b * unit, plan.input_factors[1])));
  return rescale(sum, plan.factor);
}

inline std::int32_t sloped_sum(const BinaryPlan& plan, std::int32_t a, std::int32_t b, std::int32_t slope) {
  const std::int64_t total = plan.sum.total(a, b);
  if (total >= 0) return plan.sum.rounded(total);
  return plan.negative_sum.rounded(plan.negative_sum.total(a * slope, b * slope));
}

/// One quantised result from stored values.
inline std::int32_t binary_element(const BinaryPlan& plan, std::int32_t a, std::int32_t b, std::int32_t slope) {
  a -= plan.zero_points[0];
  b -= plan.zero_points[1];
  switch (plan.kind) {
    case BinaryPlan::Kind::Multiply:
      return plan.stage.finish(rescale(a * b, plan.factor));
    case BinaryPlan::Kind::PRelu:
      return plan.stage.finish(a >= 0 ? rescale(a, plan.factor) : rescale(a * b, plan.negative_factor));
    default:
      if (plan.negatives == BinaryPlan::Negatives::Keep) return plan.stage.finish(scaled_sum(plan, a, b));
      return plan.stage.finish(
          sloped_sum(plan, a, b, plan.negatives == BinaryPlan::Negatives::Leak ? 1 : slope - plan.zero_points[2]));
  }
}

/// S32 is given as std::uint32_t, which wraps.
template <class T>
void binary(const BinaryPlan& plan, const T* a, const T* b, const T* slopes, T* output) {
  plan.loop.for_each([&](std::int32_t index, const Loop::Offsets& at) {
    const T slope = plan.negatives == BinaryPlan::Negatives::Slopes ? slopes[at[2]] : T{};
    if constexpr (std::is_same_v<T, std::uint32_t>) {
      output[index] = arithmetic(plan.kind, a[at[0]], b[at[1]]);
    } else if constexpr (std::is_integral_v<T>) {
      output[index] = static_cast<T>(binary_element(plan, a[at[0]], b[at[1]], slope));
    } else {
      output[index] = static_cast<T>(
          real_binary(plan, static_cast<float>(a[at[0]]), static_cast<float>(b[at[1]]), static_cast<float>(slope)));
    }
  });
}

}  // namespace trefoil::reference::typed
