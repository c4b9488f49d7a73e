// The CPU's rewrites of layers that only move or rescale data. Each must happen, and leave the result as it was.
#include <gmock/gmock.h>

#include <random>

#include "support/backend_test.h"
#include "support/networks.h"

namespace trefoil::test {
namespace {

using testing::ElementsAre;

class CpuFusion : public testing::Test {
 protected:
  // Small whole numbers keep sums of floats exact.
  Values draw(const TensorInfo& info) {
    const int most = is_quantized(info) ? 127 : 3;
    Values values(info.element_count());
    for (double& value : values) value = std::uniform_int_distribution(-most - 1, most)(random_);
    return values;
  }

  Graph::Value constant(const TensorInfo& info, const Values& values) {
    const Bytes bytes = encode(info.data_type(), values);
    return graph.constant(info, bytes.data(), bytes.size());
  }

  Graph::Value convolve(const Graph::Value& x, std::int32_t channels, std::int32_t size = 1, op::Convolution op = {}) {
    const TensorInfo input = graph.info(x);
    const Shape shape{channels, size, size, input.shape()[3]};
    const TensorInfo weights = is_quantized(input) ? int8(shape, 0.01F) : f32(shape);
    op.padding = {size / 2, size / 2, size / 2, size / 2};
    return graph.add(op, {x, constant(weights, draw(weights))}, TensorInfo(input.data_type(), input.quantization()));
  }

  /// Compares with the reference backend, which makes none of these rewrites, and lists the operators that ran.
  std::vector<std::string> run(const Graph::Value& y, const std::vector<Shape>& later_shapes = {}) {
    graph.output("y" + std::to_string(outputs_++), y);
    const Result<Model> model = graph.model();
    EXPECT_OK(model.status());
    if (!model.ok()) return {};
    Network plain;
    EXPECT_OK(plain.configure(*Context::create_reference(), *model));
    EXPECT_OK(network.configure(cpu_context(2), *model));
    compare_with(plain);
    std::vector<std::string> operators;
    for (const Network::Node& node : network.nodes()) {
      if (node.kernel != "view") operators.push_back(node.op);
      EXPECT_THAT(node.kernel, testing::Not(testing::HasSubstr("staged")));
    }
    for (const Shape& shape : later_shapes) {
      EXPECT_OK(plain.resize({shape}));
      EXPECT_OK(network.resize({shape}));
      compare_with(plain);
    }
    return operators;
  }

  Graph graph;
  Network network;

 private:
  static bool is_quantized(const TensorInfo& info) { return !info.quantization().empty(); }

  void compare_with(Network& plain) {
    // The second run meets whatever the first left in the arena.
    for (int repeat = 0; repeat < 2; ++repeat) {
      const Values input = draw(plain.input(0).info());
      ASSERT_OK(run_on(plain, {input}));
      ASSERT_OK(run_on(network, {input}));
      for (std::size_t i = 0; i < plain.output_count(); ++i) EXPECT_TRUE(agree(network.output(i), plain.output(i)));
    }
  }

  std::mt19937 random_{1};
  int outputs_ = 0;
};

TensorInfo bytes_like(float scale, int zero_point) { return TensorInfo(kInt8, {scale, zero_point}); }

TEST_F(CpuFusion, AGateAndArithmeticWithNumbersBecomeOneTable) {
  const Graph::Value x = graph.input("x", int8({50, 67}, 0.05F, -3));
  const Graph::Value gate = graph.add(Activation{Activation::Kind::Logistic}, {x}, bytes_like(1.F / 256, -128));
  const Graph::Value gated = graph.add(op::Multiply{}, {x, gate}, bytes_like(0.03F, -100));
  const Graph::Value y = graph.add(op::Subtract{}, {constant(int8({1}, 0.1F), {17}), gated}, bytes_like(0.04F, 60));
  EXPECT_THAT(run(y, {{3, 5}, {0, 5}, {90, 11}}), ElementsAre("Lookup"));
}

constexpr op::Permute kToChannelsLast{{0, 2, 3, 1}}, kToPlanes{{0, 3, 1, 2}};

TEST_F(CpuFusion, AShallowConvolutionBetweenTransposesKeepsItsPlanes) {
  const Graph::Value x = graph.add(kToChannelsLast, {graph.input("x", f32({2, 3, 20, 35}))});
  const Graph::Value y = graph.add(Activation::clamp(-9, 20), {convolve(x, 5, 3)});
  EXPECT_THAT(run(graph.add(kToPlanes, {y}), {{1, 3, 4, 3}, {1, 3, 9, 50}}), ElementsAre("PlanarConvolution"));
}

TEST_F(CpuFusion, ASignalOfOneChannelIsPlanarAlready) {
  const Graph::Value y = convolve(graph.input("x", f32({1, 1, 500, 1})), 6);
  EXPECT_THAT(run(graph.add(op::Permute{{0, 2, 1}}, {graph.add(op::Reshape{{1, 500, 6}}, {y})})),
              ElementsAre("PlanarConvolution"));
}

TEST_F(CpuFusion, OtherPermutationsAroundAConvolutionStay) {
  const Graph::Value x = graph.input("x", f32({1, 3, 32, 32}));
  graph.output("mirrored", graph.add(kToPlanes, {convolve(graph.add(op::Permute{{0, 3, 2, 1}}, {x}), 2)}));
  EXPECT_THAT(run(graph.add(op::Permute{{0, 3, 2, 1}}, {convolve(graph.add(kToChannelsLast, {x}), 2)})),
              testing::Not(testing::Contains("PlanarConvolution")));
}

TEST_F(CpuFusion, AConvolutionWhoseChannelsAreReadLastIsNotPlanar) {
  const Graph::Value y = convolve(graph.add(kToChannelsLast, {graph.input("x", f32({1, 3, 32, 32}))}), 2);
  graph.output("pixels", y);
  EXPECT_THAT(run(graph.add(kToPlanes, {y})), ElementsAre("Permute", "Convolution", "Permute"));
}

TEST_F(CpuFusion, AStepOfATableStaysIfItIsAnOutput) {
  const Graph::Value x = graph.input("x", int8({3000}, 0.05F));
  const Graph::Value gate = graph.add(Activation{Activation::Kind::Tanh}, {x}, bytes_like(1.F / 128, 0));
  graph.output("gate", gate);
  EXPECT_THAT(run(graph.add(op::Multiply{}, {gate, x}, bytes_like(0.03F, -100))), ElementsAre("Activation", "Lookup"));
}

TEST_F(CpuFusion, NoTableServesTwoTensorsOrAConstantForEachChannel) {
  const Graph::Value x = graph.input("x", int8({40, 40}, 0.05F));
  const TensorInfo factors = int8({40}, 0.01F);
  const Graph::Value scaled = graph.add(op::Multiply{}, {x, constant(factors, draw(factors))}, bytes_like(0.05F, 0));
  EXPECT_THAT(run(graph.add(op::Add{}, {scaled, x}, bytes_like(0.1F, 0))), ElementsAre("Multiply", "Add"));
}

TEST_F(CpuFusion, MovesBetweenTwoQuantisationsWorkOnBytes) {
  const Graph::Value x = graph.input("x", int8({30, 50}, 0.25F, 7));
  const Graph::Value turned = graph.add(op::Permute{{1, 0}}, {graph.add(op::Dequantize{}, {x})});
  const Graph::Value rows = graph.add(op::StridedSlice{{1}, {INT32_MAX}, {2}}, {turned});
  EXPECT_THAT(run(graph.add(op::Quantize{}, {rows}, bytes_like(0.5F, -9)), {{7, 9}, {64, 33}}),
              ElementsAre("Permute", "StridedSlice", "Lookup"));
}

TEST_F(CpuFusion, AScaleAndAShiftOfEachPlaneAreOnePass) {
  const Graph::Value x = graph.input("x", f32({2, 5, 9, 7}));
  const TensorInfo terms = f32({5, 1, 1});
  const Graph::Value scaled = graph.add(op::Multiply{}, {constant(terms, draw(terms)), x});
  const Graph::Value y = graph.add(Activation::relu6(), {graph.add(op::Add{}, {scaled, constant(terms, draw(terms))})});
  EXPECT_THAT(run(y, {{1, 5, 1, 1}, {3, 5, 1, 3}, {0, 5, 2, 2}, {1, 5, 150, 131}}), ElementsAre("MultiplyAdd"));
}

TEST_F(CpuFusion, AMeanAScaleAndANumberAreOnePassOverFewChannels) {
  const Graph::Value x = graph.input("x", f32({50, 3}));
  const TensorInfo terms = f32({3});
  const Graph::Value centred = graph.add(op::Subtract{}, {graph.add(op::Add{}, {x, x}), constant(terms, draw(terms))});
  const Graph::Value scaled = graph.add(op::Multiply{}, {centred, constant(terms, draw(terms))});
  const Graph::Value y = graph.add(op::Subtract{}, {scaled, constant(f32({1}), {5})});
  EXPECT_THAT(run(y, {{1, 3}, {49, 3}, {20011, 3}}), ElementsAre("Add", "MultiplyAdd"));
}

TEST_F(CpuFusion, StepsAlongDifferentAxesOrFromAConstantStayApart) {
  const Graph::Value x = graph.input("x", f32({9, 9}));
  const TensorInfo row = f32({9}), column = f32({9, 1});
  const auto scaled = [&] { return graph.add(op::Multiply{}, {x, constant(row, draw(row))}); };
  graph.output("crossed", graph.add(op::Add{}, {scaled(), constant(column, draw(column))}));
  EXPECT_THAT(run(graph.add(op::Subtract{}, {constant(row, draw(row)), scaled()})),
              ElementsAre("Multiply", "Add", "Multiply", "Subtract"));
}

TEST_F(CpuFusion, WidePlanesArePooledWhereTheyLie) {
  const Graph::Value pixels = graph.add(op::Permute{{0, 2, 3, 1}}, {graph.input("x", f32({2, 3, 7, 131}))});
  const Graph::Value pooled =
      graph.add(op::Pooling{op::Pooling::Kind::Average, {3, 3}, {2, 2}, {1, 1, 1, 1}}, {pixels});
  EXPECT_THAT(run(graph.add(op::Permute{{0, 3, 1, 2}}, {pooled}), {{1, 2, 5, 9}}), ElementsAre("Pooling"));
}

TEST_F(CpuFusion, AnAdditionAndAClampJoinALayerAcrossAReshape) {
  const Graph::Value x = graph.input("x", f32({1, 21, 8}));
  const Graph::Value image = graph.add(op::Reshape{{1, 1, -1, 8}}, {x});
  const Graph::Value row = graph.add(op::Reshape{{1, -1, 8}}, {convolve(image, 8)});
  const Graph::Value y = graph.add(Activation::relu(), {graph.add(op::Add{}, {x, row})});
  EXPECT_THAT(run(y, {{1, 5, 8}, {1, 70, 8}}), ElementsAre("Convolution"));
}

TEST_F(CpuFusion, ConvolutionsWriteTheirChannelsIntoAConcatenation) {
  const Graph::Value x = graph.input("x", f32({2, 10, 9, 16}));
  op::Convolution by_tiles;
  by_tiles.method = op::Convolution::Method::Winograd;
  const Graph::Value y = graph.add(op::Concatenate{3}, {convolve(x, 9), convolve(x, 19, 3, by_tiles), convolve(x, 11)});
  EXPECT_THAT(run(y, {{1, 5, 4, 16}}), ElementsAre("Convolution", "Convolution", "Convolution"));
}

TEST_F(CpuFusion, AConcatenationCopiesOnlyThePartsThatAreNotInPlace) {
  const Graph::Value x = graph.input("x", int8({1, 7, 9, 40}, 0.1F, 4));
  const Graph::Value shared = convolve(x, 37);
  const Graph::Value some = graph.add(op::StridedSlice{{0, 0, 0, 5}, {1, 7, 9, 38}}, {x});
  const Graph::Value y = graph.add(op::Concatenate{-1}, {shared, convolve(shared, 133, 3), some, convolve(x, 33)});
  EXPECT_THAT(run(y), ElementsAre("Convolution", "Convolution", "Convolution", "Concatenate"));
}

TEST_F(CpuFusion, NothingOverwritesWhatASliceStillShows) {
  const Graph::Value x = graph.input("x", f32({6, 14}));
  const Graph::Value doubled = graph.add(op::Add{}, {x, x});
  const Graph::Value some = graph.add(op::StridedSlice{{1, 2}, {5, 11}}, {doubled});
  graph.output("rectified", graph.add(Activation::relu(), {doubled}));
  graph.output("flat", graph.add(op::Permute{{1, 0}}, {graph.add(op::Reshape{{2, 18}}, {some})}));
  EXPECT_THAT(run(graph.add(op::Permute{{0, 2, 1}}, {graph.add(op::Reshape{{4, 3, 3}}, {some})})),
              ElementsAre("Add", "Activation", "StridedSlice", "Permute", "Permute"));
}

TEST_F(CpuFusion, ASliceKeepsItsStrideWhenTheAxisBeforeASingleIndexIsSplit) {
  const Graph::Value x = graph.input("x", f32({12, 3, 8}));
  const Graph::Value first = graph.add(op::StridedSlice{{0, 0, 0}, {12, 1, 8}}, {graph.add(op::Add{}, {x, x})});
  EXPECT_THAT(run(graph.add(op::Permute{{1, 0, 2}}, {graph.add(op::Reshape{{3, 4, 8}}, {first})})),
              ElementsAre("Add", "Permute"));
}

// Halves, bfloat16s, and halves but for the last weight. The first shape has few rows, and so decides the packing.
TEST_F(CpuFusion, WeightsThatFitSixteenBitsGiveTheSameResults) {
  const Graph::Value x = graph.input("x", f32({1, 260}));
  const TensorInfo info = f32({275, 260});
  Values halves = draw(info), large = draw(info);
  for (double& weight : halves) weight *= 1 + 0x1p-9;
  for (double& weight : large) weight *= 0x1p20;
  Values almost = halves;
  almost.back() = 70001;
  graph.output("halves", graph.add(op::FullyConnected{}, {x, constant(info, halves)}));
  graph.output("bfloat16s", graph.add(op::FullyConnected{}, {x, constant(info, large)}));
  run(graph.add(op::FullyConnected{}, {x, constant(info, almost)}), {{3, 260}, {50, 260}, {1, 260}});
}

}  // namespace
}  // namespace trefoil::test
