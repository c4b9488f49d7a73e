// Shapes and steps that depend on values, with one network meeting different values in turn.
#include <atomic>
#include <cmath>
#include <numeric>
#include <thread>

#include "support/backend_test.h"
#include "support/heap_counter.h"
#include "support/networks.h"
#include "support/onnx_messages.h"

namespace trefoil::test {
namespace {

Message number(const char* name, double value, int type = kFloat) { return test::constant(name, {}, type, {value}); }

// The positive elements of x, their places, and the different ones among them.
Message positives_graph() {
  return input("x", {6}) + number("zero", 0) + node("Greater", {"x", "zero"}, "flags") +
         node("NonZero", {"flags"}, "places") + node("Compress", {"x", "flags"}, "kept") +
         node("Unique", {"kept"}, "different") + node("Add", {"different", "different"}, "doubled") +
         untyped_output("places") + output("kept") + output("doubled");
}

// `steps` go from "before" to "after", which is stacked too if `stacks`.
Message loop_node(const char* count, const char* first, const char* last, const Message& steps, bool stacks = false) {
  const Message body = untyped_input("i") + untyped_input("running") + untyped_input("before") + steps +
                       untyped_output("running") + untyped_output("after") + (stacks ? untyped_output("after") : "");
  return node("Loop", {count, "", first}, stacks ? "stack" : last,
              (stacks ? field(2, last) : "") + branch("body", body));
}

Message counted_inputs() { return input("x", {2}) + input("count", {}, kInt64); }
Message adding_loop() {
  return counted_inputs() + loop_node("count", "x", "y", node("Add", {"before", "x"}, "after"), /*stacks=*/true) +
         output("y") + output("stack");
}
Message growing_loop() {
  return counted_inputs() +
         loop_node("count", "x", "y",
                   node("Cast", {"i"}, "factor", attribute("to", kFloat)) + node("Mul", {"x", "factor"}, "more") +
                       node("Concat", {"before", "more"}, "after", attribute("axis", 0))) +
         output("y");
}

Message if_node(const char* condition, const char* result, const Message& then_steps, const Message& else_steps) {
  return node("If", {condition}, result,
              branch("then_branch", then_steps + untyped_output("chosen")) +
                  branch("else_branch", else_steps + untyped_output("chosen")));
}

class Dynamic : public BackendTest {
 protected:
  Status start(const Message& graph) {
    TREFOIL_LET(model, model_of(graph));
    return network.configure(context(), model, options);
  }

  void expect_positives() {
    ASSERT_OK(start(positives_graph()));
    for (int round = 0; round < 2; ++round) {
      ASSERT_OK(run_on(network, {{0, 3, -1, 3, 2, 0}}));
      EXPECT_TRUE(holds(network.output(0), {1, 3}, {1, 3, 4}));
      EXPECT_TRUE(holds(network.output(1), {3}, {3, 3, 2}));
      EXPECT_TRUE(holds(network.output(2), {2}, {4, 6}));
      ASSERT_OK(run_on(network, {Values(6, -1)}));
      EXPECT_TRUE(holds(network.output(0), {1, 0}, {}));
      EXPECT_TRUE(holds(network.output(2), {0}, {}));
      ASSERT_OK(run_on(network, {counting(6, 1)}));
      EXPECT_TRUE(holds(network.output(0), {1, 6}, counting(6)));
      EXPECT_TRUE(holds(network.output(2), {6}, {2, 4, 6, 8, 10, 12}));
    }
  }

  void expect_sums() {
    ASSERT_OK(start(adding_loop()));
    for (const int count : {3, 0, 1, 20, -1, 2}) {
      ASSERT_OK(run_on(network, {{1, 2}, {1.0 * count}}));
      Values stack;
      for (int i = 0; i < count; ++i) stack.insert(stack.end(), {i + 2.0, 2 * i + 4.0});
      const int done = std::max(count, 0);
      EXPECT_TRUE(holds(network.output(0), {2}, {done + 1.0, 2 * done + 2.0})) << count;
      EXPECT_TRUE(holds(network.output(1), {done, 2}, stack)) << count;
    }
  }

  NetworkOptions options;
  Network network;
};

INSTANTIATE_TEST_SUITE_P(, Dynamic, testing::Values(Backend::Reference, Backend::Cpu, Backend::OpenCL),
                         testing::PrintToStringParamName());

TEST_P(Dynamic, SelectionsInAChainFollowEachRun) { expect_positives(); }
TEST_P(Dynamic, ALoopCarriesAndStacksForAnyCount) { expect_sums(); }

// All types take the same bytes while a tensor is empty, but the wider may not be written over the narrower later.
// torchvision's detectors branch like this around their suppression of boxes.
TEST_P(Dynamic, WhatOneBranchLeavesEmptyMayBeWidened) {
  ASSERT_OK(start(input("x", {300}) + input("is_empty", {}, kBool) + test::constant("none", {0}, kFloat, {}) +
                  if_node("is_empty", "kept", node("Identity", {"none"}, "chosen"), node("Abs", {"x"}, "chosen")) +
                  node("Neg", {"kept"}, "negated") + node("Cast", {"negated"}, "wide", attribute("to", kInt64)) +
                  node("Abs", {"wide"}, "size") + node("Cast", {"size"}, "y", attribute("to", kFloat)) + output("y")));
  for (const bool is_empty : {false, true, false}) {
    ASSERT_OK(run_on(network, {counting(300), {is_empty ? 1.0 : 0.0}}));
    EXPECT_TRUE(holds(network.output(0), {is_empty ? 0 : 300}, counting(is_empty ? 0 : 300)));
  }
}

TEST_P(Dynamic, HalfPrecisionReachesSelectionsAndLoops) {
  options.half_precision = true;
  expect_positives();
  expect_sums();
}

TEST_P(Dynamic, AnyNodeMayBeSentToTheCpu) {
  if (GetParam() != Backend::OpenCL) GTEST_SKIP() << "there is no other device";
  options.runs_on_cpu = [](auto&&...) { return true; };
  expect_positives();
  expect_sums();
}

TEST_P(Dynamic, AnOutputHasNoShapeUntilARun) {
  ASSERT_OK(start(positives_graph()));
  EXPECT_FALSE(network.output(1).info().has_shape());
  EXPECT_REFUSED(network.output(1).map().status(), "only after a run");
}

TEST_P(Dynamic, ACloneFollowsItsOwnValues) {
  ASSERT_OK(start(growing_loop()));
  ASSERT_OK(run_on(network, {{1, 2}, {2}}));
  Result<Network> twin = network.clone();
  ASSERT_OK(twin.status());
  ASSERT_OK(run_on(*twin, {{3, 4}, {1}}));
  EXPECT_TRUE(holds(network.output(0), {6}, {1, 2, 0, 0, 1, 2}));
  network = Network();
  ASSERT_OK(twin->run());
  EXPECT_TRUE(holds(twin->output(0), {4}, {3, 4, 0, 0}));
}

TEST_P(Dynamic, ArgumentsMayChangeAndARefusalSpoilsNothing) {
  ASSERT_OK(start(input("x", {6}) + input("shape", {2}, kInt64) + input("end", {1}, kInt64) +
                  test::constant("first", {1}, kInt64, {0}) + node("Reshape", {"x", "shape"}, "matrix") +
                  node("Transpose", {"matrix"}, "turned") + node("Slice", {"turned", "first", "end"}, "y") +
                  output("y")));
  for (int round = 0; round < 2; ++round) {
    ASSERT_OK(run_on(network, {counting(6), {2, 3}, {2}}));
    EXPECT_TRUE(holds(network.output(0), {2, 2}, {0, 3, 1, 4}));
    ASSERT_OK(run_on(network, {counting(6), {3, 2}, {-1}}));
    EXPECT_TRUE(holds(network.output(0), {1, 3}, {0, 2, 4}));
    EXPECT_REFUSED(run_on(network, {counting(6), {4, 2}, {1}}), "Reshape");
    ASSERT_OK(run_on(network, {counting(6), {-1, 3}, {1e15}}));
    EXPECT_TRUE(holds(network.output(0), {3, 2}, {0, 3, 1, 4, 2, 5}));
    EXPECT_REFUSED(run_on(network, {counting(6), {0x1p62, 4}, {1}}), "Reshape");
    ASSERT_OK(run_on(network, {counting(6), {0, 1}, {0}}));
    EXPECT_TRUE(holds(network.output(0), {0, 6}, {}));
  }
}

TEST_P(Dynamic, ARangeAndAnExpansionNeedNoOtherImport) {
  ASSERT_OK(start(input("limit", {}, kInt64) + input("shape", {2}, kInt64) + number("start", 7, kInt64) +
                  number("step", -3, kInt64) + node("Range", {"start", "limit", "step"}, "range") +
                  node("Expand", {"range", "shape"}, "y") + untyped_output("y")));
  ASSERT_OK(run_on(network, {{0}, {2, 1}}));
  EXPECT_TRUE(holds(network.output(0), {2, 3}, {7, 4, 1, 7, 4, 1}));
  const std::uint64_t imports = imports_of(network);
  ASSERT_OK(run_on(network, {{-3}, {1, 1}}));
  EXPECT_TRUE(holds(network.output(0), {1, 4}, {7, 4, 1, -2}));
  ASSERT_OK(run_on(network, {{9}, {3, 1}}));
  EXPECT_TRUE(holds(network.output(0), {3, 0}, {}));
  ASSERT_OK(run_on(network, {{6}, {1, 2}}));
  EXPECT_TRUE(holds(network.output(0), {1, 2}, {7, 7}));
  EXPECT_EQ(imports_of(network), imports);
  EXPECT_REFUSED(run_on(network, {{0}, {1, 2}}), "Expand");
}

TEST_P(Dynamic, ALayerTakesItsParametersFromEachRun) {
  ASSERT_OK(start(input("x", {4}) + input("k", {1}, kInt64) + node("TopK", {"x", "k"}, "places", field(2, "best")) +
                  node("Neg", {"best"}, "y") + output("y") + untyped_output("places")));
  for (const std::int32_t k : {2, 4, 0, 1}) {
    ASSERT_OK(run_on(network, {{4, 3, 2, 1}, {1.0 * k}}));
    EXPECT_TRUE(holds(network.output(0), {k}, counting(k, -4)));
    EXPECT_TRUE(holds(network.output(1), {k}, counting(k)));
    EXPECT_REFUSED(run_on(network, {{4, 3, 2, 1}, {5}}), "TopK");
  }
}

TEST_P(Dynamic, SuppressionKeepsAsManyBoxesAsTheScoresAllow) {
  ASSERT_OK(start(input("scores", {1, 1, 3}) +
                  test::constant("boxes", {1, 3, 4}, kFloat, {0, 0, 4, 4, 0, 0, 4, 5, 6, 6, 8, 8}) +
                  number("most", 9, kInt64) + number("half", 0.5) +
                  node("NonMaxSuppression", {"boxes", "scores", "most", "half", "half"}, "y") + untyped_output("y")));
  ASSERT_OK(run_on(network, {{1, 2, 0}}));
  EXPECT_TRUE(holds(network.output(0), {1, 3}, {0, 0, 1}));
  ASSERT_OK(run_on(network, {{0, 0, 0}}));
  EXPECT_TRUE(holds(network.output(0), {0, 3}, {}));
  ASSERT_OK(run_on(network, {{2, 1, 3}}));
  EXPECT_TRUE(holds(network.output(0), {2, 3}, {0, 0, 2, 0, 0, 0}));
}

TEST_P(Dynamic, BranchesMayDifferInShapeAndRank) {
  ASSERT_OK(start(
      input("x", {2}) + input("joins", {}, kBool) + input("lifts", {}, kBool) +
      test::constant("axes", {1}, kInt64, {0}) +
      if_node("joins", "joined", node("Concat", {"x", "x"}, "chosen", attribute("axis", 0)),
              node("Neg", {"x"}, "chosen")) +
      if_node("lifts", "lifted", node("Unsqueeze", {"joined", "axes"}, "chosen"), node("Abs", {"joined"}, "chosen")) +
      node("Add", {"lifted", "lifted"}, "y") + output("y")));
  for (int round = 0; round < 2; ++round) {
    ASSERT_OK(run_on(network, {{1, 2}, {1}, {0}}));
    EXPECT_TRUE(holds(network.output(0), {4}, {2, 4, 2, 4}));
    ASSERT_OK(run_on(network, {{1, 2}, {0}, {1}}));
    EXPECT_TRUE(holds(network.output(0), {1, 2}, {-2, -4}));
    ASSERT_OK(run_on(network, {{3, 2}, {1}, {1}}));
    EXPECT_TRUE(holds(network.output(0), {1, 4}, {6, 4, 6, 4}));
    ASSERT_OK(run_on(network, {{1, 2}, {0}, {0}}));
    EXPECT_TRUE(holds(network.output(0), {2}, {2, 4}));
  }
}

TEST_P(Dynamic, AParameterFromABranchMayChangeItsLength) {
  const auto ones = [](std::int32_t count) { return test::constant("chosen", {count}, kInt64, Values(count, 1)); };
  ASSERT_OK(start(input("x", {1}) + input("is_short", {}, kBool) + if_node("is_short", "shape", ones(2), ones(999)) +
                  node("Expand", {"x", "shape"}, "y") + output("y")));
  EXPECT_REFUSED(run_on(network, {{5}, {0}}), "too long");
  ASSERT_OK(run_on(network, {{5}, {1}}));
  EXPECT_TRUE(holds(network.output(0), {1, 1}, {5}));
}

TEST_P(Dynamic, AConditionMustStayOneNumber) {
  ASSERT_OK(start(input("x", {2}) + input("flags", {1, -1}, kBool) +
                  if_node("flags", "y", node("Abs", {"x"}, "chosen"), node("Neg", {"x"}, "chosen")) + output("y")));
  EXPECT_REFUSED(network.resize({{2}, {1, 0}}), "one number is needed");
}

TEST_P(Dynamic, WhatALoopCarriesMayGrow) {
  ASSERT_OK(start(growing_loop()));
  for (const int count : {2, 40, 0, 1, 9}) {
    ASSERT_OK(run_on(network, {{1, 1.0 * count}, {1.0 * count}}));
    Values expected{1, 1.0 * count};
    for (int i = 0; i < count; ++i) expected.insert(expected.end(), {1.0 * i, 1.0 * i * count});
    EXPECT_TRUE(holds(network.output(0), {2 * count + 2}, expected)) << count;
  }
}

Message nested_loops() {
  const Message inner = loop_node("i", "before", "after", node("Add", {"before", "x"}, "after"));
  return input("x", {-1}) + input("count", {}, kInt64) + loop_node("count", "x", "y", inner) + output("y");
}

TEST_P(Dynamic, NestedLoopsReadTheOutermostGraphAtAnySize) {
  ASSERT_OK(start(nested_loops()));
  for (const std::int32_t length : {1, 5, 0, 3}) {
    ASSERT_OK(network.resize({{length}, {}}));
    ASSERT_OK(run_on(network, {Values(length, 2), {4}}));
    EXPECT_TRUE(holds(network.output(0), {length}, Values(length, 2 * (1 + 0 + 1 + 2 + 3))));
  }
}

TEST_P(Dynamic, AScanTakesSequencesOfAnyLength) {
  const Message body = untyped_input("sum") + untyped_input("item") + node("Add", {"sum", "item"}, "next") +
                       untyped_output("next") + untyped_output("next");
  const Message along_rows = list_attribute("scan_input_axes", {1}) + list_attribute("scan_output_axes", {1}) +
                             list_attribute("scan_input_directions", {1});
  ASSERT_OK(start(input("x", {1, -1}) + test::constant("start", {1}, kFloat, {10}) +
                  node("Scan", {"start", "x"}, "sums",
                       field(2, "total") + attribute("num_scan_inputs", 1) + along_rows + branch("body", body)) +
                  output("total") + output("sums")));
  for (const std::int32_t length : {3, 0, 1, 6}) {
    ASSERT_OK(network.resize({{1, length}}));
    ASSERT_OK(run_on(network, {counting(length)}));
    Values sums;
    double total = 10;
    for (std::int32_t item = length - 1; item >= 0; --item) sums.push_back(total += item);
    EXPECT_TRUE(holds(network.output(0), {1}, {total}));
    EXPECT_TRUE(holds(network.output(1), {1, length}, sums));
  }
}

TEST_P(Dynamic, TheLimitOnIterationsIsForAllLoopsOfOneRun) {
  options.limits.emplace().iterations = 10;
  ASSERT_OK(start(nested_loops()));
  EXPECT_REFUSED(run_on(network, {{1}, {5}}), "the limit on iterations is 10");
  for (int round = 0; round < 2; ++round) ASSERT_OK(run_on(network, {{1}, {4}}));
  EXPECT_TRUE(holds(network.output(0), {1}, {7}));
}

TEST_P(Dynamic, TheLimitsOnBytesHoldInsideLoops) {
  const Message doubling =
      counted_inputs() +
      loop_node("count", "x", "y", node("Concat", {"before", "before"}, "after", attribute("axis", 0))) + output("y");
  options.limits.emplace().tensor_bytes = 256;
  for (const Message& graph : {adding_loop(), growing_loop(), doubling}) {
    ASSERT_OK(start(graph));
    EXPECT_REFUSED(run_on(network, {{1, 2}, {1e6}}), "the limit on tensor bytes is 256");
    EXPECT_OK(run_on(network, {{1, 2}, {5}}));
  }
  options.limits.emplace().total_bytes = 100000;
  ASSERT_OK(start(doubling));
  EXPECT_REFUSED(run_on(network, {{1, 2}, {1e6}}), "the limit on total bytes is 100000");
  EXPECT_OK(run_on(network, {{1, 2}, {5}}));
}

TEST_P(Dynamic, CancellingEndsAnEndlessLoop) {
  options.limits.emplace().iterations = UINT64_MAX;
  ASSERT_OK(start(counted_inputs() + loop_node("count", "x", "y", node("Neg", {"before"}, "after")) + output("y")));
  std::atomic<bool> has_ended{false};
  std::thread canceller([&] {
    for (; !has_ended; std::this_thread::sleep_for(std::chrono::milliseconds(5))) network.cancel();
  });
  const Status status = run_on(network, {{1, 2}, {1e18}});
  has_ended = true;
  canceller.join();
  EXPECT_EQ(status.code(), StatusCode::Cancelled);
  ASSERT_OK(run_on(network, {{1, 2}, {3}}));
  EXPECT_TRUE(holds(network.output(0), {2}, {-1, -2}));
}

TEST(DynamicRuns, AllocateNothingWhileTheShapesRepeat) {
  const Message branching = counted_inputs() + node("Cast", {"count"}, "flag", attribute("to", kBool)) +
                            if_node("flag", "y", node("Abs", {"x"}, "chosen"), node("Neg", {"x"}, "chosen")) +
                            output("y");
  const std::pair<Message, std::vector<Values>> cases[] = {{positives_graph(), {{0, 3, -1, 3, 2, 0}}},
                                                           {adding_loop(), {{1, 2}, {9}}},
                                                           {nested_loops(), {{1}, {4}}},
                                                           {branching, {{1, 2}, {0}}}};
  for (const auto& [graph, inputs] : cases) {
    Network network;
    ASSERT_OK(network.configure(cpu_context(1), *model_of(graph)));
    ASSERT_OK(run_on(network, inputs));
    const std::int64_t before = heap_counts().allocations;
    const Status status = network.run();
    EXPECT_EQ(heap_counts().allocations, before);
    EXPECT_OK(status);
  }
}

TEST_P(Dynamic, RandomNumbersFollowTheSeedAndStartOverAfterAReset) {
  const Message graph = counted_inputs() +
                        loop_node("count", "x", "y", node("RandomUniformLike", {"before"}, "after"), /*stacks=*/true) +
                        output("stack");
  const auto draw = [](Network& from) {
    EXPECT_OK(run_on(from, {{0, 0}, {2}}));
    return load(from.output(0));
  };
  ASSERT_OK(start(graph));
  const Values first = draw(network), second = draw(network);
  EXPECT_NE(first, second);
  EXPECT_NE(first[0], first[2]) << "each iteration draws anew";
  ASSERT_OK(network.reset());
  EXPECT_EQ(draw(network), first);
  EXPECT_EQ(draw(network), second);
  Network on_the_reference;
  ASSERT_OK(on_the_reference.configure(*Context::create_reference(), *model_of(graph)));
  EXPECT_EQ(draw(on_the_reference), first);
  options.seed = 1;
  ASSERT_OK(start(graph));
  EXPECT_NE(draw(network), first);
}

TEST_P(Dynamic, RandomNumbersHaveTheirDistributions) {
  constexpr std::int32_t kCount = 10000;
  ASSERT_OK(start(input("chances", {kCount}) + node("RandomNormalLike", {"chances"}, "normal") +
                  node("RandomUniformLike", {"chances"}, "uniform") + node("Bernoulli", {"chances"}, "coins") +
                  output("normal") + output("uniform") + output("coins")));
  ASSERT_OK(run_on(network, {Values(kCount, 0.25)}));
  const std::pair<double, double> moments[] = {{0, 1}, {0.5, 1.0 / 3}, {0.25, 0.25}};
  for (std::size_t i = 0; i < std::size(moments); ++i) {
    const Values drawn = load(network.output(i));
    // Four standard errors of the least certain, which is the normal distribution's mean square.
    const double margin = 4 * std::sqrt(2.0 / kCount);
    EXPECT_NEAR(std::accumulate(drawn.begin(), drawn.end(), 0.0) / kCount, moments[i].first, margin);
    EXPECT_NEAR(std::inner_product(drawn.begin(), drawn.end(), drawn.begin(), 0.0) / kCount, moments[i].second, margin);
  }
}

}  // namespace
}  // namespace trefoil::test
