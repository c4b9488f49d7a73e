#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>

namespace trefoil::test {

/// Draws without the standard distributions, whose results differ from one C++ library to the next.
class Random {
 public:
  explicit Random(std::uint32_t seed) : engine_(seed) {}

  std::uint32_t bits() { return static_cast<std::uint32_t>(engine_()); }
  /// Both ends included.
  std::int32_t between(std::int32_t least, std::int32_t most) {
    return static_cast<std::int32_t>(least + bits() % (std::int64_t{most} - least + 1));
  }
  bool one_in(std::int32_t count) { return between(1, count) == 1; }
  float real(float least, float most) { return least + (most - least) * static_cast<float>(bits() >> 8) * 0x1p-24F; }
  /// 2^x for an x between the two.
  float power(float least, float most) { return std::exp2(real(least, most)); }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[bits() % choices.size()];
  }

 private:
  std::mt19937 engine_;
};

}  // namespace trefoil::test
