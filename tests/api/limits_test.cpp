// Models that ask for too much, and sizes that would overflow. tests/onnx/test_limits.py has them under `ulimit -v`.
#include <trefoil/c_api.h>

#include <cmath>

#include "support/backend_test.h"
#include "support/model_builder.h"

namespace trefoil::test {
namespace {

Bytes chain_of_sums(int nodes, const Shape& shape) {
  ModelBuilder builder;
  ModelBuilder::Ids all{builder.input(f32(shape))};
  for (int i = 0; i < nodes; ++i) all.push_back(builder.node(Opcode::Add, {all.back(), all[0]}, f32(shape)));
  return builder.file({all.begin() + 1, all.end()});
}

Status configure_within(const Bytes& file, const Limits& limits, const NetworkOptions& options = {}) {
  const Result<Model> model = Model::from_memory(file.data(), file.size(), limits);
  return model.ok() ? Network().configure(cpu_context(1), *model, options) : model.status();
}

TEST(Limit, OnATensorHoldsToTheByte) {
  const Bytes file = chain_of_sums(1, {250});
  EXPECT_OK(configure_within(file, {/*tensor_bytes=*/1000}));
  EXPECT_REFUSED(configure_within(file, {/*tensor_bytes=*/999}), "F32 [250]", "limit on tensor bytes is 999");
  EXPECT_EQ(configure_within(file, {/*tensor_bytes=*/999}).code(), StatusCode::OutOfMemory);
  EXPECT_REFUSED(configure_within(chain_of_sums(1, {0, 1 << 28}), {1 << 20}), "limit on tensor bytes");
}

TEST(Limit, OnAllMemoryCountsTheArena) {
  const Bytes file = chain_of_sums(9, {250000});
  Limits limits;
  limits.total_bytes = 10'100'000;
  EXPECT_OK(configure_within(file, limits));
  limits.total_bytes = 9'900'000;
  EXPECT_REFUSED(configure_within(file, limits), "too much memory", "limit on total bytes is 9900000");
}

TEST(Limit, OnAllMemoryCountsFoldedConstants) {
  ModelBuilder builder;
  const int column = builder.constant(f32({500, 1}), Values(500, 1));
  int y = builder.node(Opcode::Add, {column, builder.constant(f32({500}), Values(500, 1))}, f32({500, 500}));
  for (int i = 0; i < 100; ++i) y = builder.node(Opcode::Add, {y, column}, f32({500, 500}));
  const Bytes file = builder.file({y});
  const Model model = *Model::from_memory(file.data(), file.size(), {1 << 20, /*total_bytes=*/4 << 20});
  EXPECT_REFUSED(Network::validate(model), "node 5 ADD", "limit on total bytes");
}

TEST(Limit, OnAllMemoryCountsEveryMentionOfATensor) {
  constexpr Limits kLimits{1 << 20, /*total_bytes=*/1 << 20};
  ModelBuilder builder;
  const ModelBuilder::Ids mentions(40'000, builder.constant(f32({1}), {1}));
  const Bytes as_outputs = builder.file(mentions);
  EXPECT_REFUSED(Model::from_memory(as_outputs.data(), as_outputs.size(), kLimits).status(), "limit on total bytes");

  const Bytes as_operands =
      builder.file({builder.node(Opcode::Concatenation, mentions, f32({40'000}), Options::concatenation(0))});
  EXPECT_REFUSED(configure_within(as_operands, kLimits), "CONCATENATION", "limit on total bytes");
  EXPECT_OK(configure_within(as_operands, {}));
}

TEST(Limit, OnNodesHoldsWhenLoadingAndMayBeReplacedLater) {
  const Bytes file = chain_of_sums(10, {1});
  Limits limits;
  limits.nodes = 9;
  EXPECT_REFUSED(Model::from_memory(file.data(), file.size(), limits).status(), "limit on nodes is 9");
  NetworkOptions options;
  options.limits = limits;
  EXPECT_REFUSED(configure_within(file, {}, options), "limit on nodes is 9");
  options.limits->nodes = 10;
  EXPECT_OK(configure_within(file, {/*tensor_bytes=*/1}, options));
}

TEST(Limit, HoldsAcrossAResize) {
  const Bytes file = chain_of_sums(1, {10});
  Network network;
  ASSERT_OK(network.configure(cpu_context(1), *Model::from_memory(file.data(), file.size(), {/*tensor_bytes=*/100})));
  EXPECT_REFUSED(network.resize({{26}}), "input 0", "limit on tensor bytes is 100");
  EXPECT_OK(network.resize({{25}}));
}

TEST(Limit, IsAdjustableFromC) {
  const Bytes file = chain_of_sums(1, {250000});
  trefoil_context* context = nullptr;
  trefoil_model* model = nullptr;
  trefoil_network* network = nullptr;
  ASSERT_EQ(trefoil_context_create_reference(&context), nullptr);
  ASSERT_EQ(trefoil_model_from_memory(file.data(), file.size(), &model), nullptr);
  trefoil_error* error = trefoil_network_create_within(context, model, 1000000, &network);
  EXPECT_EQ(trefoil_error_code(error), TREFOIL_ERROR_OUT_OF_MEMORY);
  trefoil_error_free(error);
  trefoil_model_free(model);
  trefoil_context_free(context);
}

TEST(Limit, LeavesASlowLayerOnConstantsToTheRun) {
  ModelBuilder builder;
  const int ones = builder.constant(f32({16, 16}), Values(256, 1));
  const Bytes file = builder.file({builder.node(Opcode::FullyConnected, {ones, ones}, f32({16, 16}))});
  Network network;
  ASSERT_OK(network.configure(cpu_context(1), *Model::from_memory(file.data(), file.size(), {/*tensor_bytes=*/1024})));
  EXPECT_EQ(network.nodes()[0].op, "FullyConnected");
  ASSERT_OK(network.run());
  EXPECT_EQ(load(network.output(0)), Values(256, 16));
}

TEST(ScalesInAFile, MustBePositiveAndFinite) {
  for (const float scale : {0.0F, -1.0F, INFINITY, NAN}) {
    for (const bool is_of_input : {true, false}) {
      ModelBuilder builder;
      const int x = builder.input(int8({2}, is_of_input ? scale : 1, 1));
      const Bytes file = builder.file({builder.node(Opcode::Relu, {x}, int8({2}, is_of_input ? 1 : scale, 1))});
      EXPECT_REFUSED(configure_within(file, {}), "a scale must be positive and finite") << scale;
    }
  }
}

// Each of these needs a multiple of 4 GiB, which a 32-bit size would take for almost nothing.
TEST(Workspaces, NeverWrapAround) {
  const Context context = cpu_context(2);
  const auto expect_refusal = [](const Status& status) { EXPECT_REFUSED(status, "workspace is too large"); };
  const TensorInfo line = int8({1 << 30}), image = int8({1, 1 << 14, 1 << 14, 1}), pixel = int8({1, 1, 1, 1});
  const TensorInfo halves({1 << 29}, DataType::BF16), one_long_filter = int8({1, 1 << 30}).as_constant();
  TensorInfo result(kInt8, 1), floats;
  expect_refusal(experimental::NESoftmaxLayer().configure(context, &line, &result));
  expect_refusal(experimental::NESoftmaxLayer().configure(context, &halves, &floats));
  expect_refusal(experimental::NEFullyConnectedLayer().configure(context, &line, &one_long_filter, nullptr, &result));

  experimental::NEDepthwiseConvolutionLayer depthwise;
  const Status status = depthwise.configure(context, &image, &pixel, nullptr, &result);
  EXPECT_TRUE(status.ok() || status.code() == StatusCode::OutOfMemory) << status.message();
  EXPECT_LT(depthwise.workspace().temporary, std::size_t{1} << 31);
}

ON_EACH_BACKEND(HugeStrides);

TEST_P(HugeStrides, CostNoMemory) {
  const Tensor x = tensor(f32({1, 1, 1, 1}), {2}), weights = tensor(f32({1, 1, 2, 1}), {3, 4});
  Tensor y(context());
  ASSERT_OK(configure<op::Deconvolution>(&x, &weights, nullptr, &y, Size2D{1 << 28, 1 << 28}));
  EXPECT_EQ(run_into(y), Values({6, 8}));
}

}  // namespace
}  // namespace trefoil::test
