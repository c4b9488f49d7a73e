// Models that remember something from one run to the next, and the operators that come with them.
#include <cmath>

#include "support/backend_test.h"
#include "support/heap_counter.h"
#include "support/model_builder.h"

namespace trefoil::test {
namespace {

using Ids = ModelBuilder::Ids;

class States : public BackendTest {
 protected:
  Status configure(const Ids& outputs) { return network.configure(context(), builder.model(outputs), options); }

  Values run(const Values& input) {
    store(network.input(0), input);
    EXPECT_OK(network.run());
    return load(network.output(0));
  }

  int read(int handle, const TensorInfo& info = f32({2})) { return builder.node(Opcode::ReadVariable, {handle}, info); }

  void initialize(const std::string& name, const Values& values) {
    ModelBuilder graph;
    const int handle = graph.handle(name);
    graph.assign(handle, graph.constant(f32({static_cast<std::int32_t>(values.size())}), values));
    builder.call_once(graph);
  }

  /// sum += input, from {10, 20}
  int running_sum() {
    initialize("sum", {10, 20});
    const int x = builder.input(f32({2})), handle = builder.handle("sum");
    const int sum = builder.node(Opcode::Add, {read(handle), x}, f32({2}));
    builder.assign(handle, sum);
    return sum;
  }

  /// h = relu(x + 2 h + 1)
  int doubling_rnn() {
    const Ids inputs{builder.input(f32({1, 1})), builder.constant(f32({1, 1}), {1}), builder.constant(f32({1, 1}), {2}),
                     builder.constant(f32({1}), {1}), builder.variable(f32({1, 1}))};
    return builder.node(Opcode::Rnn, inputs, f32({1, 1}), {7, {{0, 1, static_cast<int>(Fused::Relu)}}});
  }

  /// Of one unit, whose weights are all 1, with no input gate.
  Ids lstm_inputs() {
    const int w = builder.constant(f32({1, 1}), {1}), b = builder.constant(f32({1}), {0});
    Ids inputs{builder.input(f32({1, 1, 1})), -1, w, w, w, -1, w, w, w, -1, -1, -1, -1, b, b, b, -1, -1};
    inputs.push_back(builder.variable(f32({1, 1})));
    inputs.push_back(builder.variable(f32({1, 1})));
    inputs.resize(24, -1);
    return inputs;
  }
  int lstm(const Ids& inputs) { return builder.node(Opcode::SequenceLstm, inputs, f32({1, 1, 1}), {71, {{0, 1, 4}}}); }

  ModelBuilder builder;
  NetworkOptions options;
  Network network;
};

INSTANTIATE_TEST_SUITE_P(, States, testing::Values(Backend::Reference, Backend::Cpu, Backend::OpenCL),
                         testing::PrintToStringParamName());

TEST_P(States, LastUntilAResetOrAResize) {
  EXPECT_REFUSED(network.reset(), "not configured");
  const int sum = running_sum();
  for (const bool half : {false, true}) {
    options.half_precision = half;
    ASSERT_OK(configure({sum}));
    EXPECT_EQ(run({1, 2}), (Values{11, 22}));
    ASSERT_OK(network.profile().status());
    EXPECT_EQ(run({1, 2}), (Values{13, 26}));
    ASSERT_OK(network.reset());
    EXPECT_EQ(load(network.output(0)), (Values{13, 26}));
    EXPECT_EQ(run({3, 4}), (Values{13, 24}));
    ASSERT_OK(network.resize({{2}}));
    EXPECT_EQ(run({0, 0}), (Values{10, 20}));
  }
}

TEST_P(States, KeepWhatNoOutputNeedsFromBeingDroppedOrFused) {
  const int x = builder.input(f32({2})), handle = builder.handle("sum");
  const int sum = builder.node(Opcode::Add, {read(handle), x}, f32({2}));
  builder.assign(handle, sum);
  ASSERT_OK(configure({builder.node(Opcode::Relu, {sum}, f32({2}))}));
  EXPECT_EQ(run({-5, 5}), (Values{0, 5}));
  EXPECT_EQ(run({6, 6}), (Values{1, 11}));
}

TEST_P(States, MayFeedEachOtherAndBeOutputs) {
  const int x = builder.input(f32({2})), a = builder.handle("a"), b = builder.handle("b");
  const int old_a = read(a), old_b = read(b);
  builder.assign(a, x);
  builder.assign(b, old_a);
  ASSERT_OK(configure({old_b, builder.node(Opcode::Concatenation, {old_a, x}, f32({4}), Options::concatenation(0))}));
  EXPECT_EQ(run({1, 2}), (Values{0, 0}));
  EXPECT_EQ(run({3, 4}), (Values{0, 0}));
  EXPECT_EQ(load(network.output(1)), (Values{1, 2, 3, 4}));
  EXPECT_EQ(run({5, 6}), (Values{1, 2}));
}

TEST_P(States, MaySwap) {
  initialize("a", {1, 2});
  builder.input(f32({1}));
  const int a = builder.handle("a"), b = builder.handle("b");
  const int old_a = read(a), old_b = read(b);
  builder.assign(a, old_b);
  builder.assign(b, old_a);
  ASSERT_OK(configure({read(b)}));
  for (const Values& expected : {Values{1, 2}, {0, 0}, {1, 2}}) EXPECT_EQ(run({0}), expected);
}

TEST_P(States, StartAtTheZeroPointAndMayBeGivenAConstant) {
  const TensorInfo info = int8({2}, 1, -7);
  builder.input(f32({1}));
  const int handle = builder.handle("v"), old = read(handle, info);
  builder.assign(handle, builder.constant(info, {3, 4}));
  ASSERT_OK(configure({old}));
  EXPECT_EQ(run({0}), (Values{-7, -7}));
  EXPECT_EQ(run({0}), (Values{3, 4}));
}

TEST_P(States, OfRecurrentNodesFollowTheBatch) {
  ASSERT_OK(configure({doubling_rnn()}));
  EXPECT_THAT(network.nodes()[0].kernel,
              testing::EndsWith(GetParam() == Backend::Reference ? "reference" : "_recurrent"));
  EXPECT_EQ(run({1}), Values{2});
  EXPECT_EQ(run({1}), Values{6});
  ASSERT_OK(network.resize({{2, 1}}));
  EXPECT_EQ(run({1, -9}), (Values{2, 0}));
  EXPECT_EQ(run({0, 3}), (Values{5, 4}));
}

TEST_P(States, NeedNoHeapToRunOrReset) {
  // An OpenCL driver allocates, and so do threads while they start.
  const Context host = GetParam() == Backend::Cpu ? cpu_context(1) : *Context::create_reference();
  ASSERT_OK(network.configure(host, builder.model({doubling_rnn()})));
  store(network.input(0), {1});
  const std::int64_t before = heap_counts().allocations;
  const bool ok = network.run().ok() && network.reset().ok() && network.run().ok();
  EXPECT_EQ(heap_counts().allocations, before);
  EXPECT_TRUE(ok);
}

TEST_P(States, OfAnLstmAreItsOutputAndItsCell) {
  ASSERT_OK(configure({lstm(lstm_inputs())}));
  double h = 0, c = 0;
  for (const double x : {0.5, -1.0, 2.0}) {
    const double gate = 1 / (1 + std::exp(-x - h));
    c = gate * c + (1 - gate) * std::tanh(x + h);
    h = gate * std::tanh(c);
    EXPECT_NEAR(run({x})[0], h, 1e-6);
  }
}

// Two cells, projected onto one unit. Normalising two different sums makes them -1 and 1.
TEST_P(States, OfAnLstmMayPeepBeNormalizedAndBeProjected) {
  const int w = builder.constant(f32({2, 1}), {1, -1}), b = builder.constant(f32({2}), {0.25, 0.25});
  const int peep = builder.constant(f32({2}), {3, 3}), norm = builder.constant(f32({2}), {0.5, 0.5});
  const int x = builder.input(f32({1, 1, 1}));
  const int projection = builder.constant(f32({1, 2}), {2, -1}), offset = builder.constant(f32({1}), {0.125});
  for (const int n : {-1, norm}) {
    const int state = builder.variable(f32({1, 1})), cell = builder.variable(f32({1, 2}));
    ASSERT_OK(configure({lstm(
        {x, w, w, w, w, w, w, w, w, peep, peep, peep, b, b, b, b, projection, offset, state, cell, n, n, n, n})}));
    double h = 0;
    Values c(2);
    const auto sums = [&](double input, double peeping) {
      Values both{input + h + peeping * c[0], -input - h + peeping * c[1]};
      if (n == norm) both = both[0] > both[1] ? Values{0.5, -0.5} : Values{-0.5, 0.5};
      return Values{both[0] + 0.25, both[1] + 0.25};
    };
    for (const double input : {0.5, -2.0, 1.0}) {
      const Values gate = sums(input, 3), candidate = sums(input, 0);
      for (const int i : {0, 1}) c[i] = (c[i] + std::tanh(candidate[i])) / (1 + std::exp(-gate[i]));
      const Values emit = sums(input, 3);
      h = 0.125 + 2 * std::tanh(c[0]) / (1 + std::exp(-emit[0])) - std::tanh(c[1]) / (1 + std::exp(-emit[1]));
      EXPECT_NEAR(run({input})[0], h, 1e-5);
    }
  }
}

TEST_P(States, RefuseIncompleteLstms) {
  const Ids plain = lstm_inputs();
  Ids outputs;
  for (const int position : {10, 21, 18, 7}) {
    Ids inputs = plain;
    inputs[position] = position == 7 ? -1 : plain[2];
    outputs.push_back(lstm(inputs));
  }
  EXPECT_REFUSED(configure(outputs), "number 11", "number 22", "must be a variable", "number 7");
}

TEST_P(States, RefuseMisusedVariables) {
  initialize("short", {1});
  const int x = builder.input(f32({3})), handle = builder.handle("v");
  const int old = read(handle);
  builder.assign(handle, x);
  builder.assign(x, x);
  read(builder.handle("short"), int8({1}));
  builder.node(Opcode::Relu, {builder.variable(f32({2}))}, f32({2}));
  EXPECT_REFUSED(configure({old}), "keep its shape", "VAR_HANDLE", "initial value does not fit", "only be the state");
}

TEST_P(States, SplitEvenlyOrByLengths) {
  const int x = builder.input(f32({2, 4})), axis = builder.integers({-1});
  const Ids halves = builder.node_with_outputs(Opcode::Split, {axis, x}, {f32({2, 2}), f32({2, 2})});
  const Ids parts =
      builder.node_with_outputs(Opcode::SplitV, {x, builder.integers({-1, 1}), axis}, {f32({2, 3}), f32({2, 1})});
  ASSERT_OK(configure({halves[1], parts[0], parts[1]}));
  EXPECT_EQ(run(counting(8)), (Values{2, 3, 6, 7}));
  EXPECT_EQ(load(network.output(1)), (Values{0, 1, 2, 4, 5, 6}));
  EXPECT_EQ(load(network.output(2)), (Values{3, 7}));
  EXPECT_REFUSED(network.resize({{2, 5}}), "do not make up the axis");
}

TEST_P(States, MayEndInProbabilitiesOfSixteenBitsOrMore) {
  const TensorInfo wide({5, 3}, DataType::QSYMM16, {0x1p-16F, -32768});
  const Options beta_of_one{9, {{0, 4, 0x3F800000}}};
  const int y = builder.node(Opcode::Softmax, {builder.input(int8({5, 3}, 0.125F, 3))}, wide, beta_of_one);
  ASSERT_OK(configure({y, builder.node(Opcode::Quantize, {y}, {{5, 3}, DataType::S32, {0x1p-15F, 100}})}));
  const Values x{0, 0, 0, 127, -128, -128, 1, 9, -4, 50, 50, 20, -128, -120, -100};
  const Values narrow = run(x), whole = load(network.output(1));
  for (std::size_t i = 0; i < x.size(); ++i) {
    double sum = 0;
    for (std::size_t j = i - i % 3; j < i - i % 3 + 3; ++j) sum += std::exp((x[j] - x[i]) / 8);
    EXPECT_NEAR(narrow[i], 65536 / sum - 32768, 1) << i;
    EXPECT_NEAR(whole[i], 32768 / sum + 100, 1) << i;
  }
  EXPECT_REFUSED(configure({builder.pad(y, {0, 0}, {0, 1})}), "int16 with a zero point");
}

}  // namespace
}  // namespace trefoil::test
