// A generated self-test stores no input. The compiler and the firmware both make it up with these.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace trefoil::micro {

/// Floats from -1 to 1, narrow integers over their whole range, and 0 or 1 for the rest.
template <class T>
void fill_test_input(T* elements, std::size_t count, std::uint32_t seed) {
  for (std::size_t i = 0; i < count; ++i) {
    seed = seed * 1664525 + 1013904223;
    if constexpr (!std::is_integral_v<T>) {
      elements[i] = T(static_cast<float>(seed >> 24) / 128 - 1);
    } else {
      elements[i] = static_cast<T>(seed >> (sizeof(T) > 2 || std::is_same_v<T, bool> ? 31 : 32 - 8 * sizeof(T)));
    }
  }
}

/// For models that would take random numbers as indices out of range.
template <class T>
void fill_uniform_input(T* elements, std::size_t count, std::int32_t value) {
  for (std::size_t i = 0; i < count; ++i) elements[i] = static_cast<T>(static_cast<float>(value));
}

/// FNV-1a.
inline std::uint32_t checksum(const void* data, std::size_t bytes) {
  std::uint32_t hash = 2166136261;
  for (std::size_t i = 0; i < bytes; ++i) hash = (hash ^ static_cast<const std::uint8_t*>(data)[i]) * 16777619;
  return hash;
}

/// Compares every `step`-th element. Samples that are not finite say nothing.
template <class T, std::size_t kCount>
bool is_near(const T* elements, std::size_t step, const float (&samples)[kCount], float tolerance) {
  for (std::size_t i = 0; i < kCount; ++i) {
    const float error = std::fabs(static_cast<float>(elements[i * step]) - samples[i]);
    if (std::isfinite(samples[i]) && !(error <= tolerance)) return false;
  }
  return true;
}

}  // namespace trefoil::micro
