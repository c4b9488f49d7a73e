// NaN, infinities and wild indices, as docs/reliability.md describes them.
#include <cmath>
#include <limits>

#include "api/any_layer.h"

namespace trefoil::test {
namespace {

ANY_LAYER_ON_EACH_BACKEND(SpecialValues);

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Often enough to fill a vector's body and its tail.
Values repeated(const Values& values) {
  Values all;
  for (int i = 0; i < 13; ++i) all.insert(all.end(), values.begin(), values.end());
  return all;
}

Array specials() { return {f32({13, 3}), repeated({kNan, kInfinity, -kInfinity})}; }

testing::AssertionResult holds_repeated(const Array& array, const Values& pattern) {
  for (std::size_t i = 0; i < array.values.size(); ++i) {
    const double got = array.values[i], wanted = pattern[i % pattern.size()];
    if (got == wanted || std::fabs(got - wanted) < 1e-6 || (std::isnan(got) && std::isnan(wanted))) continue;
    return testing::AssertionFailure() << "element " << i << " is " << got << " instead of " << wanted;
  }
  return testing::AssertionResult(!array.values.empty());
}

TEST_P(SpecialValues, PassThroughArithmetic) {
  const Array two{f32({}), {2}};
  EXPECT_TRUE(holds_repeated(compute(op::Add{}, {specials(), two}), {kNan, kInfinity, -kInfinity}));
  EXPECT_TRUE(holds_repeated(compute(op::Subtract{}, {specials(), specials()}), {kNan}));
  EXPECT_TRUE(holds_repeated(compute(op::Multiply{Activation::relu6()}, {specials(), two}), {kNan, 6, 0}));
  EXPECT_TRUE(holds_repeated(compute(op::PRelu{}, {specials(), two}), {kNan, kInfinity, -kInfinity}));
  EXPECT_TRUE(holds_repeated(compute(op::Maximum{}, {specials(), two}), {kNan, kInfinity, 2}));
  EXPECT_TRUE(holds_repeated(compute(op::Minimum{}, {two, specials()}), {kNan, 2, -kInfinity}));
  EXPECT_TRUE(holds_repeated(compute(op::ReduceMean{{0}}, {specials()}), {kNan, kInfinity, -kInfinity}));
}

TEST_P(SpecialValues, PassThroughActivations) {
  EXPECT_TRUE(holds_repeated(compute(Activation::relu(), {specials()}), {kNan, kInfinity, 0}));
  EXPECT_TRUE(holds_repeated(compute(Activation::logistic(), {specials()}), {kNan, 1, 0}));
  EXPECT_TRUE(holds_repeated(compute(Activation::tanh(), {specials()}), {kNan, 1, -1}));
}

TEST_P(SpecialValues, StayInTheirOwnRowOfAProduct) {
  const Array rows{f32({52, 1}), repeated({kNan, kInfinity, -kInfinity, 1})}, weight{f32({1, 1}), {2}};
  EXPECT_TRUE(holds_repeated(compute(op::FullyConnected{Activation::relu6()}, {rows, weight, {}}), {kNan, 6, 0, 2}));
}

// Winograd's method mixes the pixels of a patch. The images have whole tiles and parts of them.
template <class Compute>
void check_windows_stay_apart(const Compute& compute, op::Convolution winograd, Size2D size, Size2D window, int inputs,
                              int outputs) {
  const int pixels = size.height * size.width;
  Array image{f32({1, size.height, size.width, inputs}), {}};
  Array weights{f32({outputs, window.height, window.width, inputs}).as_constant(), {}};
  image.values.resize(image.info.element_count());
  weights.values.resize(weights.info.element_count());
  const Array bias{f32({outputs}).as_constant(), Values(outputs, 0.5)};
  for (std::size_t i = 0; i < image.values.size(); ++i) image.values[i] = static_cast<double>(i * 7 % 13) / 8 - 1;
  for (std::size_t i = 0; i < weights.values.size(); ++i)
    weights.values[i] = static_cast<double>(i * 5 % 17) / 8 - 1.0625;
  winograd.padding = Padding2D::same();
  winograd.activation = Activation::relu();
  op::Convolution direct = winograd;
  direct.method = op::Convolution::Method::Direct;

  for (int pixel = 0; pixel < std::min(pixels, 49); pixel += 2) {
    Array spoilt = image;
    spoilt.values[pixel * inputs + pixel % inputs] = Values{kNan, kInfinity, -1e30}[pixel % 3];
    const Values wanted = compute(direct, {spoilt, weights, bias}).values;
    const Values got = compute(winograd, {spoilt, weights, bias}).values;
    ASSERT_EQ(got.size(), static_cast<std::size_t>(pixels * outputs));
    for (std::size_t i = 0; i < got.size(); ++i) {
      const bool is_close = std::fabs(got[i] - wanted[i]) < 1e-4 + 1e-5 * std::fabs(wanted[i]);
      ASSERT_TRUE(is_close || got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i])))
          << "with pixel " << pixel << " changed, element " << i << " is " << got[i] << " instead of " << wanted[i];
    }
  }
}

TEST_P(SpecialValues, StayInTheirOwnWindowsOfAConvolution) {
  const auto run = [&](const op::Convolution& op, const std::vector<Array>& inputs) { return compute(op, inputs); };
  check_windows_stay_apart(run, {{}, {}, {}, {}, op::Convolution::Method::Winograd}, {7, 7}, {3, 3}, 16, 20);
  // On the CPU, the cheapest way for this one is Winograd's along the width.
  if (GetParam() == Backend::Cpu) check_windows_stay_apart(run, {{}, {}, {1, 3}}, {1, 190}, {1, 5}, 48, 64);
}

TEST_P(SpecialValues, MaskASoftmax) {
  EXPECT_TRUE(holds_repeated(compute(op::Softmax{}, {{f32({26}), repeated({-kInfinity, 5})}}), {0, 1.0 / 13}));
}

TEST_P(SpecialValues, SaturateAsIntegers) {
  EXPECT_TRUE(holds_repeated(compute(op::Quantize{}, {specials()}, int8({13, 3}, 0.5F, 7)), {7, 127, -128}));
  EXPECT_TRUE(holds_repeated(compute(op::Cast{DataType::S32}, {specials()}), {0, INT32_MAX, INT32_MIN}));
  EXPECT_TRUE(holds_repeated(compute(op::ArgMinMax{}, {{f32({3}), {kInfinity, kNan, kNan}}}), {1}));
}

// Whatever comes out is a pixel of the image, the value for outside it, or NaN.
TEST_P(SpecialValues, AsBoxesStayInsideTheImage) {
  const std::vector<Array> inputs{
      {f32({1, 4, 4, 1}), Values(16, 8)},
      {f32({4, 4}), {kNan, 0, 1, kNan, -kInfinity, 0, kInfinity, 1, 3e38, -3e38, -3e38, 3e38, 0, 0, 1, 1}},
      {{{4}, DataType::S32}, {0, 0, 0, 0}}};
  for (const Array& result : {compute(op::CropResize{{2, 2}}, inputs), compute(op::ROIAlign{{2, 2}, 1, 1}, inputs),
                              compute(op::ROIPooling{{2, 2}}, inputs)}) {
    ASSERT_EQ(result.values.size(), 16U);
    for (const double value : result.values) EXPECT_TRUE(std::isnan(value) || value == 0 || value == 8) << value;
    EXPECT_EQ(result.values.back(), 8);
  }
}

}  // namespace
}  // namespace trefoil::test
