// compile_layers [LAYER/TYPE KERNEL]...
// Compiles the OpenCL kernel that each standard layer with weights would get, or else the kernels that are named, and
// runs nothing. After whatever the driver prints for a layer comes a line "compiled LAYER/TYPE KERNEL".
#include <algorithm>
#include <cstdio>

#include "cli/standard_layers.h"
#include "opencl/opencl.h"

namespace trefoil::benchmarks {
namespace {

template <class Plan>
Status compile(const std::string& name, const Plan& plan, const std::string& wanted) {
  // A device of its own, which has compiled nothing yet.
  TREFOIL_LET(device, opencl::open_device());
  device->rehearse_only();
  KernelTable<Plan> table = opencl::kernel_table<Plan>(*device);
  const auto is_other = [&](const Candidate<Plan>& candidate) { return !wanted.empty() && candidate.name != wanted; };
  table.erase(std::remove_if(table.begin(), table.end(), is_other), table.end());
  TREFOIL_LET(kernel, make_cheapest(table, plan));
  std::printf("\ncompiled %s %s\n", name.c_str(), kernel->name().c_str());
  std::fflush(stdout);
  return {};
}

Status compile_layers(const std::vector<std::string>& pairs) {
  if (pairs.size() % 2 != 0) return invalid("each layer needs a kernel after it");
  for (const cli::StandardType& type : cli::kStandardTypes) {
    for (const cli::StandardLayer& layer : cli::standard_layers(type.type)) {
      if (layer.macs == 0) continue;
      const TensorInfo* inputs[] = {layer.inputs.data(), &layer.inputs[1], &layer.inputs[2]};
      const std::string name = join({layer.name, "/", type.name});
      const auto compile_as = [&](const std::string& kernel) {
        const auto lowered = [&](const auto& op) {
          return compile(name, ops::lower(op, inputs, layer.output), kernel);
        };
        return within(name, std::visit(lowered, layer.op));
      };
      if (pairs.empty()) TREFOIL_TRY(compile_as(""));
      for (std::size_t i = 0; i < pairs.size(); i += 2) {
        if (pairs[i] == name) TREFOIL_TRY(compile_as(pairs[i + 1]));
      }
    }
  }
  return {};
}

}  // namespace
}  // namespace trefoil::benchmarks

int main(int count, char** arguments) {
  const trefoil::Status status = trefoil::benchmarks::compile_layers({arguments + 1, arguments + count});
  if (!status.ok()) std::fprintf(stderr, "compile_layers: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
