#include "audio/math.h"

#include <algorithm>

#include "audio/tables.h"

namespace trefoil::audio {
namespace {

// A table gives the first bits of an argument, which leaves so little that three terms of a series do the rest.
constexpr int kStepBits = 5;
constexpr int kSteps = 1 << kStepBits;

struct Tables {
  std::uint32_t reciprocal[kSteps] = {};  // 2^31 / (1 + step), rounded up
  Log2 logarithm[kSteps] = {};            // of 1 + step
  std::uint32_t power[kSteps] = {};       // 2^(30 + step)
};

constexpr Tables make_tables() {
  Tables tables;
  for (int i = 0; i < kSteps; ++i) {
    const double step = static_cast<double>(i) / kSteps;
    tables.reciprocal[i] = to_fixed<std::uint32_t>(1 / (1 + step), 31) + 1;
    tables.logarithm[i] = to_fixed<Log2>(portable_log2(1 + step), kLogBits);
    tables.power[i] = to_fixed<std::uint32_t>(portable_exp2(step), 30);
  }
  return tables;
}

constexpr Tables kTable = make_tables();

// Fractions here have 32 bits.
constexpr std::uint32_t kHalf = 1U << 31;
constexpr std::uint32_t kThird = to_fixed<std::uint32_t>(1. / 3, 32);
constexpr std::uint32_t kLn2Fraction = to_fixed<std::uint32_t>(kLn2, 32);
constexpr std::uint32_t kHalfLog2OfE = to_fixed<std::uint32_t>(0.5 / kLn2, 32);

constexpr std::uint32_t times(std::uint32_t a, std::uint32_t b) { return std::uint64_t{a} * b >> 32; }

}  // namespace

Log2 log2_of(std::uint64_t value, int exponent) {
  if (value == 0) return kLogOfZero;
  const int zeros = __builtin_clzll(value);
  const std::uint32_t mantissa = value << zeros >> 32;
  const std::uint32_t step = mantissa >> (31 - kStepBits) & (kSteps - 1);
  // The quotient is just over 1, and 32 bits hold only its fraction.
  const std::uint32_t rest = std::uint64_t{mantissa} * kTable.reciprocal[step] >> 30;
  const std::uint32_t natural = rest - times(times(rest, rest), kHalf - times(rest, kThird));
  const auto fraction = static_cast<Log2>((times(natural, kHalfLog2OfE) + (1U << (30 - kLogBits))) >> (31 - kLogBits));
  return (63 - zeros + exponent) * kLogOfTwo + kTable.logarithm[step] + fraction;
}

Level exp2_of(Log2 exponent) {
  const std::uint32_t fraction = static_cast<std::uint32_t>(exponent) << (32 - kLogBits);
  const std::uint32_t power = kTable.power[fraction >> (32 - kStepBits)];
  const std::uint32_t rest = times(fraction & (UINT32_MAX >> kStepBits), kLn2Fraction);
  const std::uint32_t growth = rest + times(times(rest, rest), kHalf + times(rest, kThird / 2));
  return shifted(power + times(power, growth), (exponent >> kLogBits) + kLevelBits - 30);
}

Log2 log2_of_sum(Log2 a, Log2 b) {
  const Log2 larger = std::max(a, b);
  return larger + log2_of(kLevelOne + exp2_of(std::min(a, b) - larger), -kLevelBits);
}

Level root_of(std::uint64_t value) {
  if (value == 0) return 0;
  const int zeros = __builtin_clzll(value) & ~1;
  const std::uint32_t square = value << zeros >> 32;
  // A straight line is within 5% over [2^30, 2^32). Two of Newton's steps give 16 bits, and a third gives 8 more.
  std::uint32_t root = 22500 + square / 98304;
  root = (root + square / root) / 2;
  root = (root + square / root) / 2;
  const auto residue = static_cast<std::int32_t>(square - root * root);
  const std::uint32_t refined = (root << 8) + residue * 128 / static_cast<std::int32_t>(root);
  return Level{refined} << (kLevelBits + 8 - zeros / 2);
}

}  // namespace trefoil::audio
