// Indices out of range in gathers and scatters. tests/onnx/test_indices.py has the operators of model files.
#include <thread>

#include "support/backend_test.h"

namespace trefoil::test {
namespace {

// OpenCL finds the error only when it is waited for.
template <class Runnable>
Status run_and_wait(const Context& context, Runnable& runnable) {
  const Status status = runnable.run();
  return status.ok() ? context.finish() : status;
}

// y is x[ids] for an x of 3 elements.
Model lookup_model() {
  Graph graph;
  const Graph::Value x = graph.input("x", f32({3}));
  graph.output("y", graph.add(op::Gather{}, {x, graph.input("ids", {{2}, DataType::S32})}));
  return *graph.model();
}

ON_EACH_BACKEND(Indices);

TEST_P(Indices, AGatherNamesTheFirstBadOneAndThenRunsAgain) {
  const Tensor table = tensor(f32({3}), {10, 20, 30});
  const std::pair<Values, const char*> cases[] = {{{0, 3, 99}, "got 3 for an axis of 3; accepted: -3 to 2"},
                                                  {{-3, 2, -4}, "got -4 "},
                                                  {{0, 0x1p32 + 1, 0}, "got 4294967297 "}};
  Tensor indices = tensor({{3}, DataType::S64}, {0, 0, 0}), output = tensor(f32({3}), {0, 0, 0});
  ASSERT_OK(configure<op::Gather>(&table, &indices, &output));
  for (const auto& [bad, message] : cases) {
    store(indices, bad);
    EXPECT_REFUSED(run_and_wait(context(), layer), "Gather", message);
    store(indices, {-3, 2, -2});
    ASSERT_OK(run_and_wait(context(), layer));
    EXPECT_EQ(load(output), (Values{10, 30, 20}));
  }
}

TEST_P(Indices, AScatterChecksEachCoordinateInEveryRun) {
  const Tensor input = tensor(f32({3, 2}), counting(6)), update = tensor(f32({1}), {9});
  // As one number, this place would lie inside the input.
  const Tensor place = tensor(TensorInfo({1, 2}, DataType::S32).as_constant(), {0, 2});
  Tensor output = tensor(f32({3, 2}), counting(6));
  ASSERT_OK(configure<op::Scatter>(&input, &place, &update, &output));
  for (int run = 0; run < 2; ++run) EXPECT_REFUSED(run_and_wait(context(), layer), "Scatter", "got 2 for an axis of 2");
}

TEST_P(Indices, TheImageOfABoxIsChecked) {
  const Tensor images = tensor(f32({2, 1, 1, 1}), {1, 2}), box = tensor(f32({1, 4}), {0, 0, 0, 0});
  Tensor output = tensor(f32({1, 1, 1, 1}), {0});
  for (const auto& [bad, message] : {std::pair(2.0, "got 2 "), std::pair(-1.0, "got -1 ")}) {
    const Tensor image = tensor({{1}, DataType::S32}, {bad});
    ASSERT_OK(configure<op::CropResize>(&images, &box, &image, &output, Size2D{1, 1}));
    EXPECT_REFUSED(run_and_wait(context(), layer), "CropResize", message);
    ASSERT_OK(configure<op::ROIPooling>(&images, &box, &image, &output, Size2D{1, 1}));
    EXPECT_REFUSED(run_and_wait(context(), layer), "ROIPooling", message);
  }
}

TEST_P(Indices, ANetworkNamesItsNodeWhenTheOutputIsRead) {
  Network network;
  ASSERT_OK(network.configure(context(), lookup_model()));
  store(network.input(0), {10, 20, 30});
  store(network.input(1), {1, INT32_MIN});
  float output[2];
  Status status = network.run();
  if (status.ok()) status = network.output(0).read(output, sizeof output);
  EXPECT_REFUSED(status, "Gather 'node 0 Gather'", "got -2147483648 ");
  store(network.input(1), {1, -1});
  ASSERT_OK(network.run());
  EXPECT_EQ(load(network.output(0)), (Values{20, 30}));
}

ON_OPENCL(IndicesOnOpenCL);

TEST_P(IndicesOnOpenCL, OneThreadDoesNotTakeTheErrorOfAnother) {
  Network good, bad;
  for (Network* network : {&good, &bad}) {
    ASSERT_OK(network->configure(context(), lookup_model()));
    store(network->input(0), {10, 20, 30});
    store(network->input(1), {0, network == &bad ? 7.0 : 1.0});
  }
  std::thread([&] { EXPECT_OK(bad.run()); }).join();
  ASSERT_OK(good.run());
  EXPECT_EQ(load(good.output(0)), (Values{10, 20}));
  EXPECT_REFUSED(context().finish(), "got 7 ");
  EXPECT_OK(context().finish());
  EXPECT_REFUSED(bad.output(0).map().status(), "got 7 ");
  EXPECT_OK(bad.output(0).map().status());
}

// Zeros, on which the nodes are timed, give the index 5.
TEST_P(IndicesOnOpenCL, PlacingByTimingNeedsNoValidOnes) {
  Graph graph;
  const TensorInfo one({1}, DataType::S32);
  const std::int32_t five = 5;
  const Graph::Value x = graph.input("x", f32({3}));
  const Graph::Value ids = graph.add(op::Add{}, {graph.input("ids", one), graph.constant(one, &five, sizeof five)});
  graph.output("y", graph.add(op::Gather{}, {x, ids}));
  NetworkOptions options;
  options.place_by_timing = true;
  Network network;
  ASSERT_OK(network.configure(context(), *graph.model(), options));
  store(network.input(0), {10, 20, 30});
  store(network.input(1), {-4});
  ASSERT_OK(network.run());
  EXPECT_EQ(load(network.output(0)), Values{20});
  store(network.input(1), {0});
  EXPECT_REFUSED(run_and_wait(context(), network), "got 5 ");
}

}  // namespace
}  // namespace trefoil::test
