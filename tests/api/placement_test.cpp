// Networks that run partly on OpenCL and partly on the CPU.
#include <dlfcn.h>
#include <gmock/gmock.h>

#include <future>
#include <thread>

#include "api/random_graph.h"
#include "graph/planning/side_choice.h"
#include "graph/prepare.h"
#include "opencl/opencl_device.h"
#include "runtime/access.h"
#include "support/backend_test.h"

namespace trefoil::test {
namespace {

ON_OPENCL(Placement);

decltype(&clEnqueueNDRangeKernel) real_enqueue;

// Each kernel starts late, so that a CPU which does not wait for it gets there first.
cl_int enqueue_late(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const std::size_t* offset,
                    const std::size_t* global, const std::size_t* local, cl_uint count, const cl_event* after,
                    cl_event* event) {
  static const auto enqueue_native = reinterpret_cast<decltype(&clEnqueueNativeKernel)>(
      dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clEnqueueNativeKernel"));
  const auto pause = [](void*) { std::this_thread::sleep_for(std::chrono::microseconds(100)); };
  // A real GPU refuses this, and is late enough by itself.
  if (enqueue_native != nullptr) enqueue_native(queue, pause, nullptr, 0, 0, nullptr, nullptr, 0, nullptr, nullptr);
  return real_enqueue(queue, kernel, dimensions, offset, global, local, count, after, event);
}

Context context_with(decltype(&clEnqueueNDRangeKernel) enqueue, bool shares_memory) {
  opencl::Connection connection = *opencl::connect(nullptr);
  real_enqueue = std::exchange(connection.driver.clEnqueueNDRangeKernel, enqueue);
  connection.capabilities.shares_host_memory &= shares_memory;
  ContextOptions options{/*threads=*/2};
  if (const char* cache = std::getenv("TREFOIL_CACHE_DIR")) options.cache_directory = cache;
  return detail::Access::context(
      std::make_shared<opencl::OpenCLDevice>(std::move(connection), options, opencl::Tuning()));
}

/// One whose arena the CPU shares, if the device can, and one where the CPU has a twin of it.
std::array<Context, 2> late_contexts() { return {context_with(enqueue_late, true), context_with(enqueue_late, false)}; }

std::vector<Values> outputs_of(Network& network, const Values& input) {
  // The first run leaves other values in both arenas.
  store(network.input(0), Values(input.rbegin(), input.rend()));
  EXPECT_OK(network.run());
  store(network.input(0), input);
  EXPECT_OK(network.run());
  std::vector<Values> outputs(network.output_count());
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = load(network.output(i));
  return outputs;
}

TEST_P(Placement, AnySplitGivesTheSameBytes) {
  const std::array<Context, 2> contexts = late_contexts();
  for (std::uint32_t seed = 0; seed < 25; ++seed) {
    const RandomGraph graph = random_graph(DataType::QASYMM8_SIGNED, seed);
    Network network;
    ASSERT_OK(network.configure(*Context::create_reference(), graph.model));
    const std::vector<Values> expected = outputs_of(network, graph.input);

    for (std::size_t cut = 0; cut < network.nodes().size(); ++cut) {
      const std::function<bool(std::size_t)> splits[] = {
          [cut](std::size_t node) { return node < cut; },
          [cut](std::size_t node) { return node >= cut; },
          [cut](std::size_t node) { return (node * node + cut) % 3 == 0; },
      };
      for (const auto& is_on_cpu : splits) {
        for (const Context& context : contexts) {
          NetworkOptions options;
          options.runs_on_cpu = [&](std::size_t index, auto&&...) { return is_on_cpu(index); };
          options.cpu_share = [&](std::size_t index, auto&&...) { return static_cast<float>((index + cut) % 4) / 4; };
          ASSERT_OK(network.configure(context, graph.model, options));
          for (std::size_t i = 0; i < network.nodes().size(); ++i) {
            ASSERT_EQ(network.nodes()[i].backend, is_on_cpu(i) ? Backend::Cpu : Backend::OpenCL);
          }
          ASSERT_EQ(outputs_of(network, graph.input), expected) << "seed " << seed << ", cut " << cut;
        }
      }
    }
  }
}

Values levels(std::size_t count) {
  Values values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<double>(i * 7919 % 1009 % 101) - 50;
  return values;
}

Graph::Value weights_in(Graph& graph, const Shape& shape) {
  const Bytes bytes = encode(DataType::QASYMM8_SIGNED, levels(int8(shape).element_count()));
  return graph.constant(int8(shape, 0.002F), bytes.data(), bytes.size());
}

const TensorInfo kResult(DataType::QASYMM8_SIGNED, QuantizationInfo(1, 3));

// Expects the reference's bytes whichever rows the CPU takes of each node, and that it does take some.
void expect_divisible(const std::array<Context, 2>& contexts, const Graph& graph) {
  const Result<Model> model = graph.model();
  ASSERT_OK(model.status());
  Network network;
  ASSERT_OK(network.configure(*Context::create_reference(), *model));
  const Values input = levels(network.input(0).info().element_count());
  const std::vector<Values> expected = outputs_of(network, input);
  for (const float share : {0.01F, 0.4F, 0.99F}) {
    for (const Context& context : contexts) {
      NetworkOptions options;
      options.cpu_share = [&](auto&&...) { return share; };
      ASSERT_OK(network.configure(context, *model, options));
      for (const Network::Node& node : network.nodes()) {
        EXPECT_GT(node.cpu_share, 0) << node.op;
        EXPECT_THAT(node.kernel, testing::MatchesRegex("cl_.* \\+ .*"));
      }
      EXPECT_EQ(outputs_of(network, input), expected) << "share " << share;
      EXPECT_EQ(network.profile()->size(), network.nodes().size());
    }
  }
}

TEST_P(Placement, AnyRowsOfAConvolutionGiveTheSameBytes) {
  const std::array<Context, 2> contexts = late_contexts();
  for (const Padding2D padding : {Padding2D{}, Padding2D::same(), Padding2D{2, 0, 0, 2}, Padding2D{0, 2, 1, 0}}) {
    for (int variant = 0; variant < 8; ++variant) {
      SCOPED_TRACE(variant);
      const Size2D stride{1 + variant % 2, 1 + variant / 4}, dilation{1 + variant / 2 % 2, 1};
      Graph graph;
      Graph::Value x = graph.input("x", int8({variant == 3 ? 3 : 1, 21 + variant, 12, 4}, 1, -2));
      x = graph.add(op::Convolution{stride, padding, dilation}, {x, weights_in(graph, {8, 3, 3, 4})}, kResult);
      x = graph.add(op::DepthwiseConvolution{stride, padding}, {x, weights_in(graph, {1, 3, 3, 8})}, kResult);
      const Graph::Value mixed = graph.add(op::Convolution{}, {x, weights_in(graph, {8, 1, 1, 8})}, kResult);
      graph.output("y", graph.add(op::Add{}, {mixed, x}, kResult));
      expect_divisible(contexts, graph);
    }
  }
}

TEST_P(Placement, AnyRowsOfADenseLayerGiveTheSameBytes) {
  const std::array<Context, 2> contexts = late_contexts();
  for (const Shape& shape : {Shape{7, 12}, Shape{1, 9, 12}, Shape{2, 3, 12}}) {
    Graph graph;
    Graph::Value x = graph.input("x", int8(shape));
    for (const Shape& weights : {Shape{20, 12}, Shape{5, 20}}) {
      x = graph.add(op::FullyConnected{{}, /*keep_dims=*/true}, {x, weights_in(graph, weights)}, kResult);
    }
    graph.output("y", x);
    expect_divisible(contexts, graph);
  }
}

TEST_P(Placement, SharesThatCannotBeMetAreExplained) {
  Graph graph;
  graph.output("y",
               graph.add(op::FullyConnected{}, {graph.input("x", int8({1, 8})), weights_in(graph, {4, 8})}, kResult));
  NetworkOptions options;
  float share = 0.5F;
  options.cpu_share = [&](auto&&...) { return share; };
  Network network;
  ASSERT_OK(network.configure(context(), *graph.model(), options));
  EXPECT_EQ(network.nodes()[0].cpu_share, 0);
  EXPECT_THAT(network.nodes()[0].reason, testing::HasSubstr("no rows"));
  share = 50;
  EXPECT_REFUSED(network.configure(context(), *graph.model(), options), "cpu_share is 50", "0 to 1");
}

// Until it is opened, the gate holds up every kernel.
cl_event gate = nullptr;
int kernels_at_gate = 0;

cl_int enqueue_at_gate(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const std::size_t* offset,
                       const std::size_t* global, const std::size_t* local, cl_uint /*count*/,
                       const cl_event* /*after*/, cl_event* event) {
  if (gate == nullptr) return real_enqueue(queue, kernel, dimensions, offset, global, local, 0, nullptr, event);
  ++kernels_at_gate;
  return real_enqueue(queue, kernel, dimensions, offset, global, local, 1, &gate, event);
}

TEST_P(Placement, TheCpuRunsItsBranchWhileTheDeviceHasTheOther) {
  for (const bool shares_memory : {true, false}) {
    const Context context = context_with(enqueue_at_gate, shares_memory);
    // The CPU's branch comes first in the model, and reports from its end how much of the other has been enqueued.
    std::promise<int> report;
    const auto send = [](LambdaInputs, LambdaOutputs, void* promise) {
      static_cast<std::promise<int>*>(promise)->set_value(kernels_at_gate);
      return Status();
    };
    Graph graph;
    const Graph::Value x = graph.input("x", int8({4, 8}));
    const auto branch = [&] {
      Graph::Value y = x;
      for (int i = 0; i < 3; ++i) y = graph.add(op::FullyConnected{}, {y, weights_in(graph, {8, 8})}, kResult);
      return y;
    };
    graph.output("a", graph.add(op::Lambda{send, nullptr, nullptr, &report}, {branch()}, int8({4, 8})));
    graph.output("b", branch());
    NetworkOptions options;
    options.runs_on_cpu = [](std::size_t index, auto&&...) { return index < 3; };
    Network network;
    ASSERT_OK(network.configure(context, *graph.model(), options));
    ASSERT_EQ(network.nodes()[3].op, "Lambda");
    store(network.input(0), levels(32));

    const opencl::Driver& driver = opencl::as_opencl(*detail::Access::device(context)).driver();
    kernels_at_gate = 0;
    gate = driver.clCreateUserEvent(
        opencl::query<cl_context>(driver.clGetCommandQueueInfo, context.queue(), CL_QUEUE_CONTEXT), nullptr);
    std::future<int> enqueued = report.get_future();
    ASSERT_OK(network.start());
    // A CPU that waited for the device would wait for ever.
    const bool has_reported = enqueued.wait_for(std::chrono::minutes(1)) == std::future_status::ready;
    driver.clSetUserEventStatus(gate, CL_COMPLETE);
    EXPECT_OK(network.wait());
    driver.clReleaseEvent(std::exchange(gate, nullptr));
    EXPECT_TRUE(has_reported);
    EXPECT_EQ(enqueued.get(), 3);
  }
}

TEST_P(Placement, UnifiedMemoryHoldsTheArenaOnce) {
  const auto [shared, twinned] = late_contexts();
  if (!opencl::host_link(*detail::Access::device(shared))->can_share_memory())
    GTEST_SKIP() << "the device has no such memory";
  Graph graph;
  Graph::Value x = graph.input("x", int8({64, 1}));
  for (const Shape& weights : {Shape{256, 1}, Shape{1, 256}}) {
    x = graph.add(op::FullyConnected{}, {x, weights_in(graph, weights)}, kResult);
  }
  graph.output("y", x);
  NetworkOptions options;
  options.runs_on_cpu = [](std::size_t index, auto&&...) { return index == 0; };
  Network once, twice;
  ASSERT_OK(once.configure(shared, *graph.model(), options));
  ASSERT_OK(twice.configure(twinned, *graph.model(), options));
  EXPECT_LE(once.arena_bytes() + 64 * 256, twice.arena_bytes());
}

TEST_P(Placement, TimingGivesReasonsAndRespectsTheUser) {
  const RandomGraph graph = random_graph(DataType::QASYMM8_SIGNED, 1);
  Network plain;
  ASSERT_OK(plain.configure(cpu_context(1), graph.model));
  NetworkOptions options;
  options.place_by_timing = true;
  options.runs_on_cpu = [](std::size_t index, auto&&...) { return index == 0; };
  Network network;
  ASSERT_OK(network.configure(context(), graph.model, options));
  EXPECT_EQ(network.nodes()[0].reason, "as asked");
  EXPECT_THAT(network.nodes()[1].reason, testing::HasSubstr("ms on opencl"));
  EXPECT_EQ(outputs_of(network, graph.input), outputs_of(plain, graph.input));
}

TEST(CheapestSides, CrossOnlyWhereTheGainPaysForIt) {
  using graph::Side;
  const auto sides = [](double crossing) {
    return graph::cheapest_sides({{1, 9, crossing}, {4, 1, crossing}, {2, 3, crossing}, {4, 1, crossing}}, crossing);
  };
  EXPECT_THAT(sides(0.1), testing::ElementsAre(Side::Home, Side::Cpu, Side::Home, Side::Cpu));
  EXPECT_THAT(sides(1), testing::ElementsAre(Side::Home, Side::Cpu, Side::Cpu, Side::Cpu));
  EXPECT_THAT(sides(3), testing::Each(Side::Home));
}

// Two branches of two dense layers each, and then their sum.
graph::Placement scheduled(graph::Parallelism parallelism, double latency_ms) {
  Graph graph;
  const Graph::Value x = graph.input("x", int8({16, 8}));
  const auto dense = [&](const Graph::Value& y) {
    return graph.add(op::FullyConnected{}, {y, weights_in(graph, {8, 8})}, kResult);
  };
  const Graph::Value first = dense(dense(x));
  graph.output("y", graph.add(op::Multiply{}, {first, dense(dense(x))}, kResult));
  // Each side is a little better at one layer of each branch.
  const std::vector<graph::Costs> costs{{10, 12, 0}, {11, 10, 0}, {10, 12, 0}, {11, 10, 0}, {1, 9, 0}};
  return graph::earliest_finishes(*graph::prepare_graph(Backend::OpenCL, *graph.model(), {}), costs, {latency_ms, 0},
                                  parallelism);
}

TEST(EarliestFinishes, UseBothSidesUnlessCrossingCostsTooMuch) {
  using graph::Side;
  using testing::Field;
  const auto on = [](Side side) {
    return testing::AllOf(Field(&graph::Place::side, side), Field(&graph::Place::cpu_share, 0));
  };
  const auto halved = Field(&graph::Place::cpu_share, testing::FloatNear(0.5F, 0.06F));
  EXPECT_THAT(scheduled(graph::Parallelism::Branches, 0.1),
              testing::ElementsAre(on(Side::Home), on(Side::Home), on(Side::Cpu), on(Side::Cpu), on(Side::Home)));
  EXPECT_THAT(scheduled(graph::Parallelism::Rows, 0.1),
              testing::ElementsAre(halved, halved, halved, halved, on(Side::Home)));
  EXPECT_THAT(scheduled(graph::Parallelism::Branches, 50), testing::Each(on(Side::Home)));
  EXPECT_THAT(scheduled(graph::Parallelism::Rows, 50), testing::Each(on(Side::Home)));
}

}  // namespace
}  // namespace trefoil::test
