// The standard layers through the function API, as LAYER/TYPE/BACKEND, each labelled with the kernel that was chosen.
#include "cli/standard_layers.h"
#include "support.h"

namespace trefoil::benchmarks {
namespace {

Status time_layer(benchmark::State& state, const Context& context, const cli::StandardLayer& layer) {
  TREFOIL_LET(ready, cli::configure_layer(context, layer));
  state.SetLabel(ready.function.kernel());
  report_macs(state, layer.macs);
  return measure(state, context, [&] { return ready.function.run(); });
}

void add_layers() {
  const std::vector<NamedContext> contexts = open_contexts();
  for (const cli::StandardType& type : cli::kStandardTypes) {
    for (const cli::StandardLayer& layer : cli::standard_layers(type.type)) {
      for (const NamedContext& backend : contexts) {
        add_case(join({layer.name, "/", type.name, "/", backend.name}),
                 [=](benchmark::State& state) { return time_layer(state, backend.context, layer); });
      }
    }
  }
}

}  // namespace
}  // namespace trefoil::benchmarks

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  trefoil::benchmarks::add_layers();
  benchmark::RunSpecifiedBenchmarks();
}
