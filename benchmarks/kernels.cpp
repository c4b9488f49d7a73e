// Every candidate that accepts a standard layer, as LAYER/TYPE/BACKEND/KERNEL. Each shows its estimated cost
// beside its time: where the cheapest candidate is not the fastest, the estimates need work.
#include "cpu/cpu.h"
#include "opencl/opencl.h"
#include "ops/ops.h"
#include "runtime/access.h"
#include "time_kernel.h"

namespace trefoil::benchmarks {
namespace {

template <class Plan>
void add_candidates(const std::string& prefix, const Context& context, const cli::StandardLayer& layer,
                    const Plan& plan) {
  Device& device = *detail::Access::device(context);
  const auto table = device.is_host() ? cpu::kernel_table<Plan>(device) : opencl::kernel_table<Plan>(device);
  for (const Candidate<Plan>& candidate : table) {
    if (!candidate.accepts(plan)) continue;
    add_case(join({prefix, "/", candidate.name}), [=](benchmark::State& state) {
      TREFOIL_LET(kernel, candidate.make(plan, candidate.name));
      state.SetLabel(join({"cost ", candidate.cost(plan)}));
      return time_kernel(state, context, layer, *kernel);
    });
  }
}

void add_layer(const std::string& prefix, const Context& context, const cli::StandardLayer& layer) {
  std::vector<const TensorInfo*> inputs;
  inputs.reserve(layer.inputs.size());
  for (const TensorInfo& info : layer.inputs) inputs.push_back(&info);
  std::visit([&](const auto& op) { add_candidates(prefix, context, layer, ops::lower(op, inputs, layer.output)); },
             layer.op);
}

void add_kernels() {
  const std::vector<NamedContext> contexts = open_contexts();
  for (const cli::StandardType& type : cli::kStandardTypes) {
    for (const cli::StandardLayer& layer : cli::standard_layers(type.type)) {
      for (const auto& [backend, context] : contexts) {
        if (context.backend() == Backend::Reference) continue;
        add_layer(join({layer.name, "/", type.name, "/", backend}), context, layer);
      }
    }
  }
}

}  // namespace
}  // namespace trefoil::benchmarks

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  trefoil::benchmarks::add_kernels();
  benchmark::RunSpecifiedBenchmarks();
}
