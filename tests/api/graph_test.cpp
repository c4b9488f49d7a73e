// Networks written in code, and memory that networks and functions share.
#include <gmock/gmock.h>

#include "support/backend_test.h"
#include "support/heap_counter.h"

namespace trefoil::test {
namespace {

Graph::Value constant(Graph& graph, const TensorInfo& info, const Values& values) {
  const Bytes bytes = encode(info.data_type(), values);
  return graph.constant(info, bytes.data(), bytes.size());
}

Values result_of(Network& network, const Values& input) {
  store(network.input(0), input);
  EXPECT_OK(network.run());
  return load(network.output(0));
}

// The sum of relu(2 x + 1), as the first bin of a Fourier transform.
Model spectrum_model() {
  Graph graph;
  const Graph::Value x = graph.input("x", f32({2, 1}));
  const Graph::Value line =
      graph.add(op::FullyConnected{}, {x, constant(graph, f32({1, 1}), {2}), constant(graph, f32({1}), {1})});
  graph.output("y", graph.add(op::StridedSlice{{0, 0}, {1, 1}},
                              {graph.add(op::FFT1D{}, {graph.add(Activation::relu(), {line})})}));
  return *graph.model();
}

ON_EACH_BACKEND(Graphs);

TEST_P(Graphs, AreFusedResizedAndCloned) {
  Network network;
  ASSERT_OK(network.configure(context(), spectrum_model()));
  EXPECT_EQ(network.nodes().size(), 3U);
  EXPECT_EQ(result_of(network, {1, -4}), Values{3});
  ASSERT_OK(network.resize({{3, 1}}));
  Result<Network> twin = network.clone();
  ASSERT_OK(twin.status());
  EXPECT_EQ(result_of(network, {1, 2, 3}), Values{15});
  network = Network();
  EXPECT_EQ(result_of(*twin, {0, 2, 3}), Values{13});
  EXPECT_REFUSED(network.clone().status(), "not configured");
}

TEST_P(Graphs, FusionDoesNotChangeTheModel) {
  Graph graph;
  const Graph::Value x = graph.input("x", f32({2}));
  const Graph::Value sum = graph.add(op::Add{}, {x, x});
  graph.output("rectified", graph.add(Activation::relu(), {sum}));
  Network network;
  ASSERT_OK(network.configure(context(), *graph.model()));
  graph.output("sum", sum);
  ASSERT_OK(network.configure(context(), *graph.model()));
  EXPECT_EQ(result_of(network, {-1, 2}), (Values{0, 4}));
  EXPECT_EQ(load(network.output(1)), (Values{-2, 4}));
}

TEST(Graph, KeepsItsFirstMistake) {
  Graph graph, other;
  EXPECT_REFUSED(graph.model().status(), "no output");
  const Graph::Value x = graph.input("x", f32({2}));
  EXPECT_EQ(graph.info(graph.add(op::Stack{}, {x, x, x})), f32({3, 2}));
  graph.output("y", graph.add(op::Softmax{}, {graph.add(op::Add{}, {x, graph.input("z", f32({3}))})}));
  EXPECT_REFUSED(graph.model().status(), "node 1 Add", "broadcast");
  other.output("x", x);
  EXPECT_REFUSED(other.model().status(), "another graph");
  graph = Graph();
  const Graph::Value y = graph.input("y", f32({2}));
  graph.add(op::Softmax{}, {y, y});
  EXPECT_REFUSED(graph.model().status(), "2 inputs");
  graph = Graph();
  graph.input("strided", as_nhwc(f32({1, 2, 3, 4})));
  EXPECT_REFUSED(graph.model().status(), "must be dense");
}

TEST(Graph, ALambdaWithAFixedOutputRefusesOtherShapes) {
  Graph graph;
  op::Lambda lambda;
  lambda.run = [](LambdaInputs, LambdaOutputs, void*) { return Status(); };
  graph.output("y", graph.add(lambda, {graph.input("x", f32({4}))}, f32({4})));
  Network network;
  ASSERT_OK(network.configure(cpu_context(1), *graph.model()));
  EXPECT_REFUSED(network.resize({{4000}}), "build callback");
}

TEST(Graph, DecomposedLayersRunWithoutTheHeap) {
  Network network;
  ASSERT_OK(network.configure(cpu_context(1), spectrum_model()));
  store(network.input(0), {1, 2});
  const std::int64_t before = heap_counts().allocations;
  const bool ok = network.run().ok();
  EXPECT_EQ(heap_counts().allocations, before);
  EXPECT_TRUE(ok);
}

TEST_P(Graphs, FunctionsShareAPool) {
  const WorkspacePool pool;
  const Tensor small = tensor(f32({2}), {3, 4}), large = tensor(f32({10'000}), Values(10'000, 1));
  Tensor first = tensor(small.info(), {0, 0}), second = tensor(large.info(), Values(10'000));
  const auto check = [&](auto&& one, auto&& another) {
    ASSERT_OK(one.configure(&small, &first));
    ASSERT_OK(one.run());
    ASSERT_OK(another.configure(&large, &second));
    EXPECT_GE(pool.bytes(), 40'000U);
    ASSERT_OK(another.run());
    ASSERT_OK(one.run());
  };
  GetParam() == Backend::OpenCL ? check(CLL2NormalizeLayer(pool), CLL2NormalizeLayer(pool))
                                : check(NEL2NormalizeLayer(pool), NEL2NormalizeLayer(pool));
  EXPECT_NEAR(load(first)[1], 0.8, 1e-6);
  EXPECT_NEAR(load(second)[9999], 0.01, 1e-6);
  Tensor foreign(cpu_context(1), f32({2}));
  EXPECT_REFUSED(NEL2NormalizeLayer(pool).configure(&foreign, nullptr), "pool belongs to another context");
}

TEST_P(Graphs, TheMethodOfAConvolutionCanBeForced) {
  if (GetParam() == Backend::Reference) return;
  for (const std::int32_t side : {4, 64}) {
    const Tensor x(context(), f32({1, side, side, 64})), weights(context(), f32({64, 3, 3, 64}).as_constant());
    for (const auto method : {op::Convolution::Method::Direct, op::Convolution::Method::Winograd}) {
      Tensor y(context());
      ASSERT_OK(configure<op::Convolution>(&x, &weights, nullptr, &y, op::Convolution{{}, {}, {}, {}, method}));
      EXPECT_EQ(testing::Value(layer.kernel(), testing::HasSubstr("winograd")),
                method == op::Convolution::Method::Winograd);
    }
  }
}

}  // namespace
}  // namespace trefoil::test
