#pragma once

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "reference/reference.h"

namespace trefoil::reference::typed {

/// The factor from a row's exponentials to its outputs, given their sum. Its mantissa need not be normalised.
/// A caller with an instruction that counts bits may say how many of them are `dropped`.
inline Multiplier softmax_row_factor(const SoftmaxPlan& plan, std::uint64_t sum, std::int32_t dropped = 0) {
  // The largest element contributes 2^30, so the sum's top 31 bits lie in [2^30, 2^31).
  while (sum >> dropped > INT32_MAX) ++dropped;
  const auto reciprocal = static_cast<std::int32_t>(((std::uint64_t{1} << 61) - 1) / (sum >> dropped));
  const std::int32_t exponent = plan.factor.exponent - dropped;
  if (exponent < -31) return {};
  return {doubling_high_product(reciprocal, plan.factor.mantissa), exponent};
}

template <class T>
void real_softmax_row(const SoftmaxPlan& plan, const T* input, T* output) {
  auto largest = static_cast<float>(input[0]);
  for (std::int32_t i = 1; i < plan.length; ++i) largest = std::max(largest, static_cast<float>(input[i]));
  const auto exponential = [&](std::int32_t i) {
    return std::exp((static_cast<float>(input[i]) - largest) * plan.beta);
  };
  float sum = 0;
  if constexpr (std::is_same_v<T, float>) {
    for (std::int32_t i = 0; i < plan.length; ++i) sum += output[i] = exponential(i);
    for (std::int32_t i = 0; i < plan.length; ++i) output[i] /= sum;
  } else {
    // Keeping the exponentials in a narrow output would round them twice.
    for (std::int32_t i = 0; i < plan.length; ++i) sum += exponential(i);
    for (std::int32_t i = 0; i < plan.length; ++i) output[i] = static_cast<T>(exponential(i) / sum);
  }
}

template <class T>
void quantized_softmax_row(const SoftmaxPlan& plan, const std::int32_t* table, const T* input, T* output) {
  const T largest = *std::max_element(input, input + plan.length);
  const auto exponential = [&](T value) {
    const std::int32_t below = largest - value;
    if constexpr (sizeof(T) == 1) {
      return table[below];
    } else {
      return 2 * doubling_high_product(table[below & 0xFF], table[256 + (below >> 8)]);
    }
  };
  std::uint64_t sum = 0;
  for (std::int32_t i = 0; i < plan.length; ++i) sum += exponential(input[i]);
  const Multiplier factor = softmax_row_factor(plan, sum);
  for (std::int32_t i = 0; i < plan.length; ++i) {
    output[i] = static_cast<T>(plan.stage.finish(rescale(exponential(input[i]), factor)));
  }
}

template <class T>
void softmax(const SoftmaxPlan& plan, const std::int32_t* table, const T* input, T* output) {
  for (std::int32_t row = 0; row < plan.rows; ++row) {
    if constexpr (std::is_integral_v<T>) {
      quantized_softmax_row(plan, table, input + row * plan.length, output + row * plan.length);
    } else {
      real_softmax_row(plan, input + row * plan.length, output + row * plan.length);
    }
  }
}

}  // namespace trefoil::reference::typed
