// Kernels that the driver cannot compile, and layers that are beyond the device.
#include "forwarding/fixture.h"

namespace trefoil::test {
namespace {

TEST_F(FaultyDriver, ADotProductThatIsOnlyClaimedGivesWay) {
  faults().claims_gpu = true;
  faults().claimed_extensions = "cl_arm_integer_dot_product_int8";
  Graph graph;
  const Graph::Value x = graph.input("x", int8({8, 16}));
  const Graph::Value weights = scrambled_constant(graph, int8({4, 16}));
  graph.output("y", graph.add(op::FullyConnected{}, {x, weights}, int8({8, 4}, 2)));
  const std::vector<Network::Node> nodes = expect_reference_results(graph.model());
  ASSERT_EQ(nodes.size(), 1U);
  EXPECT_EQ(nodes[0].backend, Backend::OpenCL);
  EXPECT_THAT(nodes[0].kernel, testing::MatchesRegex("cl_gemm_[0-9x]+(_aligned)?"));
  EXPECT_THAT(nodes[0].reason, testing::MatchesRegex("the driver cannot compile cl_gemm_[0-9x]+_arm_dot(_aligned)?"));
}

TEST_F(FaultyDriver, TheNextKernelIsTakenAndTheReasonSaysSo) {
  faults().refused_option = "-DWIDTH=";
  Graph graph;
  Graph::Value x = graph.input("x", f32({1, 8, 8, 16}));
  for (int i = 0; i < 2; ++i) {
    x = graph.add(op::DepthwiseConvolution{}, {x, scrambled_constant(graph, f32({1, 3, 3, 16}))});
  }
  graph.output("y", x);
  const std::vector<Network::Node> nodes = expect_reference_results(graph.model());
  ASSERT_EQ(nodes.size(), 2U);
  for (const Network::Node& node : nodes) {
    EXPECT_THAT(node.kernel, testing::MatchesRegex("cl_depthwise_4x[0-9]+"));
    EXPECT_THAT(node.reason, testing::HasSubstr("cannot compile cl_depthwise_sliding"));
  }
  // Each of the three sliding kernels is tried at most once.
  EXPECT_LE(faults().refused_builds, 3);

  faults().refused_option = "-DTILE=";
  Network network;
  const Status status = network.configure(opencl_context(), *graph.model());
  EXPECT_EQ(status.code(), StatusCode::DeviceError);
  EXPECT_REFUSED(status, "cannot compile", "depthwise.cl");
}

TEST_F(FaultyDriver, NodesThatNeed64BitIntegersGoToTheCpu) {
  Graph graph;
  const Graph::Value x = graph.input("x", TensorInfo({3}, DataType::S64));
  const Graph::Value largest = graph.add(op::Maximum{}, {x, graph.input("y", graph.info(x))});
  graph.output("largest", largest);
  graph.output("floor", graph.add(op::Floor{}, {graph.add(op::Cast{DataType::F32}, {largest})}));
  faults().refused_option = "long";
  for (const bool says_so : {true, false}) {
    faults().is_embedded_profile = says_so;
    const std::vector<Network::Node> nodes = expect_reference_results(graph.model(), {{1e15, -7, 3}, {5, -1e15, 4}});
    ASSERT_EQ(nodes.size(), 3U);
    EXPECT_EQ(nodes[0].backend, Backend::Cpu);
    EXPECT_THAT(nodes[0].reason, testing::HasSubstr("64-bit integers"));
    EXPECT_EQ(nodes[2].backend, Backend::OpenCL);
    EXPECT_EQ(faults().refused_builds == 0, says_so);
  }
}

TEST_F(FaultyDriver, AFunctionThatValidatesRunsWithout64BitIntegers) {
  faults().is_embedded_profile = true;
  faults().refused_option = "long";
  const Context context = opencl_context();
  const TensorInfo info({3}, DataType::S64);
  Tensor a(context, info);
  Tensor b(context, info);
  Tensor apart(context, info);
  for (Tensor* tensor : {&a, &b, &apart}) ASSERT_OK(tensor->allocate());
  store(a, {1e15, -7, 3});
  store(b, {5, -1e15, 4});
  ASSERT_OK(CLElementwiseMax::validate(&info, &info, &info));
  for (Tensor* largest : {&apart, &a}) {
    CLElementwiseMax function;
    ASSERT_OK(function.configure(&a, &b, largest));
    ASSERT_OK(function.run());
    EXPECT_EQ(load(*largest), (Values{1e15, -7, 4}));
  }
}

TEST_F(FaultyDriver, AGatherWithout64BitIntegersStillChecksItsIndices) {
  faults().is_embedded_profile = true;
  const Context context = opencl_context();
  Tensor table(context, f32({3}));
  Tensor indices(context, TensorInfo({2}, DataType::S64));
  Tensor rows(context, f32({2}));
  CLGather gather;
  ASSERT_OK(gather.configure(&table, &indices, &rows));
  for (Tensor* tensor : {&table, &indices, &rows}) ASSERT_OK(tensor->allocate());
  store(table, {10, 20, 30});
  store(indices, {-1, 0});
  ASSERT_OK(gather.run());
  EXPECT_EQ(load(rows), (Values{30, 10}));
  store(indices, {0, 0x1p32});
  EXPECT_REFUSED(gather.run(), "4294967296");
}

}  // namespace
}  // namespace trefoil::test
