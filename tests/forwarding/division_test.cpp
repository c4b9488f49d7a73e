// A driver whose division and square root are as inexact as OpenCL allows.
#include <cstring>
#include <limits>
#include <random>

#include "forwarding/fixture.h"
#include "support/onnx_messages.h"

namespace trefoil::test {
namespace {

TEST_F(FaultyDriver, QuotientsAndRootsHaveTheBitsOfTheCpus) {
  using Limits = std::numeric_limits<float>;
  Values edges{0, -0.0, 1, -1, 2, 3, 41, 49};
  edges.insert(edges.end(), {Limits::denorm_min(), 3 * Limits::denorm_min(), Limits::min(), Limits::max()});
  edges.insert(edges.end(), {Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()});
  Values a;
  Values b;
  for (const double top : edges) {
    a.insert(a.end(), edges.size(), top);
    b.insert(b.end(), edges.begin(), edges.end());
  }
  std::mt19937 random(1);
  for (int i = 0; i < 100'000; ++i) {
    const auto bits = static_cast<std::uint32_t>(random());
    float value = 0;
    std::memcpy(&value, &bits, sizeof value);
    (i % 2 == 0 ? a : b).push_back(value);
  }

  Graph graph;
  const Graph::Value x = graph.input("x", f32({static_cast<std::int32_t>(a.size())}));
  graph.output("quotient", graph.add(op::Divide{}, {x, graph.input("y", graph.info(x))}));
  graph.output("root", graph.add(Activation{Activation::Kind::Sqrt}, {x}));
  graph.output("inverse root", graph.add(op::ElementwiseUnary{op::ElementwiseUnary::Kind::Rsqrt}, {x}));
  faults().is_inexact = true;
  expect_reference_results(graph.model(), {a, b});
}

TEST_F(FaultyDriver, WhatIsWholeOnTheCpuIsWholeOnTheDevice) {
  Graph graph;
  const Graph::Value image = graph.input("image", f32({1, 1, 41, 4}));
  op::Pooling average{op::Pooling::Kind::Average};
  average.is_global = true;
  graph.output("pool", graph.add(average, {image}));
  average.kind = op::Pooling::Kind::L2;
  graph.output("l2 pool", graph.add(average, {image}));
  graph.output("resize", graph.add(op::Scale{{1, 1}, op::Scale::Interpolation::Area}, {image}));
  graph.output("floor division", graph.add(op::Divide{/*floors=*/true}, {image, image}));
  graph.output("mean", graph.add(op::Reduce{op::Reduce::Kind::Mean, {2}}, {image}));
  graph.output("floor", graph.add(op::Floor{}, {graph.add(op::Divide{}, {image, image})}));
  graph.output("softmax", graph.add(op::Softmax{}, {image}));
  graph.output("logistic", graph.add(Activation{Activation::Kind::Logistic}, {image}));
  graph.output("hard swish", graph.add(Activation{Activation::Kind::HardSwish}, {image}));
  graph.output("power", graph.add(op::Power{}, {image, graph.input("exponents", f32({4}))}));
  faults().is_inexact = true;
  expect_reference_results(graph.model(), {Values(std::size_t{41} * 4, 41), {3, 2, -1, 0.5}});
}

TEST_F(FaultyDriver, PerAxisQuantizationRoundsTiesToEven) {
  const Result<Model> model =
      model_of(input("x", {3, 2}) + constant("scales", {2}, kFloat, {41, 7}) +
               node("QuantizeLinear", {"x", "scales"}, "bytes") + node("CastLike", {"bytes", "x"}, "y") + output("y"));
  const Values x{1.5 * 41, 3.5 * 7, 2.5 * 41, 100.5 * 7, 253.5 * 41, 7};
  faults().is_inexact = true;
  EXPECT_EQ(outcome_on(opencl_context(), model, {x}).outputs.at(0), (Values{2, 4, 2, 100, 254, 1}));
}

TEST_F(FaultyDriver, AMultipleLeavesNoRemainder) {
  const Result<Model> model = model_of(input("a", {3}) + input("b", {3}) + node("Mod", {"a", "b"}, "y") + output("y"));
  faults().is_inexact = true;
  EXPECT_EQ(outcome_on(opencl_context(), model, {{41, -123, -1}, {41, 41, 41}}).outputs.at(0), (Values{0, 0, 40}));
}

}  // namespace
}  // namespace trefoil::test
