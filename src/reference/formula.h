#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "ops/general_plans.h"

namespace trefoil::reference::typed {

/// What an element is computed as.
template <class T>
using NumberOf = std::conditional_t<std::is_arithmetic_v<T>, T, float>;

/// The floor of the exact quotient. A rounded one may reach the whole number that the exact one falls short of.
template <class Real>
Real floored_quotient(Real a, Real b) {
  const Real whole = std::floor(a / b);
  const Real rest = std::fma(-whole, b, a);
  return std::fabs(whole) <= Real(1 << 24) && (b < 0 ? rest > 0 : rest < 0) ? whole - 1 : whole;
}

/// A formula of one operand ignores `b`.
template <class Real>
Real real_formula(Formula formula, Real a, Real b) {
  const auto logistic = [](Real x) { return 1 / (1 + std::exp(-x)); };
  // clang-format off
  switch (formula) {
    case Formula::Floor: return std::floor(a);
    case Formula::Ceil: return std::ceil(a);
    case Formula::Round: return std::nearbyint(a);
    case Formula::Sqrt: return std::sqrt(a);
    case Formula::Rsqrt: return 1 / std::sqrt(a);
    case Formula::Exp: return std::exp(a);
    case Formula::Log: return std::log(a);
    case Formula::Sin: return std::sin(a);
    case Formula::Cos: return std::cos(a);
    case Formula::Asin: return std::asin(a);
    case Formula::Acos: return std::acos(a);
    case Formula::Atan: return std::atan(a);
    case Formula::Sinh: return std::sinh(a);
    case Formula::Cosh: return std::cosh(a);
    case Formula::Asinh: return std::asinh(a);
    case Formula::Acosh: return std::acosh(a);
    case Formula::Atanh: return std::atanh(a);
    case Formula::Erf: return std::erf(a);
    case Formula::Gelu: return a / 2 * std::erfc(a * Real(-0.70710678118654752));
    case Formula::GeluByTanh: return a * logistic(a * (Real(1.5957691216057308) + Real(0.071354816272600) * a * a));
    case Formula::Swish: return a * logistic(a);
    case Formula::Softplus: return (a > 0 ? a : 0) + std::log1p(std::exp(-std::fabs(a)));
    case Formula::Elu: return a > 0 ? a : std::expm1(a);
    case Formula::Abs: return std::fabs(a);
    case Formula::Sign: return a > 0 ? 1 : a < 0 ? -1 : a;
    case Formula::Square: return a * a;
    case Formula::Add: return a + b;
    case Formula::Subtract: return a - b;
    case Formula::Multiply: return a * b;
    case Formula::Divide: return a / b;
    case Formula::FloorDivide: return floored_quotient(a, b);
    case Formula::Remainder: return std::fmod(a, b);
    case Formula::Modulo: a = std::fmod(a, b); return a != 0 && (a < 0) != (b < 0) ? a + b : a;
    case Formula::Power: return std::pow(a, b);
    case Formula::SquaredDifference: return (a - b) * (a - b);
    case Formula::Maximum: return a < b || std::isnan(b) ? b : a;
    case Formula::Minimum: return b < a || std::isnan(b) ? b : a;
    default: return a;
  }
  // clang-format on
}

/// The caller keeps the low bits, which is how narrower integers wrap.
inline std::uint64_t integer_formula(Formula formula, std::int64_t a, std::int64_t b) {
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  const auto remainder = [&] { return b == 0 || b == -1 ? 0 : a % b; };
  const auto quotient = [&] { return b == 0 ? 0 : b == -1 ? 0 - x : static_cast<std::uint64_t>(a / b); };
  const auto was_rounded_up = [&] { return remainder() != 0 && (a < 0) != (b < 0); };
  const auto power = [&] {
    std::uint64_t result = b < 0 && a != 1 && a != -1 ? 0 : 1;
    for (std::uint64_t base = x, bits = y; bits != 0; bits >>= 1, base *= base) result *= (bits & 1) != 0 ? base : 1;
    return result;
  };
  // clang-format off
  switch (formula) {
    case Formula::Abs: return a < 0 ? 0 - x : x;
    case Formula::Sign: return a > 0 ? 1 : a < 0 ? -1 : 0;
    case Formula::Square: return x * x;
    case Formula::Add: return x + y;
    case Formula::Subtract: return x - y;
    case Formula::Multiply: return x * y;
    case Formula::Divide: return quotient();
    case Formula::FloorDivide: return quotient() - (was_rounded_up() ? 1 : 0);
    case Formula::Remainder: return remainder();
    case Formula::Modulo: return remainder() + (was_rounded_up() ? b : 0);
    case Formula::Power: return power();
    case Formula::SquaredDifference: return (x - y) * (x - y);
    case Formula::Maximum: return a < b ? y : x;
    case Formula::Minimum: return b < a ? y : x;
    case Formula::And: return x & y;
    case Formula::Or: return x | y;
    case Formula::Xor: return x ^ y;
    default: return x;
  }
  // clang-format on
}

template <class Number>
Number evaluated(Formula formula, Number a, Number b) {
  if constexpr (std::is_integral_v<Number>) {
    return static_cast<Number>(integer_formula(formula, a, b));
  } else {
    return real_formula(formula, a, b);
  }
}

template <class T>
void evaluate(const FormulaPlan& plan, const T* a, const T* b, T* output) {
  plan.loop.for_each([&](std::int32_t index, const Loop::Offsets& at) {
    const auto other = static_cast<NumberOf<T>>(b != nullptr ? b[at[1]] : T{});
    output[index] = static_cast<T>(evaluated(plan.formula, static_cast<NumberOf<T>>(a[at[0]]), other));
  });
}

template <class T>
void compare(const FormulaPlan& plan, const T* a, const T* b, std::uint8_t* output) {
  plan.loop.for_each([&](std::int32_t index, const Loop::Offsets& at) {
    const auto x = static_cast<NumberOf<T>>(a[at[0]]);
    const auto y = static_cast<NumberOf<T>>(b[at[1]]);
    output[index] = plan.formula == Formula::Equal      ? x == y
                    : plan.formula == Formula::NotEqual ? x != y
                    : plan.formula == Formula::Less     ? x < y
                                                        : x <= y;
  });
}

template <class T>
void select(const FormulaPlan& plan, const std::uint8_t* condition, const T* a, const T* b, T* output) {
  plan.loop.for_each([&](std::int32_t index, const Loop::Offsets& at) {
    output[index] = condition[at[0]] != 0 ? a[at[1]] : b[at[2]];
  });
}

template <class Integer>
Integer truncated(float x) {
  using Limits = std::numeric_limits<Integer>;
  if (x >= static_cast<float>(Limits::max())) return Limits::max();
  if (x <= static_cast<float>(Limits::min())) return Limits::min();
  return std::isnan(x) ? 0 : static_cast<Integer>(x);
}

template <class In, class Out>
void convert(const FormulaPlan& plan, const In* input, Out* output) {
  for (std::int32_t i = 0, count = plan.loop.count(); i < count; ++i) {
    const auto x = static_cast<NumberOf<In>>(input[i]);
    if constexpr (!std::is_integral_v<Out>) {
      output[i] = static_cast<Out>(static_cast<float>(x));
    } else if (plan.result_type == DataType::Bool) {
      output[i] = x != 0;
    } else if constexpr (std::is_integral_v<In>) {
      output[i] = static_cast<Out>(x);  // NOLINT(bugprone-signed-char-misuse): a number
    } else {
      output[i] = truncated<Out>(x);
    }
  }
}

}  // namespace trefoil::reference::typed
