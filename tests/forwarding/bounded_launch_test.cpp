// Work that would outlast a GPU's time limit in one launch, or in one work-item.
#include <numeric>

#include "forwarding/fixture.h"
#include "support/onnx_messages.h"

namespace trefoil::test {
namespace {

TEST_F(FaultyDriver, ALargeProductIsSplitIntoLaunches) {
  constexpr std::int32_t kSide = 1024;
  Graph graph;
  const Graph::Value x = graph.input("x", f32({kSide, kSide}));
  std::vector<float> identity(std::size_t{kSide} * kSide);
  for (std::size_t i = 0; i < identity.size(); i += kSide + 1) identity[i] = 1;
  const Graph::Value weights = graph.constant(f32({kSide, kSide}), identity.data(), identity.size() * sizeof(float));
  graph.output("y", graph.add(op::FullyConnected{}, {x, weights}));
  EXPECT_TRUE(outcome_on(opencl_context(), graph.model()).outputs.at(0) == scrambled(identity.size()));
  EXPECT_GT(faults().launches["gemm"], 1);
}

TEST_F(FaultyDriver, ALargePoolIsSplitIntoLaunches) {
  Graph graph;
  const op::Pooling sum{op::Pooling::Kind::Sum, {1, 4096}};
  graph.output("y", graph.add(sum, {graph.input("x", f32({1, 1, 13'000, 1}))}));
  const Values x = scrambled(13'000);
  Values sums{std::accumulate(x.begin(), x.begin() + 4096, 0.0)};
  for (std::size_t i = 4096; i < x.size(); ++i) sums.push_back(sums.back() + x[i] - x[i - 4096]);
  EXPECT_TRUE(outcome_on(opencl_context(), graph.model()).outputs.at(0) == sums);
  EXPECT_GT(faults().launches["pool"], 1);
}

TEST_F(FaultyDriver, ALongTopKStaysOnTheDeviceInPasses) {
  constexpr std::int32_t kLength = 672'000;
  constexpr std::int32_t kBest = 300;
  const Result<Model> model = model_of(input("x", {kLength}) + constant("k", {1}, kInt64, {kBest}) +
                                       node("TopK", {"x", "k"}, "places", field(2, "y")) + output("y"));
  const Values best = counting(kBest, kLength - kBest);
  const Outcome outcome = outcome_on(opencl_context(), model, {counting(kLength)});
  EXPECT_EQ(outcome.outputs.at(0), Values(best.rbegin(), best.rend()));
  for (const Network::Node& each : outcome.nodes) EXPECT_EQ(each.backend, Backend::OpenCL) << each.reason;
  EXPECT_GT(faults().launches["merge_ranks"], 1);
}

TEST_F(FaultyDriver, ALongOrWideRecurrentLayerRunsInPasses) {
  struct Case {
    std::int32_t steps;
    std::int32_t units;
    bool time_major;
  };
  for (const auto& [steps, units, time_major] : {Case{2000, 5, false}, Case{2000, 5, true}, Case{3, 520, false}}) {
    constexpr std::int32_t kBatch = 2;
    constexpr std::int32_t kDepth = 3;
    Graph graph;
    const std::vector<Graph::Value> inputs{
        graph.input("x", f32(time_major ? Shape{steps, kBatch, kDepth} : Shape{kBatch, steps, kDepth})),
        scrambled_constant(graph, f32({4 * units, kDepth}), 1.0 / 16),
        scrambled_constant(graph, f32({4 * units, units}), 1.0 / 64),
        scrambled_constant(graph, f32({4 * units}), 1.0 / 8),
        graph.input("state", f32({kBatch, units})),
        graph.input("cell", f32({kBatch, units}))};
    const std::vector<Graph::Value> results = graph.add_many(op::LSTM{time_major}, inputs, {{}, {}, {}});
    for (std::size_t i = 0; i < results.size(); ++i) graph.output(std::to_string(i), results[i]);
    faults().launches.clear();
    expect_reference_results(graph.model(), {}, 1e-4);
    EXPECT_GT(faults().launches["recurrent"], 2);
  }
}

TEST_F(FaultyDriver, AWideRecurrentLayerMayUpdateItsStateInPlace) {
  constexpr std::int32_t kUnits = 1100;
  const Context context = opencl_context();
  Tensor x(context, f32({1, 1}));
  Tensor weights(context, f32({kUnits, 1}));
  Tensor reversal(context, f32({kUnits, kUnits}));
  Tensor state(context, f32({1, kUnits}));
  Tensor y(context, f32({1, kUnits}));
  CLRNNLayer layer;
  ASSERT_OK(layer.configure(&x, &weights, &reversal, nullptr, &state, {&y, &state}, Activation{}));
  for (Tensor* tensor : {&x, &weights, &reversal, &state, &y}) ASSERT_OK(tensor->allocate());
  Values ones(std::size_t{kUnits} * kUnits);
  for (std::size_t row = 0; row < kUnits; ++row) ones[row * kUnits + kUnits - 1 - row] = 1;
  const Values before = counting(kUnits);
  store(x, {0});
  store(weights, before);
  store(reversal, ones);
  store(state, before);
  ASSERT_OK(layer.run());
  EXPECT_EQ(load(state), Values(before.rbegin(), before.rend()));
}

TEST_F(FaultyDriver, ALayerWithTooLongAWorkItemGoesToTheCpu) {
  constexpr std::int32_t kLength = 1'440'000;
  Graph graph;
  const Graph::Value x = graph.input("x", f32({1, 1, kLength, 1}));
  op::Pooling global{op::Pooling::Kind::Max};
  global.is_global = true;
  graph.output("pool", graph.add(global, {x}));
  const Graph::Value row = graph.input("row", f32({1, kLength}));
  graph.output("dense", graph.add(op::FullyConnected{}, {row, scrambled_constant(graph, f32({1, kLength}), 0.25)}));
  graph.output("softmax", graph.add(op::Softmax{}, {row}));
  const std::vector<Network::Node> nodes = expect_reference_results(graph.model(), {}, 1e-6);
  ASSERT_EQ(nodes.size(), 3U);
  for (const Network::Node& node : nodes) {
    EXPECT_EQ(node.backend, Backend::Cpu) << node.op;
    EXPECT_THAT(node.reason, testing::HasSubstr("time limit"));
  }
}

}  // namespace
}  // namespace trefoil::test
