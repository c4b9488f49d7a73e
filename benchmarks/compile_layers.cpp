// Compiles the OpenCL kernel that each standard layer with weights would get, and runs nothing. After whatever the
// driver prints for a layer comes a line "compiled LAYER/TYPE ROW".
#include <cstdio>

#include "cli/standard_layers.h"
#include "opencl/opencl.h"

namespace trefoil::benchmarks {
namespace {

template <class Plan>
Status compile(const std::string& name, const Plan& plan) {
  // A device of its own, which has compiled nothing yet.
  TREFOIL_LET(device, opencl::open_device());
  device->rehearse_only();
  TREFOIL_LET(kernel, make_cheapest(opencl::kernel_table<Plan>(*device), plan));
  std::printf("\ncompiled %s %s\n", name.c_str(), kernel->name().c_str());
  std::fflush(stdout);
  return {};
}

Status compile_layers() {
  for (const cli::StandardType& type : cli::kStandardTypes) {
    for (const cli::StandardLayer& layer : cli::standard_layers(type.type)) {
      if (layer.macs == 0) continue;
      const TensorInfo* inputs[] = {layer.inputs.data(), &layer.inputs[1], &layer.inputs[2]};
      const std::string name = join({layer.name, "/", type.name});
      TREFOIL_TRY(
          std::visit([&](const auto& op) { return compile(name, ops::lower(op, inputs, layer.output)); }, layer.op));
    }
  }
  return {};
}

}  // namespace
}  // namespace trefoil::benchmarks

int main() {
  const trefoil::Status status = trefoil::benchmarks::compile_layers();
  if (!status.ok()) std::fprintf(stderr, "compile_layers: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
