// Many networks on many threads. `scripts/test tsan` runs this under ThreadSanitizer.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <optional>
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

TEST(ForkedChild, RunsAndFreesAContextThatHasThreads) {
  constexpr int kCount = 1 << 18;  // Enough to be shared out.
  Graph graph;
  const Graph::Value x = graph.input("x", f32({kCount}));
  graph.output("y", graph.add(op::Add{}, {x, x}));
  const Values ones(kCount, 1), twos(kCount, 2);
  for (const bool workers_sleep : {false, true}) {
    std::optional<Network> network(std::in_place);
    ASSERT_OK(network->configure(*Context::create_cpu({/*threads=*/4, nullptr}), *graph.model()));
    ASSERT_OK(network->run());
    if (workers_sleep) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      alarm(60);  // Turns a hang into a failure.
      bool is_right = true;
      for (int run = 0; run < 3; ++run) is_right = is_right && answer_to(*network, ones) == twos;
      network.reset();
      _exit(is_right ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(answer_to(*network, ones), twos);
  }
}

}  // namespace
}  // namespace trefoil::test
