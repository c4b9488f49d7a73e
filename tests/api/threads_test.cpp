// Many networks on many threads. `scripts/test tsan` runs this under ThreadSanitizer.
#include <atomic>
#include <thread>

#include "api/random_graph.h"
#include "support/backend_test.h"

namespace trefoil::test {
namespace {

ON_EACH_BACKEND(Threads);

Values answer_to(Network& network, const Values& input) {
  store(network.input(0), input);
  EXPECT_OK(network.run());
  return load(network.output(0));
}

TEST_P(Threads, ShareAContextModelsAndWeights) {
  constexpr std::size_t kModels = 4;
  constexpr std::size_t kThreads = 8;
  std::vector<RandomGraph> graphs;
  std::vector<Network> originals(kModels);
  std::vector<Values> expected;
  for (std::size_t i = 0; i < kModels; ++i) {
    graphs.push_back(random_graph(kInt8, i));
    ASSERT_OK(originals[i].configure(context(), graphs[i].model));
    expected.push_back(answer_to(originals[i], graphs[i].input));
  }
  std::vector<Network> clones;
  for (std::size_t i = 0; i < kThreads; ++i) clones.push_back(*originals[i % kModels].clone());

  const Context& shared = context();
  const auto work = [&](std::size_t thread) {
    for (std::size_t round = 0; round < 8; ++round) {
      const std::size_t other = (thread + round) % kModels;
      const Context own = round % 4 == 3 ? cpu_context(2) : shared;
      Network network;
      ASSERT_OK(network.configure(own, graphs[other].model));
      EXPECT_EQ(answer_to(network, graphs[other].input), expected[other]);
      ASSERT_OK(clones[thread].resize({}));
      EXPECT_EQ(answer_to(clones[thread], graphs[thread % kModels].input), expected[thread % kModels]);
    }
  };
  std::vector<std::thread> threads;
  for (std::size_t thread = 0; thread < kThreads; ++thread) threads.emplace_back(work, thread);
  for (std::thread& thread : threads) thread.join();
}

TEST_P(Threads, MayCancelAtAnyTime) {
  const RandomGraph graph = random_graph(kInt8, 0);
  Network network;
  ASSERT_OK(network.configure(context(), graph.model));
  const Values expected = answer_to(network, graph.input);

  std::atomic<bool> is_over{false};
  std::thread canceller([&] {
    while (!is_over) network.cancel();
  });
  for (int run = 0; run < 50; ++run) {
    const Status status = network.run();
    EXPECT_TRUE(status.ok() || status.code() == StatusCode::Cancelled) << status.message();
  }
  is_over = true;
  canceller.join();
  EXPECT_EQ(answer_to(network, graph.input), expected);
}

}  // namespace
}  // namespace trefoil::test
