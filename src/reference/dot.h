#pragma once

#include <cstdint>
#include <type_traits>

namespace trefoil::reference::typed {

/// The type of a bias, and of sums, for elements of type T.
template <class T>
using SumOf = std::conditional_t<std::is_integral_v<T>, std::int32_t, float>;
/// The type of an LSTM's cell and an SVDF's memory.
template <class T>
using MemoryOf = std::conditional_t<std::is_integral_v<T>, std::int16_t, float>;

/// start + weights . (values - zero_point). Integers wrap, and floats have no zero point.
template <class T, class Value>
SumOf<T> dot(SumOf<T> start, const T* weights, const Value* values, std::int32_t count, std::int32_t zero_point = 0) {
  if constexpr (std::is_integral_v<T>) {
    auto sum = static_cast<std::uint32_t>(start);
    for (std::int32_t i = 0; i < count; ++i) sum += static_cast<std::uint32_t>(weights[i] * (values[i] - zero_point));
    return static_cast<std::int32_t>(sum);
  } else {
    for (std::int32_t i = 0; i < count; ++i) start += weights[i] * values[i];
    return start;
  }
}

}  // namespace trefoil::reference::typed
