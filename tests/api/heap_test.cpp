#include "api/random_graph.h"
#include "support/backend_test.h"
#include "support/heap_counter.h"

namespace trefoil::test {
namespace {

template <class Run>
std::int64_t allocations_in(Run run) {
  const std::int64_t before = heap_counts().allocations;
  const Status status = run();
  const std::int64_t after = heap_counts().allocations;
  EXPECT_OK(status);
  return after - before;
}

// A sanitizer allocates as a thread starts, which a pool's threads may be slow to do. This scheduler has none.
class TakingTurns final : public Scheduler {
 public:
  int workers() const override { return 3; }
  void run(std::size_t items, Task task, const void* closure) override {
    for (std::size_t item = 0; item < items; ++item) task(closure, item, static_cast<int>(item % 3));
  }
};

Context three_workers() { return *Context::create_cpu({0, std::make_shared<TakingTurns>()}); }

TEST(Heap, TheCounterSeesTheLibrary) {
  EXPECT_GT(allocations_in([] { return Context::create_reference().status(); }), 0);
}

TEST(Heap, NetworksRunWithoutIt) {
  const Context context = three_workers();
  for (std::uint32_t seed = 0; seed < 20; ++seed) {
    const RandomGraph graph = random_graph(seed % 2 == 0 ? DataType::F32 : DataType::QASYMM8_SIGNED, seed);
    Network network;
    ASSERT_OK(network.configure(context, graph.model));
    store(network.input(0), graph.input);
    EXPECT_EQ(allocations_in([&] { return network.run(); }), 0) << "seed " << seed;
  }
}

template <class Layer, class... Arguments>
void expect_none(const Arguments&... arguments) {
  Layer layer;
  ASSERT_OK(layer.configure(arguments...));
  for (int run = 0; run < 2; ++run) EXPECT_EQ(allocations_in([&] { return layer.run(); }), 0) << layer.kernel();
}

TEST(Heap, FunctionsRunWithoutItEvenTheFirstTime) {
  const Context context = three_workers();
  for (const DataType type : {DataType::F32, DataType::F16, DataType::QASYMM8, DataType::QASYMM8_SIGNED}) {
    const auto ones = [&](const Shape& shape, bool constant = false) {
      Tensor tensor(context, TensorInfo(shape, type, 0.5F).as_constant(constant));
      EXPECT_OK(tensor.allocate());
      store(tensor, Values(tensor.info().element_count(), 1));
      return tensor;
    };
    Tensor x = ones({1, 16, 16, 16}), y = ones({1, 16, 16, 16}), means = ones({1, 16}), twice = ones({1, 32, 32, 16});
    const Tensor filter = ones({16, 3, 3, 16}, /*constant=*/true), changing = ones({16, 16});
    expect_none<NEConvolutionLayer>(&x, &filter, nullptr, &y, Size2D{}, Padding2D::same());
    expect_none<NEDeconvolutionLayer>(&x, &filter, nullptr, &twice, Size2D{2, 2}, Padding2D::same());
    expect_none<NEFullyConnectedLayer>(&x, &changing, nullptr, nullptr, Activation{}, true);
    expect_none<NEMatMul>(&x, &changing, &y);
    expect_none<NEPReluLayer>(&x, &means, nullptr);
    expect_none<NEActivationLayer>(&x, &y, Activation::tanh());
    expect_none<NESoftmaxLayer>(&x, &y);
    expect_none<NEReduceMean>(&x, &means, Dims{1, 2});
    expect_none<NEScale>(&x, &twice, Size2D{32, 32});
    expect_none<NEPermute>(&x, &y, Dims{0, 3, 1, 2});
    expect_none<NELambda>(&x, &y);
  }
}

TEST(Heap, OperatorsRunWithoutIt) {
  const Context context = three_workers();
  Tensor x(context, f32({50000}));
  ASSERT_OK(x.allocate());
  store(x, counting(50000));
  experimental::NEArithmeticAddition add;
  ASSERT_OK(add.configure(context, &x.info(), &x.info(), nullptr));
  EXPECT_EQ(allocations_in([&] { return add.run({&x, &x}, {&x}); }), 0);
}

ON_EACH_BACKEND(Heaps);

TEST_P(Heaps, StayFlatOverAHundredThousandRuns) {
  Graph graph;
  graph.output("y", graph.add(op::MatMul{}, {graph.input("a", f32({1, 2})), graph.input("b", f32({2, 1}))}));
  Network network;
  ASSERT_OK(network.configure(context(), *graph.model()));
  store(network.input(0), {1, 2});
  store(network.input(1), {3, 4});
  std::size_t settled = 0;
  for (int run = 0; run < 100000; ++run) {
    float product = 0;
    ASSERT_TRUE(network.run().ok() && network.output(0).read(&product, sizeof product).ok() && product == 11);
    if (run == 100) settled = heap_bytes();
  }
  EXPECT_LT(heap_bytes(), settled + 16000);
}

}  // namespace
}  // namespace trefoil::test
