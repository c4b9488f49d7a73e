#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "core/fixed_point.h"
#include "core/half.h"
#include "kernels/random.h"

namespace trefoil::test {
namespace {

using Parts = std::pair<std::int32_t, std::int32_t>;

Parts parts(double factor) { return {Multiplier::from(factor).mantissa, Multiplier::from(factor).exponent}; }

TEST(FixedPoint, SplitsAFactor) {
  EXPECT_EQ(parts(1), Parts(1 << 30, 1));
  EXPECT_EQ(parts(0.375), Parts(3 << 29, -1));
  EXPECT_EQ(parts(-0.375), Parts(-(3 << 29), -1));
  EXPECT_EQ(parts(1.0 / 3), Parts(1431655765, -1));
  EXPECT_EQ(parts(2.0 / 3 + 0x1p-32), Parts(1431655766, 0));
}

TEST(FixedPoint, HalvesAMantissaThatRoundsUp) { EXPECT_EQ(parts(1 - 0x1p-40), Parts(1 << 30, 1)); }

TEST(FixedPoint, FlushesTinyFactorsToZero) {
  EXPECT_EQ(parts(0x1p-32), Parts(1 << 30, -31));
  EXPECT_EQ(parts(0x1p-33), Parts(0, 0));
  EXPECT_EQ(parts(0), Parts(0, 0));
}

TEST(FixedPoint, RoundsTwice) {
  const Multiplier quarter = Multiplier::from(0.25);
  EXPECT_EQ(rescale(1, quarter), 1);
  EXPECT_EQ(rescale(2, quarter), 1);
  EXPECT_EQ(rescale(-1, quarter), 0);
  EXPECT_EQ(rescale(-2, quarter), -1);
  EXPECT_EQ(rescale(10, quarter), 3);
}

TEST(FixedPoint, EqualsTheFoldedForm) {
  Random random(1);
  for (int i = 0; i < 100000; ++i) {
    const std::int64_t x = static_cast<std::int32_t>(random.bits()) >> (i % 31);
    const std::int32_t mantissa = random.between(1 << 30, INT32_MAX);
    const int shift = random.between(1, 31);
    const std::int64_t folded = (x * mantissa + (1LL << 30) + (1LL << (30 + shift)) - (x < 0 ? 1LL << 31 : 0));
    ASSERT_EQ(rescale(x, {mantissa, -shift}), folded >> (31 + shift)) << x << " " << mantissa << " " << shift;
  }
}

TEST(FixedPoint, SaturatesTheLeftShift) {
  EXPECT_EQ(rescale(1000, Multiplier::from(6)), 6000);
  EXPECT_EQ(rescale(INT32_MAX, Multiplier::from(4)), 1 << 30);
  EXPECT_EQ(rescale(INT32_MIN, Multiplier::from(4)), -(1 << 30));
  EXPECT_EQ(rescale(1, Multiplier::from(1e300)), 1 << 30);
}

TEST(FixedPoint, RoundsWideSumsOnceWithAShortMantissa) {
  EXPECT_EQ(rescale_wide(1, Multiplier::from(0.25)), 0);
  EXPECT_EQ(rescale_wide(2, Multiplier::from(0.25)), 1);
  EXPECT_EQ(rescale_wide(-2, Multiplier::from(0.25)), 0);
  EXPECT_EQ(rescale_wide(1LL << 36, Multiplier::from(0x1p-20 / 3)), 21845);
  EXPECT_EQ(rescale_wide(1 << 15, {INT32_MAX, 0}), 32767);
}

TEST(FixedPoint, DividesWithTiesAwayFromZero) {
  EXPECT_EQ(rounding_divide(6, 4), 2);
  EXPECT_EQ(rounding_divide(-6, 4), -2);
  EXPECT_EQ(rounding_divide(-5, 4), -1);
  EXPECT_EQ(rounding_divide(4, 9), 0);
}

TEST(FixedPoint, QuantisesAnyFloat) {
  const OutputStage stage{0, 0, /*zero_point=*/10, -128, 127};
  EXPECT_EQ(quantize(1.25F, 0.5F, stage), 13);
  EXPECT_EQ(quantize(-1.25F, 0.5F, stage), 7);
  EXPECT_EQ(quantize(1e30F, 1e-30F, stage), 127);
  EXPECT_EQ(quantize(-std::numeric_limits<float>::infinity(), 1, stage), -128);
  EXPECT_EQ(quantize(std::nanf(""), 1, stage), 10);
}

// By the definition of binary16. Infinity's bits give 2^16, which is where the next number would be.
float magnitude(int bits) {
  const int exponent = bits >> 10;
  const int fraction = bits & 1023;
  return static_cast<float>(exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25));
}

TEST(HalfFloat, ConvertsEveryNumberBothWays) {
  for (int bits = 0; bits < 0x7C00; ++bits) {
    ASSERT_EQ(Half(magnitude(bits)).bits, bits);
    ASSERT_EQ(Half(-magnitude(bits)).bits, bits | 0x8000);
    ASSERT_EQ(static_cast<float>(Half(-magnitude(bits))), -magnitude(bits));
  }
}

TEST(HalfFloat, RoundsToNearestWithTiesToEven) {
  for (int bits = 0; bits < 0x7C00; ++bits) {
    const float tie = (magnitude(bits) + magnitude(bits + 1)) / 2;
    ASSERT_EQ(Half(tie).bits, bits + bits % 2);
    ASSERT_EQ(Half(std::nextafter(tie, 0.0F)).bits, bits);
    ASSERT_EQ(Half(std::nextafter(tie, 1e9F)).bits, bits + 1);
  }
}

TEST(HalfFloat, KeepsInfinityAndNan) {
  EXPECT_EQ(static_cast<float>(Half(-1e9F)), -std::numeric_limits<float>::infinity());
  EXPECT_TRUE(std::isnan(static_cast<float>(Half(std::nanf("1")))));
}

}  // namespace
}  // namespace trefoil::test
