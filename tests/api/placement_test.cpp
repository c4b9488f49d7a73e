// Networks that run partly on OpenCL and partly on the CPU.
#include "graph/planning/placement.h"

#include <gmock/gmock.h>

#include "api/random_graph.h"
#include "support/backend_test.h"

namespace trefoil::test {
namespace {

ON_OPENCL(Placement);

std::vector<Values> outputs_of(Network& network, const Values& input) {
  store(network.input(0), input);
  // The second run meets whatever the first left in both arenas.
  EXPECT_OK(network.run());
  EXPECT_OK(network.run());
  std::vector<Values> outputs(network.output_count());
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = load(network.output(i));
  return outputs;
}

TEST_P(Placement, AnySplitGivesTheSameBytes) {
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
        NetworkOptions options;
        options.runs_on_cpu = [&](std::size_t index, auto&&...) { return is_on_cpu(index); };
        ASSERT_OK(network.configure(context(), graph.model, options));
        ASSERT_EQ(network.nodes()[0].backend, is_on_cpu(0) ? Backend::Cpu : Backend::OpenCL);
        ASSERT_EQ(outputs_of(network, graph.input), expected) << "seed " << seed << ", cut " << cut;
      }
    }
  }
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

}  // namespace
}  // namespace trefoil::test
