#pragma once

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "reference/reference.h"

namespace trefoil::reference::typed {

inline constexpr std::int32_t kIntervals = 512;  // on each side of zero

template <class Real>
Real curve(const MapPlan& plan, Real x) {
  using Kind = Activation::Kind;
  // clang-format off
  switch (plan.function) {
    case Kind::Tanh: return std::tanh(x);
    case Kind::Logistic: return 1 / (1 + std::exp(-x));
    case Kind::Swish: return x / (1 + std::exp(-x));
    case Kind::Gelu: return x / 2 * std::erfc(x * Real(-0.70710678118654752));
    case Kind::Softplus: return (x > 0 ? x : 0) + std::log1p(std::exp(-std::fabs(x)));
    case Kind::Elu: return x > 0 ? x : plan.slope * std::expm1(x);
    case Kind::Linear: return plan.slope * x + plan.intercept;
    case Kind::HardSigmoid: return std::clamp<Real>(plan.slope * x + plan.intercept, 0, 1);
    case Kind::Square: return x * x;
    case Kind::Sqrt: return std::sqrt(x);
    default: return x * (std::clamp<Real>(x + 3, 0, 6) / 6);
  }
  // clang-format on
}

inline float real_element(const MapPlan& plan, float x) {
  if (plan.function == Activation::Kind::Clamp) return plan.stage.finish(x);
  if (plan.function == Activation::Kind::LeakyRelu) return x > 0 ? x : x * plan.slope;
  return curve(plan, x);
}

inline std::int32_t rescaled(const MapPlan& plan, std::int32_t x) {
  return plan.stage.finish(rescale(x, x >= 0 ? plan.factor : plan.negative_factor));
}

// The gate, x / 6 + 1/2 within 0 and 1, has 15 fraction bits.
inline std::int32_t hard_swish(const MapPlan& plan, std::int32_t x) {
  constexpr std::int32_t kHalf = 1 << 14;
  const std::int32_t gate = std::clamp(rescale(x, plan.negative_factor), -kHalf, kHalf) + kHalf;
  return plan.stage.finish(rescale(x * gate, plan.factor));
}

inline std::int32_t interpolated(const MapPlan& plan, const std::int16_t* table, std::int32_t x) {
  const std::int32_t interval = 1 << plan.table_shift;
  const std::int32_t position = std::clamp<std::int32_t>(x + kIntervals * interval, 0, 2 * kIntervals * interval - 1);
  const std::int16_t* entry = table + (position >> plan.table_shift);
  return entry[0] + (((entry[1] - entry[0]) * (position & (interval - 1)) + interval / 2) >> plan.table_shift);
}

inline std::int32_t quantized_element(const MapPlan& plan, const std::int16_t* table, std::int32_t x) {
  switch (plan.method) {
    case MapPlan::Method::Lookup:
      return table[x & 0xFF];
    case MapPlan::Method::HardSwish:
      return hard_swish(plan, x);
    case MapPlan::Method::Interpolate:
      return interpolated(plan, table, x);
    default:
      return rescaled(plan, x);
  }
}

/// Copy and Fill, for an unsigned integer as large as the elements.
template <class T>
void move(const MapPlan& plan, const T* input, T* output) {
  plan.loop.for_each([&](std::int32_t /*index*/, const Loop::Offsets& at) {
    output[plan.output_offset + at[1]] =
        plan.method == MapPlan::Method::Copy ? input[plan.input_offset + at[0]] : static_cast<T>(plan.fill);
  });
}

/// The other methods.
template <class In, class Out>
void map(const MapPlan& plan, const std::int16_t* table, const In* input, Out* output) {
  plan.loop.for_each([&](std::int32_t /*index*/, const Loop::Offsets& at) {
    const In x = input[plan.input_offset + at[0]];
    Out& result = output[plan.output_offset + at[1]];
    if constexpr (std::is_integral_v<In> && std::is_integral_v<Out>) {
      result = static_cast<Out>(quantized_element(plan, table, x));
    } else if constexpr (std::is_integral_v<In>) {
      result = static_cast<Out>(plan.input.scale * static_cast<float>(x - plan.input.zero_point));
    } else if constexpr (std::is_integral_v<Out>) {
      result = static_cast<Out>(quantize(static_cast<float>(x), plan.output.scale, plan.stage, plan.ties_to_even));
    } else {
      result = static_cast<Out>(real_element(plan, static_cast<float>(x)));
    }
  });
}

}  // namespace trefoil::reference::typed
