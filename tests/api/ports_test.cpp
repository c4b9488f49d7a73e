// A network's inputs and outputs: tied to each other, or bound to the app's memory.
#include "support/backend_test.h"
#include "support/heap_counter.h"
#include "support/networks.h"
#include "support/onnx_messages.h"

namespace trefoil::test {
namespace {

// A cache of two heads, with each of the readers that attention has.
Model cache_model() {
  return *model_of(
      input("token", {1, 2, -1, 3}) + input("past", {1, 2, -1, 3}) + test::constant("third", {1}, kInt64, {2}) +
      test::constant("twice", {5}, kInt64, {1, 1, 2, 1, 1}) + test::constant("by_head", {2}, kInt64, {2, -1}) +
      node("Concat", {"past", "token"}, "present", attribute("axis", 2)) +
      node("Transpose", {"present"}, "keys", list_attribute("perm", {0, 1, 3, 2})) +
      node("MatMul", {"token", "keys"}, "scores") + node("MatMul", {"scores", "present"}, "mixed") +
      node("Unsqueeze", {"present", "third"}, "lifted") + node("Expand", {"lifted", "twice"}, "repeated") +
      node("Reshape", {"present", "by_head"}, "flat") + node("Abs", {"past"}, "sizes") + output("present") +
      output("keys") + output("mixed") + output("repeated") + output("flat") + output("sizes"));
}

// The state is the last two samples. `shape` lets a run fail after the next state has been computed.
Model stream_model() {
  return *model_of(input("sample", {1}) + input("shape", {1}, kInt64) + input("state", {2}) +
                   test::constant("one", {1}, kInt64, {1}) + test::constant("three", {1}, kInt64, {3}) +
                   node("Concat", {"state", "sample"}, "window", attribute("axis", 0)) +
                   node("Slice", {"window", "one", "three"}, "next") + node("Reshape", {"window", "shape"}, "y") +
                   output("y") + output("next"));
}

NetworkOptions cache_options() {
  NetworkOptions options;
  options.input_shapes = {{1, 2, 1, 3}, {1, 2, 0, 3}};
  options.tied_inputs = {{"past", "present"}};
  return options;
}

NetworkOptions stream_options() {
  NetworkOptions options;
  options.tied_inputs = {{"state", "next"}};
  return options;
}

const void* memory_of(Tensor& tensor) {
  return tensor.buffer() != nullptr ? static_cast<const void*>(tensor.buffer()) : tensor.map()->get();
}

// Gives how often the cache has moved.
int expect_like_feeding_back(Network& tied, const std::vector<std::int32_t>& lengths) {
  Network by_hand;
  EXPECT_OK(by_hand.configure(*Context::create_reference(), cache_model()));
  Values past = load(tied.input(1));
  const void* memory = nullptr;
  int moves = -1;
  for (const std::int32_t length : lengths) {
    Values token(std::size_t{6} * length);
    for (std::size_t i = 0; i < token.size(); ++i) token[i] = static_cast<double>((past.size() + i * i) % 7) - 3;
    EXPECT_OK(by_hand.resize({{1, 2, length, 3}, {1, 2, static_cast<std::int32_t>(past.size() / 6), 3}}));
    EXPECT_OK(run_on(by_hand, {token, past}));
    if (tied.input(0).info().shape()[2] != length) {
      EXPECT_OK(tied.resize_inputs({{"token", {1, 2, length, 3}}}));
    }
    EXPECT_OK(run_on(tied, {token}));
    for (std::size_t i = 0; i < tied.output_count(); ++i) {
      EXPECT_TRUE(agree(tied.output(i), by_hand.output(i))) << "output " << i << " after " << past.size() / 6;
    }
    past = load(by_hand.output(0));
    moves += std::exchange(memory, memory_of(tied.input(1))) != memory_of(tied.input(1)) ? 1 : 0;
  }
  return moves;
}

ON_EACH_BACKEND(Ties);

TEST_P(Ties, ACacheGrowsInPlaceAndMovesOnlyToDouble) {
  Network network;
  ASSERT_OK(network.configure(context(), cache_model(), cache_options()));
  std::vector<std::int32_t> lengths(GetParam() == Backend::OpenCL ? 36 : 70, 1);
  lengths[0] = 5;
  EXPECT_EQ(expect_like_feeding_back(network, lengths), GetParam() == Backend::OpenCL ? 2 : 3);
  EXPECT_LE(imports_of(network), 2U);
}

TEST_P(Ties, ACacheStaysInTheRoomThatWasReservedForIt) {
  NetworkOptions options = cache_options();
  options.cache_capacity = 40;
  Network network;
  ASSERT_OK(network.configure(context(), cache_model(), options));
  EXPECT_EQ(expect_like_feeding_back(network, {5, 15, 15, 5}), 0);
  expect_like_feeding_back(network, {1, 50});
}

// The first two share their capacity, and the third has other rows.
TEST_P(Ties, SeveralCachesOfOneLengthKeepTheirOwnContents) {
  const auto cache = [](const char* past, const char* token, const char* present, std::int32_t depth) {
    return input(past, {2, -1, depth}) + node("Concat", {past, token}, present, attribute("axis", 1)) + output(present);
  };
  const Model model =
      *model_of(input("x", {2, 1, 1}) + node("Neg", {"x"}, "negated") +
                node("Concat", {"x", "x"}, "twice", attribute("axis", 2)) + cache("a", "x", "next_a", 1) +
                cache("b", "negated", "next_b", 1) + cache("c", "twice", "next_c", 2));
  NetworkOptions options;
  options.input_shapes = {{2, 1, 1}, {2, 0, 1}, {2, 0, 1}, {2, 0, 2}};
  options.tied_inputs = {{"a", "next_a"}, {"b", "next_b"}, {"c", "next_c"}};
  Network network;
  ASSERT_OK(network.configure(context(), model, options));
  constexpr int kSteps = 40;
  for (int step = 0; step < kSteps; ++step) ASSERT_OK(run_on(network, {{1.0 * step, 1.0 * (kSteps + step)}}));
  Values negated, twice;
  for (const double number : counting(2 * kSteps, 0)) {
    negated.push_back(-number);
    twice.insert(twice.end(), 2, number);
  }
  EXPECT_EQ(load(network.output(0)), counting(2 * kSteps, 0));
  EXPECT_EQ(load(network.output(1)), negated);
  EXPECT_EQ(load(network.output(2)), twice);
}

TEST_P(Ties, ACacheGrowsWithNodesOnTheCpuAndInHalfPrecision) {
  for (const std::size_t parity : {0, 1}) {
    NetworkOptions options = cache_options();
    options.runs_on_cpu = [=](std::size_t index, auto&&, auto&&) { return index % 2 == parity; };
    Network network;
    ASSERT_OK(network.configure(context(), cache_model(), options));
    expect_like_feeding_back(network, {2, 1, 15, 1});
  }
  NetworkOptions options = cache_options();
  options.half_precision = true;
  Network network;
  ASSERT_OK(network.configure(context(), cache_model(), options));
  expect_like_feeding_back(network, {2, 1, 15, 1});
}

TEST_P(Ties, ACacheCanBeResetWrittenAndCloned) {
  Network network;
  ASSERT_OK(network.configure(context(), cache_model(), cache_options()));
  expect_like_feeding_back(network, {20, 1});
  Result<Network> twin = network.clone();
  ASSERT_OK(twin.status());
  EXPECT_TRUE(holds(twin->input(1), {1, 2, 0, 3}, {}));
  expect_like_feeding_back(*twin, {1, 0, 2});
  expect_like_feeding_back(network, {1});

  ASSERT_OK(network.reset());
  EXPECT_TRUE(holds(network.input(1), {1, 2, 0, 3}, {}));
  expect_like_feeding_back(network, {1, 3});

  ASSERT_OK(network.resize_inputs({{"past", {1, 2, 2, 3}}}));
  EXPECT_TRUE(holds(network.input(1), {1, 2, 2, 3}, Values(12, 0)));
  store(network.input(1), counting(12));
  EXPECT_REFUSED(network.resize_inputs({{"token", {1, 5, 99, 3}}}), "Concat");
  EXPECT_TRUE(holds(network.input(1), {1, 2, 2, 3}, counting(12)));
  expect_like_feeding_back(network, {1, 1});
}

TEST_P(Ties, ACacheThatReachesALimitKeepsWhatItHas) {
  NetworkOptions options = cache_options();
  options.limits.emplace().tensor_bytes = 48 * 20;
  Network network;
  ASSERT_OK(network.configure(context(), cache_model(), options));
  expect_like_feeding_back(network, {6, 6, 6, 1, 1});
  const Values kept = load(network.input(1));
  EXPECT_REFUSED(network.run(), "the limit on tensor bytes");
  EXPECT_TRUE(holds(network.input(1), {1, 2, 20, 3}, kept));
  ASSERT_OK(network.reset());
  expect_like_feeding_back(network, {1, 1});
}

TEST_P(Ties, AStateAdvancesWithEachRunThatSucceeds) {
  Network network;
  ASSERT_OK(network.configure(context(), stream_model(), stream_options()));
  ASSERT_OK(run_on(network, {{1}, {3}}));
  EXPECT_TRUE(holds(network.output(0), {3}, {0, 0, 1}));
  ASSERT_OK(run_on(network, {{2}, {-1}}));
  EXPECT_REFUSED(run_on(network, {{9}, {4}}), "Reshape");
  ASSERT_OK(run_on(network, {{3}, {3}}));
  EXPECT_TRUE(holds(network.output(0), {3}, {1, 2, 3}));
  EXPECT_TRUE(holds(network.output(1), {2}, {2, 3}));
  ASSERT_OK(run_on(network, {{4}, {3}, {7, 8}}));
  EXPECT_TRUE(holds(network.output(0), {3}, {7, 8, 4}));
  ASSERT_OK(network.reset());
  ASSERT_OK(network.run());
  EXPECT_TRUE(holds(network.output(0), {3}, {0, 0, 4}));
  float own[2];
  EXPECT_REFUSED(network.input(2).import_memory(own, sizeof own), "tied");
}

TEST(TiedState, OfAFixedShapeAllocatesNothing) {
  Network network;
  ASSERT_OK(network.configure(cpu_context(1), stream_model(), stream_options()));
  ASSERT_OK(run_on(network, {{1}, {3}}));
  const std::int64_t before = heap_counts().allocations;
  const bool has_run = network.run().ok() && network.run().ok();
  EXPECT_EQ(heap_counts().allocations, before);
  EXPECT_TRUE(has_run);
  EXPECT_TRUE(holds(network.output(0), {3}, {1, 1, 1}));
}

TEST(TiedState, NeedsNamesAndTypesThatMatch) {
  NetworkOptions options;
  options.tied_inputs = {{"state", "other"}};
  EXPECT_REFUSED(Network::validate(stream_model(), options), "no output named 'other'");
  options.tied_inputs = {{"past", "flat"}};
  EXPECT_REFUSED(Network::validate(cache_model(), options), "one type, quantisation and rank");
  options.tied_inputs = {{"state", "next"}, {"sample", "next"}};
  EXPECT_REFUSED(Network::validate(stream_model(), options), "only once");
}

class BoundMemory : public BackendTest {
 protected:
  using Floats = std::array<float, 4>;

  // The second output is the positive elements.
  Status start(const NetworkOptions& options = {}) {
    TREFOIL_LET(model, model_of(input("x", {1, -1}) + node("Neg", {"x"}, "y") + node("Relu", {"x"}, "clipped") +
                                node("Cast", {"clipped"}, "flags", attribute("to", kBool)) +
                                test::constant("first", {}, kInt64, {0}) + node("Gather", {"flags", "first"}, "row") +
                                node("Compress", {"x", "row"}, "kept") + output("y") + output("kept")));
    TREFOIL_TRY(network.configure(context(), model, options));
    return network.resize({{1, 2}});
  }
  static Status bind(Tensor& tensor, Floats& floats) { return tensor.import_memory(floats.data(), sizeof floats); }

  Floats first{1, -2, 3, -4}, second{-5, 6, -7, 8}, results{}, more_results{};
  Network network;
};

INSTANTIATE_TEST_SUITE_P(, BoundMemory, testing::Values(Backend::Reference, Backend::Cpu, Backend::OpenCL),
                         testing::PrintToStringParamName());

TEST_P(BoundMemory, MayBeSwappedBetweenRunsAndStaysForShapesThatFit) {
  ASSERT_OK(start());
  ASSERT_OK(bind(network.input(0), first));
  ASSERT_OK(bind(network.output(0), results));
  ASSERT_OK(network.run());
  EXPECT_TRUE(holds(network.output(0), {1, 2}, {-1, 2}));
  ASSERT_OK(bind(network.input(0), second));
  ASSERT_OK(bind(network.output(0), more_results));
  ASSERT_OK(network.resize({{1, 4}}));
  ASSERT_OK(network.run());
  EXPECT_TRUE(holds(network.output(0), {1, 4}, {5, -6, 7, -8}));
  EXPECT_TRUE(holds(network.output(1), {2}, {6, 8}));
  if (GetParam() == Backend::OpenCL) return;
  EXPECT_EQ(results, (Floats{-1, 2, 0, 0}));
  EXPECT_EQ(more_results, (Floats{5, -6, 7, -8}));
}

TEST_P(BoundMemory, ThatIsOutgrownIsRefusedUntilItIsReplaced) {
  ASSERT_OK(start());
  ASSERT_OK(bind(network.output(0), results));
  ASSERT_OK(network.resize({{1, 5}}));
  EXPECT_REFUSED(run_on(network, {counting(5, 1)}), "too small", "'y'");
  EXPECT_REFUSED(bind(network.output(0), results), "too small");
  ASSERT_OK(network.output(0).allocate());
  ASSERT_OK(bind(network.output(1), more_results));
  ASSERT_OK(run_on(network, {counting(5)}));
  EXPECT_TRUE(holds(network.output(1), {4}, {1, 2, 3, 4}));
  EXPECT_REFUSED(run_on(network, {counting(5, 1)}), "too small", "'kept'");
  ASSERT_OK(network.output(1).allocate());
  ASSERT_OK(network.run());
  EXPECT_TRUE(holds(network.output(1), {5}, counting(5, 1)));
}

TEST_P(BoundMemory, OfAnOutputMayNotOverlapAnother) {
  ASSERT_OK(start());
  ASSERT_OK(bind(network.input(0), first));
  ASSERT_OK(network.output(0).import_memory(&first[1], 2 * sizeof(float)));
  EXPECT_REFUSED(network.run(), "overlapping", "'y'", "'x'");
  ASSERT_OK(bind(network.output(0), results));
  ASSERT_OK(bind(network.output(1), results));
  EXPECT_REFUSED(network.run(), "overlapping", "'kept'", "'y'");
  ASSERT_OK(bind(network.output(1), more_results));
  EXPECT_OK(network.run());
}

TEST_P(BoundMemory, MayBeTheAppsOwnBuffers) {
  if (GetParam() != Backend::OpenCL) GTEST_SKIP() << "only OpenCL has buffers";
  for (const bool on_cpu : {false, true}) {
    NetworkOptions options;
    options.runs_on_cpu = [=](auto&&...) { return on_cpu; };
    ASSERT_OK(start(options));
    for (const double value : {1, 2}) {
      const Tensor from = tensor(f32({2}), {value, -3}), to = tensor(f32({3}), {9, 9, 9});
      ASSERT_OK(network.input(0).import_buffer(from.buffer()));
      ASSERT_OK(network.output(0).import_buffer(to.buffer()));
      ASSERT_OK(network.run());
      EXPECT_EQ(load(to), (Values{-value, 3, 9}));
    }
  }
}

}  // namespace
}  // namespace trefoil::test
