// How parameters are passed to a layer, and what the base class IFunction offers.
#include <type_traits>

#include "support/backend_test.h"

namespace trefoil::test {
namespace {

static_assert(std::is_base_of_v<IFunction, CLGEMMConv2d> && std::has_virtual_destructor_v<IFunction>);
static_assert(std::is_same_v<NEDirectConvolutionLayer, NEConvolutionLayer>);
static_assert(std::is_same_v<CLGEMMConvolutionLayer, CLConvolutionLayer>);
static_assert(std::is_same_v<CLComparison, CLElementwiseComparison>);

template <class Last, class = void>
constexpr bool kMatMulTakes = false;
template <class Last>
constexpr bool kMatMulTakes<Last, std::void_t<decltype(NEMatMul::validate(nullptr, nullptr, nullptr, Last{}))>> = true;
static_assert(kMatMulTakes<bool> && !kMatMulTakes<TensorInfo*>, "a fourth tensor must not be taken for transpose_a");

TEST(LayerArguments, BracesMakeAFieldOrTheWholeOperator) {
  const Context context = cpu_context(1);
  const TensorInfo image = f32({1, 8, 9, 2}), filters = f32({4, 3, 3, 2});
  experimental::NEConvolutionLayer convolution;
  TensorInfo strided, padded, whole, plain;
  EXPECT_OK(convolution.configure(context, &image, &filters, nullptr, &strided, {2, 3}));
  EXPECT_OK(convolution.configure(context, &image, &filters, nullptr, &padded, {2, 3}, {1, 1, 0, 0}));
  EXPECT_OK(convolution.configure(context, &image, &filters, nullptr, &whole, {{2, 1}, Padding2D::same()}));
  EXPECT_OK(convolution.configure(context, &image, &filters, nullptr, &plain, {}));
  EXPECT_EQ(strided, f32({1, 3, 3, 4}));
  EXPECT_EQ(padded, f32({1, 4, 3, 4}));
  EXPECT_EQ(whole, f32({1, 4, 9, 4}));
  EXPECT_EQ(plain, f32({1, 6, 7, 4}));
  EXPECT_OK(CLConvolutionLayer::validate(&image, &filters, nullptr, &strided, {2, 3}));

  const TensorInfo row = f32({3}), longer = f32({6}), flat = f32({1, 144}), line = f32({144});
  EXPECT_OK(NEPadLayer::validate(&row, &longer, {{1}, {2}}));
  EXPECT_OK(NEPadLayer::validate(&row, &longer, {1}, {2}));
  // Empty braces keep the default axis, which is 1.
  EXPECT_OK(NEFlattenLayer::validate(&image, &flat, {}));
  EXPECT_OK(NEFlattenLayer::validate(&image, &line, 0));
}

TEST(LayerArguments, BracesNeverChooseThePoolingThatCountsPadding) {
  const Context context = cpu_context(1);
  Tensor x(context, f32({1, 2, 2, 1})), y(context);
  NEPoolingLayer pooling;
  ASSERT_OK(pooling.configure(&x, &y, {op::Pooling::Kind::Average, {2, 2}, {1, 1}, Padding2D::same()}));
  EXPECT_STREQ(pooling.name(), "Pooling");
}

ON_EACH_BACKEND(Preparation);

TEST_P(Preparation, PacksTheWeightsOnceAndBeforeTheOtherTensorsHaveMemory) {
  EXPECT_REFUSED(layer.prepare(), "not configured");
  Tensor x(context(), f32({1, 2})), weights(context(), f32({1, 2}).as_constant()), y(context());
  // A decomposed layer keeps its own copy of a constant on every backend.
  ASSERT_OK(configure<op::GEMM>(&x, &weights, nullptr, &y, 1, 0, false, true));
  EXPECT_REFUSED(layer.prepare(), "input 1 is not allocated");
  ASSERT_OK(weights.allocate());
  store(weights, {2, 3});
  ASSERT_OK(layer.prepare());
  store(weights, {0, 0});
  ASSERT_OK(layer.prepare());
  EXPECT_REFUSED(layer.run(), "input 0 is not allocated");
  ASSERT_OK(x.allocate());
  store(x, {1, 10});
  EXPECT_EQ(run_into(y), Values{32});
}

}  // namespace
}  // namespace trefoil::test
