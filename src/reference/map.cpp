#include <algorithm>
#include <cmath>

#include "core/dispatch.h"
#include "reference/reference.h"

namespace trefoil::reference {
namespace {

using Function = Activation::Kind;
using Method = MapPlan::Method;

constexpr std::int32_t kIntervals = 512;  // on each side of zero

template <class Real>
Real curve(Function function, Real x) {
  if (function == Function::Tanh) return std::tanh(x);
  if (function == Function::Logistic) return 1 / (1 + std::exp(-x));
  return x * (std::clamp<Real>(x + 3, 0, 6) / 6);
}

float real_element(const MapPlan& plan, float x) {
  if (plan.function == Function::Clamp) return plan.stage.finish(x);
  if (plan.function == Function::LeakyRelu) return x > 0 ? x : x * plan.slope;
  return curve(plan.function, x);
}

std::int32_t rescaled(const MapPlan& plan, std::int32_t x) {
  return plan.stage.finish(rescale(x, x >= 0 ? plan.factor : plan.negative_factor));
}

// The gate, x / 6 + 1/2 within 0 and 1, has 15 fraction bits.
std::int32_t hard_swish(const MapPlan& plan, std::int32_t x) {
  constexpr std::int32_t kHalf = 1 << 14;
  const std::int32_t gate = std::clamp(rescale(x, plan.negative_factor), -kHalf, kHalf) + kHalf;
  return plan.stage.finish(rescale(x * gate, plan.factor));
}

std::int32_t interpolated(const MapPlan& plan, const std::int16_t* table, std::int32_t x) {
  const std::int32_t interval = 1 << plan.table_shift;
  const std::int32_t position = std::clamp<std::int32_t>(x + kIntervals * interval, 0, 2 * kIntervals * interval - 1);
  const std::int16_t* entry = table + (position >> plan.table_shift);
  return entry[0] + (((entry[1] - entry[0]) * (position & (interval - 1)) + interval / 2) >> plan.table_shift);
}

std::int32_t quantized_element(const MapPlan& plan, const std::int16_t* table, std::int32_t x) {
  switch (plan.method) {
    case Method::Lookup:
      return table[x & 0xFF];
    case Method::HardSwish:
      return hard_swish(plan, x);
    case Method::Interpolate:
      return interpolated(plan, table, x);
    default:
      return rescaled(plan, x);
  }
}

// In double, so that the table does not depend on the last bit of a C library's float functions.
std::int16_t table_entry(const MapPlan& plan, std::int32_t x) {
  if (plan.function == Function::Clamp || plan.function == Function::LeakyRelu) {
    return static_cast<std::int16_t>(rescaled(plan, x));
  }
  const double steps = curve(plan.function, double{plan.input.scale} * x) / plan.output.scale;
  return static_cast<std::int16_t>(
      plan.stage.finish(static_cast<std::int32_t>(std::round(std::clamp(steps, -1e6, 1e6)))));
}

template <class In, class Out, class Element>
void apply(const MapPlan& plan, const void* input, void* output, Element element) {
  const In* from = static_cast<const In*>(input) + plan.input_offset;
  Out* to = static_cast<Out*>(output) + plan.output_offset;
  plan.loop.for_each(
      [&](std::int32_t /*index*/, const Loop::Offsets& at) { to[at[1]] = static_cast<Out>(element(from[at[0]])); });
}

template <class T>
void move_bits(const MapPlan& plan, const void* input, void* output) {
  if (plan.method == Method::Copy) return apply<T, T>(plan, input, output, [](T x) { return x; });
  T* to = static_cast<T*>(output) + plan.output_offset;
  plan.loop.for_each([&](std::int32_t /*index*/, const Loop::Offsets& at) { to[at[1]] = static_cast<T>(plan.fill); });
}

template <class In>
void from_float(const MapPlan& plan, const void* input, void* output) {
  if (plan.method == Method::Real) {
    with_float_type(plan.output.type, [&](auto out) {
      apply<In, decltype(out)>(plan, input, output, [&](In x) { return real_element(plan, static_cast<float>(x)); });
    });
  } else {
    with_quantized_type(plan.output.type, [&](auto out) {
      apply<In, decltype(out)>(plan, input, output,
                               [&](In x) { return quantize(static_cast<float>(x), plan.output.scale, plan.stage); });
    });
  }
}

template <class In>
void from_quantized(const MapPlan& plan, const std::int16_t* table, const void* input, void* output) {
  if (plan.method == Method::Dequantize) {
    with_float_type(plan.output.type, [&](auto out) {
      apply<In, decltype(out)>(plan, input, output,
                               [&](In x) { return plan.input.scale * static_cast<float>(x - plan.input.zero_point); });
    });
  } else {
    with_quantized_type(plan.output.type, [&](auto out) {
      apply<In, decltype(out)>(plan, input, output, [&](In x) { return quantized_element(plan, table, x); });
    });
  }
}

}  // namespace

std::size_t map_table_size(const MapPlan& plan) {
  if (plan.method == Method::Lookup) return 256;
  return plan.method == Method::Interpolate ? 2 * kIntervals + 1 : 0;
}

void fill_map_table(const MapPlan& plan, std::int16_t* table) {
  const auto size = static_cast<std::int32_t>(map_table_size(plan));
  for (std::int32_t i = 0; i < size; ++i) {
    const std::int32_t stored = plan.input.type == DataType::QASYMM8 || i < 128 ? i : i - 256;
    table[i] = table_entry(plan, plan.method == Method::Lookup ? stored - plan.input.zero_point
                                                               : (i - kIntervals) * (1 << plan.table_shift));
  }
}

void map(const MapPlan& plan, const std::int16_t* table, const void* input, void* output) {
  if (plan.method == Method::Copy || plan.method == Method::Fill) {
    with_bits_of(plan.output.type, [&](auto bits) { move_bits<decltype(bits)>(plan, input, output); });
  } else if (plan.method == Method::Real || plan.method == Method::Quantize) {
    with_float_type(plan.input.type, [&](auto in) { from_float<decltype(in)>(plan, input, output); });
  } else {
    with_quantized_type(plan.input.type, [&](auto in) { from_quantized<decltype(in)>(plan, table, input, output); });
  }
}

}  // namespace trefoil::reference
