// Fusion, shared memory and threads must not change a result. A tapped tensor can be neither fused away nor
// overwritten, so the reference backend with every tensor tapped runs the file's nodes exactly as written.
#include "api/random_graph.h"

#include <set>

#include "support/backend_test.h"
#include "support/networks.h"

namespace trefoil::test {
namespace {

std::string describe(const Network& network) {
  std::string text;
  for (const Network::Node& node : network.nodes()) text += "\n  " + node.name + " " + node.op + " " + node.kernel;
  return text;
}

void expect_as_written(const std::vector<Context>& contexts, DataType type, std::uint32_t graphs,
                       const NetworkOptions& options = {}) {
  for (std::uint32_t seed = 0; seed < graphs; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const RandomGraph graph = random_graph(type, seed);
    NetworkOptions all_tapped;
    all_tapped.taps = graph.computed;
    Network plain;
    ASSERT_OK(plain.configure(*Context::create_reference(), graph.model, all_tapped));
    std::set<std::string> names;
    for (const Network::Node& node : plain.nodes()) names.insert(node.name);
    for (const std::string& name : graph.computed) ASSERT_EQ(names.count(name), 1U) << name << describe(plain);
    store(plain.input(0), graph.input);
    ASSERT_OK(plain.run());

    for (const Context& context : contexts) {
      Network network;
      ASSERT_OK(network.configure(context, graph.model, options));
      store(network.input(0), graph.input);
      // The second run meets whatever the first left in the arena.
      for (int run = 0; run < 2; ++run) {
        ASSERT_OK(network.run());
        for (std::size_t i = 0; i < network.output_count(); ++i) {
          ASSERT_TRUE(agree(network.output(i), plain.output(i)))
              << "output " << i << " of run " << run << " on " << context.description() << describe(network);
        }
      }
    }
  }
}

std::vector<Context> host_contexts() {
  return {*Context::create_reference(), cpu_context(1), cpu_context(2), cpu_context(5)};
}

TEST(RandomGraphs, FloatOnTheHost) { expect_as_written(host_contexts(), DataType::F32, 150); }
TEST(RandomGraphs, Int8OnTheHost) { expect_as_written(host_contexts(), DataType::QASYMM8_SIGNED, 150); }

// Fewer, as the driver compiles kernels for each.
ON_OPENCL(RandomGraphsOnOpenCL);

TEST_P(RandomGraphsOnOpenCL, Float) { expect_as_written({context()}, DataType::F32, 12); }
TEST_P(RandomGraphsOnOpenCL, Int8) { expect_as_written({context()}, DataType::QASYMM8_SIGNED, 12); }

TEST_P(RandomGraphsOnOpenCL, SplitWithTheCpu) {
  NetworkOptions options;
  options.runs_on_cpu = [](std::size_t index, const std::string& name, auto&&) {
    return (index + name.back()) % 3 == 0;
  };
  expect_as_written({context()}, DataType::QASYMM8_SIGNED, 12, options);
}

}  // namespace
}  // namespace trefoil::test
