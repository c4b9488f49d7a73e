// PRelu and Add2D, two of the operators that define the library.
#include <algorithm>
#include <cmath>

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
