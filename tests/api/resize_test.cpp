// A network that is resized must be as good as one that was made for the shapes, and must get there cheaply.
#include "api/random_graph.h"
#include "api/random_onnx.h"
#include "core/error.h"
#include "kernels/random.h"
#include "support/backend_test.h"
#include "support/heap_counter.h"
#include "support/networks.h"
#include "support/onnx_messages.h"

namespace trefoil::test {
namespace {

std::vector<Values> small_integers(Network& network, Random& random) {
  std::vector<Values> inputs;
  for (std::size_t i = 0; i < network.input_count(); ++i) {
    for (double& value : inputs.emplace_back(network.input(i).info().element_count())) value = random.between(-3, 3);
  }
  return inputs;
}

std::int32_t some_length(Random& random) { return random.pick({0, 1, 1, 2, 3, 4, 5, 7, 8, 12}); }

// Gives whether the oracle took the shapes. Where it does not, the network need only survive them: a tensor that the
// model cannot compute may be one whose shape alone is used.
bool expect_like_fresh(Network& network, const std::vector<Shape>& shapes, const Model& oracle, Random& random) {
  std::string described = "shapes";
  for (const Shape& shape : shapes) described += join({" ", shape});
  SCOPED_TRACE(described);
  NetworkOptions options;
  options.input_shapes = shapes;
  Network fresh;
  const bool is_configured = fresh.configure(*Context::create_reference(), oracle, options).ok();
  const Status resized = network.resize(shapes);
  const std::vector<Values> inputs = small_integers(network, random);
  const Status outcome = resized.ok() ? run_on(network, inputs) : resized;
  if (!is_configured || !run_on(fresh, small_integers(fresh, random)).ok()) return false;
  EXPECT_OK(resized);
  if (!resized.ok() || !run_on(fresh, inputs).ok()) return false;
  EXPECT_OK(outcome);
  for (std::size_t i = 0; i < fresh.output_count() && outcome.ok(); ++i) {
    EXPECT_TRUE(agree(network.output(i), fresh.output(i))) << "output " << i;
  }
  return true;
}

class Resizing : public BackendTest {
 protected:
  static constexpr std::uint32_t kShapesPerGraph = 6;

  // The driver compiles kernels for each graph.
  std::uint32_t graphs(std::uint32_t on_the_host) const { return GetParam() == Backend::OpenCL ? 5 : on_the_host; }

  void expect_onnx_like_fixed(DataType type, const NetworkOptions& options = {}) const {
    constexpr std::int32_t kChannels = kRandomOnnxChannels;
    std::uint32_t compared = 0;
    for (std::uint32_t seed = 0; seed < graphs(100); ++seed) {
      const RandomOnnx open = random_onnx(type, seed, {{-1, kChannels, -1}, {-1, kChannels, -1}});
      SCOPED_TRACE("seed " + std::to_string(seed) + open.operators);
      Random random(seed);
      Network network;
      std::int32_t batch = 1;
      for (std::uint32_t turn = 0; turn < kShapesPerGraph; ++turn) {
        if (random.one_in(4)) batch = random.pick({0, 1, 2, 2, 3});
        NetworkOptions first = options;
        first.input_shapes = {{batch, kChannels, some_length(random)}, {batch, kChannels, some_length(random)}};
        const Model fixed = random_onnx(type, seed, first.input_shapes).model;
        if (network.input_count() == 0) {
          if (!Network::validate(fixed).ok()) continue;
          ASSERT_OK(network.configure(context(), open.model, first));
        }
        compared += expect_like_fresh(network, first.input_shapes, fixed, random) ? 1 : 0;
      }
    }
    EXPECT_GT(compared, graphs(100) * kShapesPerGraph / 2);
  }

  void expect_tflite_like_fresh(DataType type) const {
    std::uint32_t compared = 0;
    for (std::uint32_t seed = 0; seed < graphs(30); ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      const Model model = random_graph(type, seed).model;
      Random random(seed);
      Network network;
      ASSERT_OK(network.configure(context(), model));
      for (std::uint32_t turn = 0; turn < kShapesPerGraph; ++turn) {
        Shape shape = model.inputs()[0].info.shape();
        for (int axis = 0; axis < 3; ++axis) {
          if (random.one_in(2)) shape[axis] = axis == 0 ? random.between(0, 3) : some_length(random);
        }
        compared += expect_like_fresh(network, {shape}, model, random) ? 1 : 0;
      }
    }
    EXPECT_GT(compared, graphs(30));
  }
};

INSTANTIATE_TEST_SUITE_P(, Resizing, testing::Values(Backend::Reference, Backend::Cpu, Backend::OpenCL),
                         testing::PrintToStringParamName());

TEST_P(Resizing, RandomOnnxFloatGraphs) { expect_onnx_like_fixed(DataType::F32); }
TEST_P(Resizing, RandomOnnxIntegerGraphs) { expect_onnx_like_fixed(DataType::S64); }
TEST_P(Resizing, RandomTfliteFloatGraphs) { expect_tflite_like_fresh(DataType::F32); }
TEST_P(Resizing, RandomTfliteInt8Graphs) { expect_tflite_like_fresh(kInt8); }

TEST_P(Resizing, WithNodesOnTheCpu) {
  if (GetParam() != Backend::OpenCL) GTEST_SKIP() << "there is no other device";
  NetworkOptions options;
  options.runs_on_cpu = [](std::size_t index, auto&&, auto&&) { return index % 2 == 0; };
  expect_onnx_like_fixed(DataType::S64, options);
}

TEST_P(Resizing, AGraphInCode) {
  Graph graph;
  const Graph::Value x = graph.input("x", f32({1, 5, 4}));
  const Bytes numbers = encode(DataType::F32, counting(12, -5));
  const Graph::Value weights = graph.constant(f32({3, 4}), numbers.data(), numbers.size());
  const Graph::Value rows = graph.add(op::FullyConnected{{}, /*keep_dims=*/true}, {x, weights});
  const Graph::Value scores = graph.add(op::MatMul{false, /*transpose_b=*/true}, {rows, rows});
  graph.output("y", graph.add(op::Concatenate{2}, {scores, graph.add(op::Add{}, {rows, rows})}));
  graph.output("flat", graph.add(op::Reshape{{-1}}, {graph.add(op::Permute{{2, 0, 1}}, {x})}));
  const Result<Model> model = graph.model();
  ASSERT_OK(model.status());
  Network network;
  ASSERT_OK(network.configure(context(), *model));
  Random random(0);
  for (const Shape& shape : std::vector<Shape>{{1, 9, 4}, {1, 1, 4}, {3, 2, 4}, {2, 17, 4}, {1, 5, 4}}) {
    EXPECT_TRUE(expect_like_fresh(network, {shape}, *model, random));
  }
}

constexpr std::int32_t kEncoderWidth = 64;

// Causal attention with two heads, as PyTorch exports it.
Model encoder_model() {
  Random random(1);
  Message graph = input("x", {-1, -1, kEncoderWidth}) + test::constant("heads", {2}, kInt64, {2, -1}) +
                  test::constant("gain", {kEncoderWidth}, kFloat, Values(kEncoderWidth, 1)) +
                  node("Shape", {"x"}, "leading", attribute("end", 2)) +
                  node("Concat", {"leading", "heads"}, "split", attribute("axis", 0));
  for (const std::string name : {"q", "k", "v"}) {
    Values weights(std::size_t{kEncoderWidth} * kEncoderWidth);
    for (double& weight : weights) weight = random.real(-0.03F, 0.03F);
    const std::string stored = name + "_weights", flat = name + "_flat", parts = name + "_parts";
    graph += test::constant(stored.c_str(), {kEncoderWidth, kEncoderWidth}, kFloat, weights) +
             node("MatMul", {"x", stored.c_str()}, flat.c_str()) +
             node("Reshape", {flat.c_str(), "split"}, parts.c_str()) +
             node("Transpose", {parts.c_str()}, name.c_str(),
                  list_attribute("perm", name == "k" ? Dims{0, 2, 3, 1} : Dims{0, 2, 1, 3}));
  }
  return *model_of(
      graph + node("MatMul", {"q", "k"}, "scores") + node("Softmax", {"scores"}, "shares") +
      node("Trilu", {"shares"}, "causal", attribute("upper", 0)) + node("MatMul", {"causal", "v"}, "mixed") +
      node("Transpose", {"mixed"}, "tokens", list_attribute("perm", {0, 2, 1, 3})) + node("Shape", {"x"}, "whole") +
      node("Reshape", {"tokens", "whole"}, "merged") + node("Add", {"merged", "x"}, "sum") +
      node("LayerNormalization", {"sum", "gain"}, "y") + output("y"));
}

TEST_P(Resizing, AnEncoderIsImportedOnceForAllLengthsAndOnceMoreForAllBatches) {
  const Model model = encoder_model();
  Network network;
  ASSERT_OK(network.configure(context(), model));
  Random random(0);
  for (const std::int32_t length : {7, 2, 1, 19}) {
    EXPECT_TRUE(expect_like_fresh(network, {{1, length, kEncoderWidth}}, model, random));
  }
  EXPECT_EQ(imports_of(network), 1U);
  for (const std::int32_t batch : {2, 1, 3}) {
    EXPECT_TRUE(expect_like_fresh(network, {{batch, batch + 4, kEncoderWidth}}, model, random));
  }
  EXPECT_EQ(imports_of(network), 2U);
}

// As timm computes TensorFlow's padding.
TEST_P(Resizing, PaddingThatIsWorkedOutInFloatsNeedsNoOtherImport) {
  const Model model = *model_of(
      input("x", {1, -1}) + test::constant("four", {}, kFloat, {4}) + test::constant("none", {3}, kInt64, {0, 0, 0}) +
      node("Shape", {"x"}, "length", attribute("start", 1)) +
      node("Cast", {"length"}, "real", attribute("to", kFloat)) + node("Sub", {"four", "real"}, "lacking") +
      node("Relu", {"lacking"}, "clipped") + node("Cast", {"clipped"}, "after", attribute("to", kInt64)) +
      node("Concat", {"none", "after"}, "pads", attribute("axis", 0)) + node("Pad", {"x", "pads"}, "y") + output("y"));
  Network network;
  ASSERT_OK(network.configure(context(), model));
  Random random(0);
  for (const std::int32_t length : {7, 2, 4}) EXPECT_TRUE(expect_like_fresh(network, {{1, length}}, model, random));
  EXPECT_EQ(imports_of(network), 1U);
}

TEST(ResizingOften, TakesNoMoreMemoryOnceTheLongestInputHasBeenSeen) {
  Network network;
  ASSERT_OK(network.configure(cpu_context(1), encoder_model()));
  const auto run_at = [&](std::int32_t length) {
    ASSERT_OK(network.resize({{1, length, kEncoderWidth}}));
    ASSERT_OK(run_on(network, {Values(network.input(0).info().element_count(), 1)}));
  };
  constexpr std::int32_t kLongest = 24;
  for (std::int32_t length = 1; length <= kLongest; ++length) run_at(length);
  const std::size_t arena = network.arena_bytes();
  const std::int64_t blocks = heap_counts().live();
  Random random(0);
  for (int turn = 0; turn < 50; ++turn) run_at(random.between(1, kLongest));
  run_at(kLongest);
  EXPECT_EQ(network.arena_bytes(), arena);
  EXPECT_EQ(heap_counts().live(), blocks);
}

TEST_P(Resizing, ChannelsThatChangeTheGroupsOfAConvolutionRepackItsWeights) {
  const std::vector<float> ones(6 * 8, 1);
  Graph graph;
  const Graph::Value weights = graph.constant(f32({6, 1, 1, 8}), ones.data(), ones.size() * sizeof(float));
  graph.output("y", graph.add(op::Convolution{}, {graph.input("x", f32({1, 1, 1, 16})), weights}));
  Network network;
  ASSERT_OK(network.configure(context(), *graph.model()));
  for (const std::int32_t groups : {1, 2, 3, 1}) {
    ASSERT_OK(network.resize({{1, 1, 1, 8 * groups}}));
    Values input, expected;
    for (int group = 1; group <= groups; ++group) {
      input.insert(input.end(), 8, group);
      expected.insert(expected.end(), 6 / groups, 8 * group);
    }
    store(network.input(0), input);
    ASSERT_OK(network.run());
    EXPECT_EQ(load(network.output(0)), expected);
  }
}

TEST_P(Resizing, ChannelsMayChangeTheSmallGroupsOfAQuantisedConvolution) {
  const auto bytes = [](const Shape& shape) { return TensorInfo(shape, DataType::QASYMM8_SIGNED, {1.0F, 0}); };
  const std::vector<std::int8_t> ones(8 * 2, 1);
  Graph graph;
  const Graph::Value weights = graph.constant(bytes({8, 1, 1, 2}), ones.data(), ones.size());
  graph.output("y",
               graph.add(op::Convolution{}, {graph.input("x", bytes({1, 16, 16, 8})), weights}, bytes({1, 16, 16, 8})));
  Network network;
  ASSERT_OK(network.configure(context(), *graph.model()));
  for (const std::int32_t groups : {2, 4, 8, 4, 1}) {
    ASSERT_OK(network.resize({{1, 16, 16, 2 * groups}}));
    Values input, expected;
    for (int i = 0; i < 16 * 16 * groups; ++i) {
      input.insert(input.end(), 2, 1 + i % groups);
      expected.insert(expected.end(), 8 / groups, 2 * (1 + i % groups));
    }
    store(network.input(0), input);
    ASSERT_OK(network.run());
    EXPECT_EQ(load(network.output(0)), expected);
  }
}

}  // namespace
}  // namespace trefoil::test
