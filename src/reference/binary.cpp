#include "core/dispatch.h"
#include "core/types.h"
#include "reference/reference.h"

namespace trefoil::reference {
namespace {

using Kind = BinaryPlan::Kind;
using Negatives = BinaryPlan::Negatives;

template <class T>
T arithmetic(Kind kind, T a, T b) {
  if (kind == Kind::Add) return a + b;
  return kind == Kind::Subtract ? a - b : a * b;
}

float real_element(const BinaryPlan& plan, float a, float b, float slope) {
  if (plan.kind == Kind::PRelu) return a > 0 ? a : a * b;
  const float value = arithmetic(plan.kind, a, b);
  if (plan.negatives == Negatives::Keep || value > 0) return plan.stage.finish(value);
  return value * (plan.negatives == Negatives::Leak ? plan.leak : slope);
}

std::int32_t scaled_sum(const BinaryPlan& plan, std::int32_t a, std::int32_t b) {
  const std::int32_t unit = 1 << plan.headroom;
  const std::int32_t sum = saturate(arithmetic<std::int64_t>(plan.kind, rescale(a * unit, plan.input_factors[0]),
                                                             rescale(b * unit, plan.input_factors[1])));
  return rescale(sum, plan.factor);
}

std::int32_t sloped_sum(const BinaryPlan& plan, std::int32_t a, std::int32_t b, std::int32_t slope) {
  const std::int64_t total = plan.sum.total(a, b);
  if (total >= 0) return plan.sum.rounded(total);
  return plan.negative_sum.rounded(plan.negative_sum.total(a * slope, b * slope));
}

template <class T, class Element>
void apply(const BinaryPlan& plan, const void* a, const void* b, const void* slopes, void* output, Element element) {
  plan.loop.for_each([&](std::int32_t index, const Loop::Offsets& at) {
    const T slope = plan.negatives == Negatives::Slopes ? static_cast<const T*>(slopes)[at[2]] : T{};
    static_cast<T*>(output)[index] =
        static_cast<T>(element(static_cast<const T*>(a)[at[0]], static_cast<const T*>(b)[at[1]], slope));
  });
}

}  // namespace

std::int32_t binary_element(const BinaryPlan& plan, std::int32_t a, std::int32_t b, std::int32_t slope) {
  a -= plan.zero_points[0];
  b -= plan.zero_points[1];
  switch (plan.kind) {
    case Kind::Multiply:
      return plan.stage.finish(rescale(a * b, plan.factor));
    case Kind::PRelu:
      return plan.stage.finish(a >= 0 ? rescale(a, plan.factor) : rescale(a * b, plan.negative_factor));
    default:
      if (plan.negatives == Negatives::Keep) return plan.stage.finish(scaled_sum(plan, a, b));
      return plan.stage.finish(
          sloped_sum(plan, a, b, plan.negatives == Negatives::Leak ? 1 : slope - plan.zero_points[2]));
  }
}

void binary(const BinaryPlan& plan, const void* a, const void* b, const void* slopes, void* output) {
  if (plan.type == DataType::S32) {
    apply<std::uint32_t>(plan, a, b, slopes, output, [&](auto x, auto y, auto) { return arithmetic(plan.kind, x, y); });
  } else if (is_float(plan.type)) {
    with_float_type(plan.type, [&](auto element) {
      apply<decltype(element)>(plan, a, b, slopes, output, [&](auto x, auto y, auto slope) {
        return real_element(plan, static_cast<float>(x), static_cast<float>(y), static_cast<float>(slope));
      });
    });
  } else {
    with_quantized_type(plan.type, [&](auto element) {
      apply<decltype(element)>(plan, a, b, slopes, output,
                               [&](auto x, auto y, auto slope) { return binary_element(plan, x, y, slope); });
    });
  }
}

}  // namespace trefoil::reference
