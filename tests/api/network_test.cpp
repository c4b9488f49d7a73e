#include <algorithm>
#include <atomic>
#include <cmath>
#include <thread>

#include "formats/tflite/tflite.h"
#include "runtime/access.h"
#include "support/backend_test.h"
#include "support/model_builder.h"

namespace trefoil::test {
namespace {

using Names = std::vector<std::string>;

class Networks : public BackendTest {
 protected:
  void configure(const ModelBuilder::Ids& outputs) {
    const Model model = builder.model(outputs);
    EXPECT_OK(Network::validate(model, options));
    EXPECT_OK(network.configure(context(), model, options));
  }

  Values run(const Values& input) {
    store(network.input(0), input);
    EXPECT_OK(network.run());
    return load(network.output(0));
  }

  /// The operators that have a kernel to run.
  Names working() const {
    Names ops;
    for (const Network::Node& node : network.nodes()) {
      if (node.kernel != "view") ops.push_back(node.op);
    }
    return ops;
  }

  int scalar(double value) { return builder.constant(f32({}), {value}); }
  int unary(Opcode code, int x) { return builder.node(code, {x}, builder.info(x)); }
  int binary(Opcode code, int a, int b) { return builder.node(code, {a, b}, builder.info(a)); }

  ModelBuilder builder;
  NetworkOptions options;
  Network network;
};

INSTANTIATE_TEST_SUITE_P(, Networks, testing::Values(Backend::Reference, Backend::Cpu, Backend::OpenCL),
                         testing::PrintToStringParamName());

TEST_P(Networks, FoldConstantsAndDropWhatIsUnused) {
  const int x = builder.input(f32({2}));
  const int offsets = unary(Opcode::Relu, binary(Opcode::Mul, builder.constant(f32({2}), {-1, 2}), scalar(10)));
  unary(Opcode::Relu6, x);
  configure({binary(Opcode::Add, x, offsets), offsets});
  // The second copies the constant to its output.
  EXPECT_EQ(working(), (Names{"Add", "StridedSlice"}));
  EXPECT_EQ(run({1, 2}), Values({1, 22}));
  EXPECT_EQ(load(network.output(1)), Values({0, 20}));
}

TEST_P(Networks, WidenHalfWeights) {
  const int x = builder.input(f32({1, 2}));
  const int stored = builder.constant({{2, 2}, DataType::F16}, {0.5, 1, -2, 0.25});
  const int weights = builder.node(Opcode::Dequantize, {stored}, f32({2, 2}));
  configure({builder.node(Opcode::FullyConnected, {x, weights, -1}, f32({1, 2}))});
  EXPECT_EQ(working(), Names{"FullyConnected"});
  EXPECT_EQ(run({2, 8}), Values({9, -2}));
}

TEST_P(Networks, DequantiseDynamicRangeWeights) {
  const int x = builder.input(f32({1, 1, 2, 2}));
  const TensorInfo per_channel({1, 1, 2, 2}, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel({0.5F, 4}));
  const int filter = builder.constant(per_channel, {1, 2, 3, -4}, /*channel_axis=*/3);
  const int y = builder.node(Opcode::DepthwiseConv, {x, filter}, f32({1, 1, 1, 2}), Options::depthwise({true}));
  const int matrix = builder.constant(int8({1, 2}, 0.25F), {8, 1});
  configure({builder.node(Opcode::FullyConnected, {y, matrix}, f32({1, 1})), y});
  EXPECT_EQ(run({2, 1, 4, 3}), Values{4});
  EXPECT_EQ(load(network.output(1)), Values({7, -40}));
}

TEST_P(Networks, FusePaddingAndClampsIntoAConvolution) {
  const int padded = builder.pad(builder.input(f32({1, 1, 3, 1})), {0, 0, 1, 0}, {0, 0, 1, 0});
  const int weights = builder.constant(f32({1, 1, 2, 1}), {1, 2});
  const int y = builder.node(Opcode::Conv, {padded, weights}, f32({1, 1, 4, 1}), Options::conv({true}));
  configure({unary(Opcode::Relu6, unary(Opcode::Relu, y))});
  EXPECT_EQ(working(), Names{"Convolution"});
  EXPECT_EQ(run({-1, 2, 4}), Values({0, 3, 6, 4}));
}

TEST_P(Networks, KeepPaddingThatIsNotZero) {
  const int padded = builder.pad(builder.input(f32({1, 1, 1, 1})), {0, 0, 1, 0}, {0, 0, 0, 0}, scalar(5));
  const int weights = builder.constant(f32({1, 1, 2, 1}), {1, 2});
  configure({builder.node(Opcode::Conv, {padded, weights}, f32({1, 1, 1, 1}), Options::conv({true}))});
  EXPECT_EQ(run({1}), Values{7});
}

TEST_P(Networks, KeepAClampThatRequantises) {
  const int x = builder.input(int8({2}));
  configure({builder.node(Opcode::Relu, {binary(Opcode::Add, x, x)}, int8({2}, 2, -100))});
  EXPECT_EQ(run({100, -5}), Values({-36, -100}));
}

TEST_P(Networks, ReshapeAndExpandDimsAreViews) {
  const int x = builder.input(f32({32, 2}));
  const int flat = builder.node(Opcode::Reshape, {unary(Opcode::Relu, x), builder.integers({-1})}, f32({64}));
  configure({builder.node(Opcode::ExpandDims, {flat, builder.integers({-1})}, f32({64, 1}))});
  EXPECT_EQ(working(), Names{"Activation"});
  EXPECT_EQ(network.arena_bytes(), 2 * 64 * sizeof(float));
  EXPECT_EQ(network.output(0).info(), f32({64, 1}));
  EXPECT_EQ(run(counting(64)), counting(64));
}

TEST_P(Networks, ProducersWriteStraightIntoAConcatenation) {
  const int x = builder.input(f32({1, 3}));
  const ModelBuilder::Ids parts{unary(Opcode::Relu, x), binary(Opcode::Add, x, x)};
  configure({builder.node(Opcode::Concatenation, parts, f32({1, 6}), Options::concatenation(-1))});
  EXPECT_EQ(working(), Names({"Activation", "Add"}));
  EXPECT_EQ(run({-1, 2, 3}), Values({0, 2, 3, -2, 4, 6}));
}

TEST_P(Networks, ConcatenateOneTensorTwice) {
  const int y = unary(Opcode::Relu, builder.input(f32({2})));
  configure({builder.node(Opcode::Concatenation, {y, y}, f32({4}), Options::concatenation(0))});
  EXPECT_EQ(run({-1, 2}), Values({0, 2, 0, 2}));
}

TEST_P(Networks, TapsFollowTheOutputsAndStopFusion) {
  const int x = builder.input(f32({2}));
  const int sum = binary(Opcode::Add, x, x);
  const int y = unary(Opcode::Relu, sum);
  options.taps = {ModelBuilder::name(sum)};
  configure({y});
  ASSERT_EQ(network.output_count(), 2U);
  EXPECT_EQ(run({-1, 2}), Values({0, 4}));
  EXPECT_EQ(load(network.output(1)), Values({-2, 4}));
  options.taps = {"nowhere"};
  EXPECT_REFUSED(network.configure(context(), builder.model({y}), options), "unknown tap", "nowhere");
  EXPECT_EQ(run({3, -4}), Values({6, 0}));
}

TEST_P(Networks, OverwriteNeitherOutputsNorInputs) {
  const int a = binary(Opcode::Add, builder.input(f32({4})), scalar(1));
  const int mean = builder.node(Opcode::Mean, {binary(Opcode::Mul, a, a), builder.integers({0})}, f32({}));
  configure({a, mean});
  EXPECT_EQ(run({0, 1, 2, 3}), Values({1, 2, 3, 4}));
  ASSERT_OK(network.run());
  EXPECT_EQ(load(network.input(0)), Values({0, 1, 2, 3}));
  EXPECT_EQ(load(network.output(0)), Values({1, 2, 3, 4}));
  EXPECT_EQ(load(network.output(1)), Values{7.5});
}

TEST_P(Networks, TakeOtherInputShapes) {
  const int x = builder.input(f32({1, 2}));
  const int y = binary(Opcode::Add, x, builder.constant(f32({2}), {10, 20}));
  options.input_shapes = {{2, 2}};
  configure({y});
  EXPECT_EQ(run({1, 2, 3, 4}), Values({11, 22, 13, 24}));
  ASSERT_OK(network.resize({{0, 2}}));
  EXPECT_EQ(run({}), Values{});
  ASSERT_OK(network.resize({{3, 1}}));
  EXPECT_REFUSED(network.resize({{1, 3}}), "ADD", "broadcast");
  EXPECT_REFUSED(network.resize({{2}}), "input 0", "[2]", "2 axes");
  EXPECT_REFUSED(network.resize({{1, 2}, {1, 2}}), "one shape per input");
  EXPECT_REFUSED(network.resize({{-1, 2}}), "negative");
  EXPECT_EQ(run({1, 2, 3}), Values({11, 21, 12, 22, 13, 23}));
}

// As a table of position embeddings is cut to the length of a sequence.
TEST_P(Networks, ResizeRecomputesConstantsThatFollowFromShapes) {
  const int x = builder.input(f32({2}));
  const int length = builder.node(Opcode::ShapeOf, {x}, {{1}, DataType::S32});
  const int table = builder.constant(f32({40}), counting(40));
  const int positions = builder.node(Opcode::Slice, {table, builder.integers({0}), length}, f32({2}));
  configure({binary(Opcode::Add, x, unary(Opcode::Relu, positions))});
  EXPECT_EQ(run({100, 100}), Values({100, 101}));
  ASSERT_OK(network.resize({{40}}));
  EXPECT_EQ(run(Values(40, 100)), counting(40, 100));
}

// The model borrows its bytes here, so that changing them shows whether they are read again.
TEST_P(Networks, ResizeKeepsConvertedAndPackedWeights) {
  const int x = builder.input(f32({1, 16, 16, 2}));
  const Values stored{101, 102, 103, 104};
  const int weights = builder.constant(int8({2, 1, 1, 2}), stored);
  Bytes file = builder.file({builder.node(Opcode::Conv, {x, weights}, f32({1, 16, 16, 2}), Options::conv({}))});
  ModelFile borrowed(Memory{{std::shared_ptr<void>(), file.data()}, file.size()});
  const auto source = tflite::open(borrowed, {});
  ASSERT_OK(source.status());
  ASSERT_OK(network.configure(context(), detail::Access::model(*source)));

  const Bytes pattern = encode(DataType::S8, stored);
  const auto found = std::search(file.begin(), file.end(), pattern.begin(), pattern.end());
  ASSERT_NE(found, file.end());
  std::fill_n(found, pattern.size(), 0);
  ASSERT_OK(network.resize({{1, 9, 9, 2}}));
  const Values result = run(Values(162, 1));
  EXPECT_EQ(Values(result.end() - 2, result.end()), Values({203, 207}));
}

struct Lifetimes {
  int made = 0;
  int freed = 0;
};

// Adds its one option byte to each element.
op::Lambda make_offset(Span<const std::byte> option_bytes, Lifetimes& lifetimes) {
  using Parameters = std::pair<float, Lifetimes*>;
  const auto run = [](LambdaInputs inputs, LambdaOutputs outputs, void* parameters) {
    for (std::size_t i = 0; i < inputs[0].info->element_count(); ++i) {
      static_cast<float*>(outputs[0].data)[i] =
          static_cast<const float*>(inputs[0].data)[i] + static_cast<Parameters*>(parameters)->first;
    }
    return Status();
  };
  const auto free = [](void* parameters) {
    ++std::unique_ptr<Parameters>(static_cast<Parameters*>(parameters))->second->freed;
  };
  ++lifetimes.made;
  return {run, nullptr, free, new Parameters(std::to_integer<int>(option_bytes[0]), &lifetimes)};
}

TEST_P(Networks, RunCustomOperatorsAsLambdasAndFreeEachOnce) {
  Lifetimes lifetimes;
  const int x = builder.input(f32({2}));
  const int y = builder.custom("Offset", {unary(Opcode::Relu, x)}, f32({2}), {5});
  const int z = builder.custom("Offset", {binary(Opcode::Add, y, y)}, f32({2}), {100});
  EXPECT_REFUSED(Network::validate(builder.model({z})), "Offset", "custom_operators");
  options.custom_operators["Offset"] = [&](Span<const std::byte> bytes) { return make_offset(bytes, lifetimes); };
  configure({z});
  EXPECT_EQ(lifetimes.made - lifetimes.freed, 2);
  EXPECT_NE(network.nodes()[1].backend, Backend::OpenCL);
  EXPECT_EQ(run({-1, 2}), Values({110, 114}));
  ASSERT_OK(network.resize({{3}}));
  EXPECT_REFUSED(network.resize({{1 << 30}}), "too large");
  EXPECT_EQ(lifetimes.made - lifetimes.freed, 2);
  EXPECT_EQ(run({0, 1, 2}), Values({110, 112, 114}));
  network = Network();
  EXPECT_EQ(lifetimes.freed, lifetimes.made);
}

Status count_up(LambdaInputs /*inputs*/, LambdaOutputs outputs, void* /*parameters*/) {
  for (std::size_t i = 0; i < outputs[0].info->element_count(); ++i) {
    static_cast<float*>(outputs[0].data)[i] = static_cast<float>(i);
  }
  return {};
}

TEST_P(Networks, KeepTheShapesDeclaredForACustomOperator) {
  int alive = 0;
  op::Lambda lambda{count_up, nullptr, [](void* count) { --*static_cast<int*>(count); }, &alive};
  options.custom_operators["Count"] = [&](auto) {
    ++alive;
    return lambda;
  };
  const int y = builder.custom("Count", {builder.input(f32({2}))}, f32({5, 8}));
  configure({y});
  EXPECT_EQ(network.output(0).info(), f32({5, 8}));
  EXPECT_REFUSED(network.resize({{3}}), "needs a build callback", "[5, 8]");
  EXPECT_EQ(alive, 1);
  EXPECT_EQ(run({0, 0}), counting(40));

  lambda.build = [](Span<const TensorInfo* const> inputs, Span<TensorInfo> outputs, void*) {
    outputs[0] = f32({5, 4 * inputs[0]->shape()[0]});
    return Status();
  };
  ASSERT_OK(network.resize({{3}}));
  EXPECT_EQ(run({0, 0, 0}), counting(60));
  network = Network();
}

// Converters write an empty shape, without `has_rank`, where they know none.
TEST_P(Networks, DoNotTakeAnUnknownShapeForAScalar) {
  options.custom_operators["Count"] = [](auto) { return op::Lambda{count_up}; };
  configure({builder.custom("Count", {builder.input(f32({3}))}, f32({}))});
  EXPECT_EQ(run({0, 0, 0}), counting(3));
}

TEST_P(Networks, NegateFloats) {
  for (const DataType type : {DataType::F32, DataType::F16}) {
    builder = {};
    configure({unary(Opcode::Neg, builder.input({{3}, type}))});
    const Values result = run({-1.5, 2, 0});
    EXPECT_EQ(result, Values({1.5, -2, 0}));
    EXPECT_TRUE(std::signbit(result[2]));
  }
}

TEST_P(Networks, NegateQuantisedValuesAtOneScale) {
  const int bytes = builder.input({{3}, DataType::QASYMM8, {0.3F, 100}});
  configure({builder.node(Opcode::Neg, {bytes}, {{3}, DataType::QASYMM8, {0.3F, 155}})});
  EXPECT_EQ(run({0, 101, 255}), Values({255, 154, 0}));
  builder = {};
  const int x = builder.input(int8({3}, 0.3F));
  configure({unary(Opcode::Neg, x)});
  EXPECT_EQ(run({-128, 1, 127}), Values({127, -1, -127}));
  EXPECT_REFUSED(Network::validate(builder.model({builder.node(Opcode::Neg, {x}, int8({3}))})), "NEG",
                 "keep the scale");
}

TEST_P(Networks, RefuseToRunOnceATensorWasReplaced) {
  const int y = unary(Opcode::Relu, builder.input(f32({2})));
  configure({y});
  network.input(0) = tensor(f32({2}), {1, 2});
  EXPECT_REFUSED(network.run(), "replaced", "input 0");
  EXPECT_REFUSED(network.profile().status(), "replaced", "input 0");
  configure({y});
  Tensor taken = std::move(network.output(0));
  EXPECT_REFUSED(network.run(), "replaced", "output 0");
  network.output(0) = std::move(taken);
  EXPECT_EQ(run({-1, 2}), Values({0, 2}));
}

TEST_P(Networks, StopAtTheNextNodeWhenCancelled) {
  struct Progress {
    Network* network;
    int calls = 0;
  } progress{&network};
  const auto step = [](LambdaInputs, LambdaOutputs, void* parameters) {
    auto& seen = *static_cast<Progress*>(parameters);
    if (++seen.calls == 1) std::thread([&] { seen.network->cancel(); }).join();
    return Status();
  };
  options.custom_operators["Step"] = [&](auto) { return op::Lambda{step, nullptr, nullptr, &progress}; };
  const int first = builder.custom("Step", {builder.input(f32({1}))}, f32({1}));
  configure({builder.custom("Step", {first}, f32({1}))});
  EXPECT_EQ(network.run().code(), StatusCode::Cancelled);
  EXPECT_EQ(progress.calls, 1);
  EXPECT_OK(network.run());
  EXPECT_EQ(progress.calls, 3);
}

TEST_P(Networks, RunInTheBackgroundBetweenStartAndWait) {
  std::atomic<bool> may_go_on{false};
  const auto hold = [](LambdaInputs, LambdaOutputs, void* flag) {
    while (!*static_cast<std::atomic<bool>*>(flag)) std::this_thread::yield();
    return Status();
  };
  options.custom_operators["Hold"] = [&](auto) { return op::Lambda{hold, nullptr, nullptr, &may_go_on}; };
  const int x = builder.input(f32({2}));
  const int held = builder.custom("Hold", {x}, f32({2}));
  configure({unary(Opcode::Relu, x), unary(Opcode::Relu, held)});
  EXPECT_REFUSED(network.wait(), "no run has been started");

  store(network.input(0), {-1, 2});
  ASSERT_OK(network.start());
  for (const Status& status : {network.start(), network.run(), network.reset(), network.resize({Shape{2}}),
                               network.profile().status(), network.clone().status()}) {
    EXPECT_REFUSED(status, "call wait first");
  }
  may_go_on = true;
  EXPECT_OK(network.wait());
  EXPECT_EQ(load(network.output(0)), Values({0, 2}));

  // The network's thread may not even have woken up yet.
  may_go_on = false;
  ASSERT_OK(network.start());
  network.cancel();
  may_go_on = true;
  EXPECT_EQ(network.wait().code(), StatusCode::Cancelled);

  ASSERT_OK(network.start());
  network = Network();
}

TEST_P(Networks, ProfileEachNodeAfterAMove) {
  const int x = builder.input(f32({1}));
  configure({binary(Opcode::Mul, unary(Opcode::Relu, x), x)});
  Network moved = std::move(network);
  store(moved.input(0), {3});
  const Result<std::vector<double>> times = moved.profile();
  ASSERT_OK(times.status());
  EXPECT_EQ(times->size(), moved.nodes().size());
  EXPECT_EQ(load(moved.output(0)), Values{9});
  EXPECT_REFUSED(moved.output(1).map().status(), "empty");
}

TEST(Network, RefusesToRunBeforeConfigure) {
  Network network;
  network.cancel();
  EXPECT_REFUSED(network.run(), "configure");
  EXPECT_REFUSED(network.resize({}), "configure");
  EXPECT_REFUSED(network.profile().status(), "configure");
  EXPECT_FALSE(network.input(0).has_memory());
}

}  // namespace
}  // namespace trefoil::test
