// What the front end's stages make their tables with. The functions are series of IEEE operations, because the last
// bit of a C library's differs between targets, and would now and then change a rounded entry.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>

namespace trefoil::audio {

/// Hands out arrays from the caller's memory. Given none, it only counts.
class Carver {
 public:
  Carver(void* memory, std::size_t used) : memory_(static_cast<std::byte*>(memory)), used_(used) {}

  template <class T>
  T* take(std::size_t count) {
    const std::size_t start = (used_ + sizeof(T) - 1) / sizeof(T) * sizeof(T);
    used_ = start + count * sizeof(T);
    return memory_ == nullptr ? nullptr : reinterpret_cast<T*>(memory_ + start);
  }
  std::size_t used() const { return used_; }

 private:
  std::byte* memory_;
  std::size_t used_;
};

inline constexpr double kLn2 = 0.6931471805599453;

/// cos(2 pi numerator / denominator), for a numerator that is not negative.
constexpr double cosine_of_turns(std::int32_t numerator, std::int32_t denominator) {
  constexpr double kHalfPi = 1.5707963267948966;
  const std::int32_t wrapped = numerator % denominator;
  const std::int32_t folded = std::min(wrapped, denominator - wrapped);
  // The sine of the complement, which is within a quarter turn of zero. Horner's rule puts off dividing to the end,
  // as division in software is slow.
  const double angle = kHalfPi * (denominator - 4 * folded) / denominator, square = angle * angle;
  double sum = 1, factorial = 1;
  for (int n = 17; n > 1; n -= 2) {
    factorial *= n * (n - 1);
    sum = factorial - square * sum;
  }
  return angle * sum / factorial;
}

/// For a positive, finite value.
constexpr double portable_log2(double value) {
  int exponent = 0;
  for (; value > 1.5; ++exponent) value *= 0.5;
  for (; value < 0.75; --exponent) value *= 2;
  const double ratio = (value - 1) / (value + 1), square = ratio * ratio;
  double sum = 0;
  for (const double term : {1. / 15, 1. / 13, 1. / 11, 1. / 9, 1. / 7, 1. / 5, 1. / 3, 1.}) sum = term + square * sum;
  return exponent + 2 / kLn2 * ratio * sum;
}

/// For an exponent from 0 to 1.
constexpr double portable_exp2(double exponent) {
  double sum = 1;
  for (int n = 14; n > 0; --n) sum = 1 + sum * exponent * kLn2 / n;
  return sum;
}

/// value * 2^bits, rounded to nearest. One that is just too large for T, such as 1 with all bits a fraction, is capped.
template <class T>
constexpr T to_fixed(double value, int bits) {
  const double scaled = value * static_cast<double>(std::int64_t{1} << bits);
  const auto rounded = static_cast<std::int64_t>(scaled < 0 ? scaled - 0.5 : scaled + 0.5);
  return static_cast<T>(std::min<std::int64_t>(rounded, std::numeric_limits<T>::max()));
}

}  // namespace trefoil::audio
