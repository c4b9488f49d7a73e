// Whole models, as FILE/BACKEND: those named on the command line, or else the demo's.
#include <trefoil/network.h>

#include <filesystem>

#include "cli/random_data.h"
#include "support.h"

namespace trefoil::benchmarks {
namespace {

Status time_model(benchmark::State& state, const Context& context, const std::string& path) {
  TREFOIL_LET(model, Model::load(path));
  Network network;
  TREFOIL_TRY(network.configure(context, model));
  TREFOIL_TRY(cli::randomize_inputs(network));
  return measure(state, context, [&] { return network.run(); });
}

void add_models(std::vector<std::string> paths) {
  if (paths.empty()) {
    paths = {TREFOIL_SOURCE_DIR "/examples/fashion_mnist/fashion_f32.tflite",
             TREFOIL_SOURCE_DIR "/examples/fashion_mnist/fashion_int8.tflite"};
  }
  const std::vector<NamedContext> contexts = open_contexts();
  for (const std::string& path : paths) {
    for (const NamedContext& backend : contexts) {
      add_case(join({std::filesystem::path(path).stem().string(), "/", backend.name}),
               [=](benchmark::State& state) { return time_model(state, backend.context, path); });
    }
  }
}

}  // namespace
}  // namespace trefoil::benchmarks

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  trefoil::benchmarks::add_models({argv + 1, argv + argc});
  benchmark::RunSpecifiedBenchmarks();
}
