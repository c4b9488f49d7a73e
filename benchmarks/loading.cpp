// How the time to configure a network grows with its nodes, as ARRANGEMENT/cpu/NODES.
#include <benchmark/benchmark.h>
#include <trefoil/trefoil.h>

namespace trefoil::benchmarks {
namespace {

enum class Arrangement { InARow, AllAlive, InsideEachOther };

Model model_of(Arrangement arrangement, std::int64_t nodes) {
  Graph graph;
  const Graph::Value x = graph.input("x", {{2}, DataType::F32});
  Graph::Value y = x;
  for (std::int64_t node = 0; node < nodes; ++node) {
    if (arrangement == Arrangement::InsideEachOther) {
      y = graph.add(op::Concatenate{}, {y, graph.add(op::Add{}, {x, x})});
      ++node;
    } else {
      y = graph.add(op::Add{}, {y, x});
      if (arrangement == Arrangement::AllAlive) graph.output("y", y);
    }
  }
  graph.output("y", y);
  return *graph.model();
}

void time_configure(benchmark::State& state, Arrangement arrangement) {
  const Context context = *Context::create_cpu({/*threads=*/1});
  const Model model = model_of(arrangement, state.range());
  while (state.KeepRunning()) {
    if (const Status status = Network().configure(context, model); !status.ok()) state.SkipWithError(status.message());
  }
  state.SetItemsProcessed(state.iterations() * state.range());
}

}  // namespace
}  // namespace trefoil::benchmarks

int main(int argc, char** argv) {
  using namespace trefoil::benchmarks;
  benchmark::Initialize(&argc, argv);
  for (const auto& [name, arrangement] : {std::pair{"in_a_row/cpu", Arrangement::InARow},
                                          {"all_alive/cpu", Arrangement::AllAlive},
                                          {"inside_each_other/cpu", Arrangement::InsideEachOther}}) {
    benchmark::RegisterBenchmark(name, time_configure, arrangement)
        ->Arg(1000)
        ->Arg(10000)
        ->Arg(100000)
        ->Unit(benchmark::kMillisecond);
  }
  benchmark::RunSpecifiedBenchmarks();
}
