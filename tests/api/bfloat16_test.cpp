// BF16 is storage: every operator computes in float and rounds once.
#include "core/bfloat16.h"

#include <cmath>
#include <cstring>

#include "graph/passes/half_precision.h"
#include "support/backend_test.h"

namespace trefoil::test {
namespace {

float from_bits(std::uint32_t bits) {
  float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

TensorInfo bf16(const Shape& shape) { return {shape, DataType::BF16}; }

TEST(BFloat16, RoundsToNearestWithTiesToEven) {
  for (std::uint32_t bits = 0; bits < 0x7F80; ++bits) {
    const std::uint32_t wide = bits << 16;
    ASSERT_EQ(static_cast<float>(BFloat16(-from_bits(wide))), -from_bits(wide));
    ASSERT_EQ(BFloat16(from_bits(wide + 0x7FFF)).bits, bits);
    ASSERT_EQ(BFloat16(from_bits(wide + 0x8000)).bits, bits + bits % 2);
    ASSERT_EQ(BFloat16(from_bits(wide + 0x8001)).bits, bits + 1);
  }
}

TEST(BFloat16, CanBeAGraphsHalfPrecision) {
  graph::Graph graph;
  graph.inputs = {graph.add_value({"x", f32({2, 2})})};
  graph.outputs = {graph.add_value({"y", {}})};
  ASSERT_OK(graph.add_node({graph::Operation(op::MatMul{}), {graph.inputs[0], graph.inputs[0]}, graph.outputs}));
  ASSERT_OK(graph::use_half_precision(graph, DataType::BF16));
  ASSERT_EQ(graph.nodes.size(), 3U);
  EXPECT_EQ(graph.output_infos(graph.nodes[1])[0], bf16({2, 2}));
  EXPECT_EQ(graph.output_infos(graph.nodes[2])[0], f32({2, 2}));
}

class BF16 : public BackendTest {
 protected:
  template <class Op, class... Inputs>
  Values compute(const Op& op, const TensorInfo& info, const Inputs*... inputs) {
    Tensor output(context(), info);
    EXPECT_OK(configure<Op>(inputs..., &output, op));
    return run_into(output);
  }

  // Small whole numbers, whose sums are exact in float in any order, but not in BF16.
  template <class Op, class... Shapes>
  void expect_rounded_float(const Op& op, const Shapes&... shapes) {
    const auto in = [&](DataType type) {
      const auto input = [&](const Shape& shape) {
        return tensor({shape, type}, counting(f32(shape).element_count(), -9));
      };
      return [&](const auto&... inputs) { return compute(op, TensorInfo(type), &inputs...); }(input(shapes)...);
    };
    Values expected = in(DataType::F32);
    for (double& value : expected) value = static_cast<float>(BFloat16(static_cast<float>(value)));
    EXPECT_EQ(in(DataType::BF16), expected);
  }
};

INSTANTIATE_TEST_SUITE_P(, BF16, testing::Values(Backend::Reference, Backend::Cpu, Backend::OpenCL),
                         testing::PrintToStringParamName());

TEST_P(BF16, CastRoundsAndKeepsNaNs) {
  const Tensor x = tensor(f32({6}), {257, 259, -261.5, 0x1p100, from_bits(0x7F7FFFFF), from_bits(0x7FFFFFFF)});
  Values y = compute(op::Cast{DataType::BF16}, {}, &x);
  EXPECT_TRUE(std::isnan(y.back()));
  y.pop_back();
  EXPECT_EQ(y, Values({256, 260, -262, 0x1p100, INFINITY}));

  const Tensor half = tensor({{2}, DataType::F16}, {259, -0.5}), brain = tensor(bf16({2}), {0x1p100, -1.5});
  EXPECT_EQ(compute(op::Cast{DataType::BF16}, {}, &half), Values({260, -0.5}));
  EXPECT_EQ(compute(op::Cast{DataType::F16}, {}, &brain), Values({INFINITY, -1.5}));
  EXPECT_EQ(compute(op::Cast{DataType::F32}, {}, &brain), Values({0x1p100, -1.5}));
}

TEST_P(BF16, QuantisesAndDequantises) {
  const Tensor real = tensor(bf16({3}), {-1.5, 2, 1000}), stored = tensor(int8({2}, 3), {87, -1});
  EXPECT_EQ(compute(op::Quantize{}, int8({3}, 0.5F, 1), &real), Values({-2, 5, 127}));
  EXPECT_EQ(compute(op::Dequantize{}, bf16({2}), &stored), Values({260, -3}));
}

TEST_P(BF16, GivesTheFloatResultRoundedOnce) {
  const Shape image{1, 4, 5, 3};
  expect_rounded_float(op::Convolution{}, image, Shape{2, 2, 2, 3}, Shape{2});
  expect_rounded_float(op::DepthwiseConvolution{}, image, Shape{1, 3, 3, 3}, Shape{3});
  expect_rounded_float(op::Deconvolution{{2, 2}}, image, Shape{2, 2, 2, 3}, Shape{2});
  expect_rounded_float(op::FullyConnected{}, image, Shape{2, 20}, Shape{2});
  expect_rounded_float(op::MatMul{}, image, Shape{3, 7});
  expect_rounded_float(op::Multiply{}, image, Shape{5, 3});
  expect_rounded_float(op::Add2D{}, image, image, Shape{3});
  expect_rounded_float(Activation::leaky_relu(0.3F), image);
  expect_rounded_float(op::Pooling{op::Pooling::Kind::Average, {2, 2}}, image);
  expect_rounded_float(op::ReduceMean{{1}}, image);
  expect_rounded_float(op::Softmax{}, image);
  expect_rounded_float(op::Scale{{8, 10}}, image);
  expect_rounded_float(op::Pad{{1}, {2}, 0.3}, Shape{3});
}

}  // namespace
}  // namespace trefoil::test
