// PRelu and Add2D, two of the operators that define the library.
#include <algorithm>
#include <cmath>
#include <random>

#include "support/backend_test.h"

namespace trefoil::test {
namespace {

ON_EACH_BACKEND(PRelu);

TEST_P(PRelu, ScalesNegativeFloats) {
  for (const DataType type : {DataType::F32, DataType::F16}) {
    const Values input{-4, 2, -8, 0, -2, 3};
    const Tensor x = tensor({{2, 3}, type}, input), alpha = tensor({{3}, type}, {0.5, 0.25, -1});
    Tensor y(context());
    ASSERT_OK(configure<op::PRelu>(&x, &alpha, &y));
    EXPECT_EQ(y.info(), x.info());
    EXPECT_EQ(run_into(y), Values({-2, 2, 8, 0, -0.5, 3}));
    EXPECT_EQ(load(x), input);
    EXPECT_EQ(load(alpha), Values({0.5, 0.25, -1}));
  }
}

// The reals are x = {-8, 3, -2, 60, -50, 0} and alpha = {0.5, 0.25, -1}, so y = {-4, 3, 2, 60, -12.5, 0}.
TEST_P(PRelu, GivesEachTensorItsOwnScaleAndOffset) {
  struct Case {
    DataType type;
    int x_zero, alpha_zero, y_zero;
    Values x, alpha, y;
  };
  const Case cases[] = {
      {DataType::QASYMM8, 120, 50, 30, {104, 126, 116, 240, 20, 120}, {54, 52, 42}, {14, 42, 38, 255, 0, 30}},
      {DataType::QASYMM8_SIGNED, -5, 7, -20, {-21, 1, -9, 115, -105, -5}, {11, 9, -1}, {-36, -8, -12, 127, -70, -20}},
      {DataType::QSYMM16, 0, 0, 0, {-16, 6, -4, 120, -100, 0}, {4, 2, -8}, {-16, 12, 8, 240, -50, 0}}};
  for (const Case& each : cases) {
    const Tensor x = tensor({{2, 3}, each.type, {0.5F, each.x_zero}}, each.x);
    const Tensor alpha = tensor({{3}, each.type, {0.125F, each.alpha_zero}}, each.alpha);
    Tensor y(context(), TensorInfo(each.type, {0.25F, each.y_zero}));
    ASSERT_OK(configure<op::PRelu>(&x, &alpha, &y));
    EXPECT_EQ(run_into(y), each.y) << to_string(each.type);
  }
}

TEST_P(PRelu, BroadcastsBothWays) {
  const Tensor x = tensor(f32({2, 1}), {-2, 5}), alpha = tensor(f32({3}), {1, 2, 3});
  Tensor y(context());
  ASSERT_OK(configure<op::PRelu>(&x, &alpha, &y));
  EXPECT_EQ(y.info().shape(), Shape({2, 3}));
  EXPECT_EQ(run_into(y), Values({-2, -4, -6, 5, 5, 5}));
  EXPECT_REFUSED(configure<op::PRelu>(&x, &alpha, nullptr), "in place", "[2, 3]", "[2, 1]");
}

TEST_P(PRelu, WorksInPlaceForANullOutputOrTheInput) {
  Tensor x = tensor(f32({2}), {-8, 1});
  const Tensor alpha = tensor(f32({}), {0.5});
  ASSERT_OK(configure<op::PRelu>(&x, &alpha, nullptr));
  EXPECT_EQ(run_into(x), Values({-4, 1}));
  ASSERT_OK(configure<op::PRelu>(&x, &alpha, &x));
  EXPECT_EQ(run_into(x), Values({-2, 1}));
}

TEST_P(PRelu, WorksInPlaceWithANewScaleThroughAView) {
  const Tensor x = tensor(int8({2}, 1), {-8, 3}), alpha = tensor(int8({1}, 0.5F), {1});
  Tensor y = *x.view(int8({2}, 0.5F, 10));
  ASSERT_OK(configure<op::PRelu>(&x, &alpha, &y));
  EXPECT_EQ(run_into(y), Values({2, 16}));
  EXPECT_EQ(load(x), Values({2, 16}));
  EXPECT_EQ(x.info(), int8({2}, 1));
}

TEST_P(PRelu, AcceptsEmptyTensors) {
  const Tensor x = tensor(f32({0, 2}), {}), alpha = tensor(f32({2}), {1, 2});
  Tensor y(context());
  ASSERT_OK(configure<op::PRelu>(&x, &alpha, &y));
  EXPECT_EQ(run_into(y), Values{});
  EXPECT_EQ(y.info(), x.info());
}

ON_EACH_BACKEND(Add2D);

constexpr DataType kAdd2DTypes[] = {DataType::QASYMM8_SIGNED, DataType::QSYMM16};

TensorInfo fixed(const Shape& shape, DataType type, int exponent) {
  return {shape, type, QuantizationInfo::power_of_two(exponent)};
}

// The sums are {-8, 4, 12, -2}, and the output has exponent -2.
TEST_P(Add2D, AppliesEachActivation) {
  for (const DataType type : kAdd2DTypes) {
    SCOPED_TRACE(to_string(type));
    const Tensor a = tensor(fixed({1, 2, 2}, type, 0), {-10, 3, 11, 0});
    const Tensor b = tensor(fixed({1, 2, 2}, type, -1), {4, 2, 2, -4});
    const Tensor slopes = tensor(fixed({2}, type, -3), {2, -4});
    const auto sum = [&](const Tensor* alpha, const Activation& activation) {
      Tensor y(context());
      EXPECT_OK(configure<op::Add2D>(&a, &b, alpha, &y, -2, activation));
      EXPECT_EQ(y.info(), fixed({1, 2, 2}, type, -2));
      return run_into(y);
    };
    EXPECT_EQ(sum(nullptr, {}), Values({-32, 16, 48, -8}));
    EXPECT_EQ(sum(nullptr, Activation::relu()), Values({0, 16, 48, 0}));
    EXPECT_EQ(sum(nullptr, Activation::leaky_relu(0.125F)), Values({-4, 16, 48, -1}));
    EXPECT_EQ(sum(&slopes, {}), Values({-8, 16, 48, 4}));
  }
}

TEST_P(Add2D, DropsNoBitsBeforeAdding) {
  for (const DataType type : kAdd2DTypes) {
    const double most = type == DataType::QSYMM16 ? 32767 : 127;
    for (const int exponent : {-4, -15, -22}) {
      const Tensor a = tensor(fixed({4}, type, 0), {0, 0, most, -most});
      const Tensor b = tensor(fixed({4}, type, exponent), {-1, 101, -most, most});
      Tensor y(context());
      ASSERT_OK(configure<op::Add2D>(&a, &b, nullptr, &y, exponent));
      EXPECT_EQ(run_into(y), Values({-1, 101, most, -most - 1})) << to_string(type) << " at " << exponent;
    }
  }
}

TEST_P(Add2D, RoundsEveryInt8SumToNearest) {
  const Tensor a = tensor(int8({256, 1}, 0.5F), counting(256, -128));
  const Tensor b = tensor(int8({256}, 0.125F), counting(256, -128));
  Tensor y(context());
  ASSERT_OK(configure<op::Add2D>(&a, &b, nullptr, &y, -1));
  Values expected;
  for (const double left : counting(256, -128)) {
    for (const double right : counting(256, -128)) {
      expected.push_back(std::clamp<double>(std::round(left + right / 4), -128, 127));
    }
  }
  EXPECT_EQ(run_into(y), expected);
}

TEST_P(Add2D, ActivatesBeforeSaturating) {
  const Tensor a = tensor(int8({1}), {-100});
  Tensor y(context());
  ASSERT_OK(configure<op::Add2D>(&a, &a, nullptr, &y, 0, Activation::leaky_relu(0.25F)));
  EXPECT_EQ(run_into(y), Values{-50});
}

TEST_P(Add2D, RoundsOnlyAfterTheSlope) {
  const auto int16 = [&](const Values& values, int exponent) {
    return tensor(fixed({static_cast<std::int32_t>(values.size())}, DataType::QSYMM16, exponent), values);
  };
  const auto sum = [&](const Tensor& a, const Tensor& b, const Tensor* alpha, const op::Add2D& op) {
    Tensor y(context());
    EXPECT_OK(configure<op::Add2D>(&a, &b, alpha, &y, op));
    return run_into(y);
  };
  const Tensor tiny = int16({1}, -15), negative = int16({-3}, -13);
  EXPECT_EQ(sum(int16({-31, -1}, 0), int16({0}, 0), &tiny, {-15}), Values({-31, -1}));
  EXPECT_EQ(sum(int16({5}, -5), int16({-975}, -11), &negative, {-12}), Values{0});
  EXPECT_EQ(sum(int16({-20000}, 0), int16({0}, -20), nullptr, {-10, Activation::leaky_relu(0x1p-10F)}), Values{-20000});
  EXPECT_EQ(sum(int16({0, 1}, 0), int16({32767, -32768}, -16), nullptr, {0}), Values({0, 1}));
  EXPECT_EQ(sum(int16({0, 1, -1}, 0), int16({-7}, -60), nullptr, {-60}), Values({-7, 32767, -32768}));
}

// (a * 2^a_exponent + b * 2^b_exponent) * slope, rounded. In double the sum is exact, and fma gives what the product
// loses, which matters only if that made it a tie.
double exactly_rounded(double a, int a_exponent, double b, int b_exponent, double slope) {
  const double sum = std::ldexp(a, a_exponent) + std::ldexp(b, b_exponent);
  if (sum >= 0) return std::round(sum);
  const double product = sum * slope;
  const bool is_false_tie =
      std::fabs(product - std::trunc(product)) == 0.5 && std::fma(sum, slope, -product) * product < 0;
  return is_false_tie ? std::trunc(product) : std::round(product);
}

TEST_P(Add2D, IsExactWithinItsStatedLimits) {
  constexpr int kCount = 300;
  std::mt19937 random(1);
  const auto between = [&](int least, int most) { return least + static_cast<int>(random() % (most - least + 1)); };
  for (int round = 0; round < 900; ++round) {
    const DataType type = kAdd2DTypes[round % 2];
    const int bits = type == DataType::QSYMM16 ? 15 : 7;
    const auto draw = [&] {
      Values values(kCount);
      for (double& value : values) {
        const int size = 1 << between(0, bits);
        value = between(0, 3) == 0 ? (between(0, 1) == 0 ? -size : size - 1) : between(-size, size - 1);
      }
      return values;
    };
    const bool has_alpha = round % 3 == 0, leaks = round % 3 == 1;
    const int coarse = between(-18, 27), fine = coarse - between(0, leaks ? 21 : 29), alpha_exponent = between(-30, 0);
    const auto [a_exponent, b_exponent] = between(0, 1) == 0 ? std::pair(coarse, fine) : std::pair(fine, coarse);
    const float leak =
        std::ldexp(static_cast<float>(between(-(1 << 24), 1 << 24) >> between(0, 24)), between(-40, -10));
    const Values left = draw(), right = draw(), slopes = draw();
    const Tensor a = tensor(fixed({kCount}, type, a_exponent), left),
                 b = tensor(fixed({kCount}, type, b_exponent), right);
    const Tensor alpha = tensor(fixed({kCount}, type, alpha_exponent), slopes);
    Tensor y(context());
    ASSERT_OK(configure<op::Add2D>(&a, &b, has_alpha ? &alpha : nullptr, &y, 0,
                                   leaks ? Activation::leaky_relu(leak) : Activation{}));
    const Values result = run_into(y);
    for (int i = 0; i < kCount; ++i) {
      const double slope = has_alpha ? std::ldexp(slopes[i], alpha_exponent) : leaks ? leak : 1;
      const double exact = exactly_rounded(left[i], a_exponent, right[i], b_exponent, slope);
      ASSERT_EQ(result[i], std::clamp<double>(exact, -(1 << bits), (1 << bits) - 1))
          << left[i] << " at " << a_exponent << " + " << right[i] << " at " << b_exponent << ", slope " << slope;
    }
  }
}

TEST_P(Add2D, ClampsWhereTheScalesAreFarApart) {
  const Tensor a = tensor(fixed({3}, DataType::QSYMM16, 0), {-2, 3, 9});
  const Tensor b = tensor(fixed({1}, DataType::QSYMM16, -20), {1});
  Tensor y(context());
  ASSERT_OK(configure<op::Add2D>(&a, &b, nullptr, &y, -1, Activation::relu6()));
  EXPECT_EQ(run_into(y), Values({0, 6, 12}));
}

TEST_P(Add2D, AnUnsignedOutputTakesTheFirstZeroPoint) {
  const Tensor a = tensor({{2}, DataType::QASYMM8, {1, 128}}, {131, 120});
  Tensor y(context());
  ASSERT_OK(configure<op::Add2D>(&a, &a, nullptr, &y, -1));
  EXPECT_EQ(y.info().quantization(), QuantizationInfo(0.5F, 128));
  EXPECT_EQ(run_into(y), Values({140, 96}));
}

TEST_P(Add2D, NeverChangesADeclaredQuantisation) {
  const Tensor a(context(), int8({2}));
  Tensor y(context(), TensorInfo(DataType::QASYMM8_SIGNED, {1, 5}));
  EXPECT_REFUSED(configure<op::Add2D>(&a, &a, nullptr, &y, -2), "output_exponent", "scale 1", "0.25");
  ASSERT_OK(configure<op::Add2D>(&a, &a, nullptr, &y, 0));
  EXPECT_EQ(y.info(), int8({2}, 1, 5));
}

TEST_P(Add2D, InPlaceItsOutputCarriesTheExponent) {
  for (const DataType type : kAdd2DTypes) {
    const Tensor a = tensor(fixed({2}, type, 0), {1, -3}), b = tensor(fixed({2}, type, -1), {1, 2});
    ASSERT_OK(configure<op::Add2D>(&a, &b, nullptr, nullptr, -2));
    ASSERT_OK(layer.run());
    EXPECT_EQ(layer.output().info(), fixed({2}, type, -2));
    EXPECT_EQ(load(layer.output()), Values({6, -8}));
    EXPECT_EQ(load(a), Values({6, -8}));
    EXPECT_EQ(a.info(), fixed({2}, type, 0));
    EXPECT_EQ(load(b), Values({1, 2}));
  }
}

TEST_P(Add2D, InPlaceKeepsAnUnsignedZeroPoint) {
  const Tensor a = tensor({{2}, DataType::QASYMM8, {1, 128}}, {131, 120});
  ASSERT_OK(configure<op::Add2D>(&a, &a, nullptr, nullptr, -1));
  ASSERT_OK(layer.run());
  EXPECT_EQ(layer.output().info().quantization(), QuantizationInfo(0.5F, 128));
  EXPECT_EQ(load(a), Values({140, 96}));
}

TEST_P(Add2D, AddsFloats) {
  const Tensor a = tensor(f32({2}), {-3, 1}), b = tensor(f32({2}), {-1, 2}), alpha = tensor(f32({2}), {0.5, 9});
  Tensor y(context());
  ASSERT_OK(configure<op::Add2D>(&a, &b, &alpha, &y));
  EXPECT_EQ(run_into(y), Values({-2, 3}));
}

TEST_P(Add2D, KeepsItsNameAndStartsErrorsWithIt) {
  const Tensor a(context(), int8({2})), longer(context(), int8({3})), foreign(cpu_context(1), int8({2}));
  std::string name = "a block with a long name";
  const op::Add2D named{0, {}, name.c_str()};
  EXPECT_REFUSED(configure<op::Add2D>(&a, &longer, nullptr, nullptr, named), "long name: ", "broadcast");
  EXPECT_REFUSED(configure<op::Add2D>(&a, &foreign, nullptr, nullptr, named), "long name: ", "foreign");
  ASSERT_OK(configure<op::Add2D>(&a, &a, nullptr, nullptr, named));
  name.assign(name.size(), '?');
  EXPECT_STREQ(layer.name(), "a block with a long name");
  EXPECT_REFUSED(layer.run(), "long name: ", "not allocated");
}

TEST_P(Add2D, RefusesContradictions) {
  Tensor a(context(), int8({2}));
  EXPECT_REFUSED(configure<op::Add2D>(&a, &a, nullptr, &a, -2), "output_exponent", "null output");
  EXPECT_REFUSED(configure<op::Add2D>(&a, &a, &a, nullptr, 0, Activation::relu()), "PReLU");
  EXPECT_REFUSED(configure<op::Add2D>(&a, &a, nullptr, nullptr, 0, Activation::tanh()), "activation");
  EXPECT_REFUSED(configure<op::Add2D>(&a, &a, nullptr, nullptr, 500), "500", "-126 to 127");
}

}  // namespace
}  // namespace trefoil::test
