// Every kernel-table row that accepts a standard layer, as LAYER/TYPE/BACKEND/ROW. Each shows its estimated cost
// beside its time: where the cheapest row is not the fastest, the estimates need work.
#include "cli/random_data.h"
#include "cli/standard_layers.h"
#include "cpu/cpu.h"
#include "opencl/opencl.h"
#include "ops/ops.h"
#include "runtime/access.h"
#include "support.h"

namespace trefoil::benchmarks {
namespace {

/// Memory for one layer and one kernel's workspace.
class LayerArguments final : public Arguments {
 public:
  Status allocate(Device& device, const cli::StandardLayer& layer, WorkspaceSize workspace) {
    for (const TensorInfo& info : layer.inputs) {
      const std::vector<std::byte> elements = cli::random_elements(info, inputs_.size() + 1);
      TREFOIL_TRY(reserve(device, elements.size(), inputs_.emplace_back()));
      TREFOIL_TRY(device.write(inputs_.back(), elements.data(), elements.size()));
    }
    TREFOIL_TRY(reserve(device, layer.output.byte_size(), output_));
    TREFOIL_TRY(reserve(device, workspace.temporary, temporary));
    return reserve(device, workspace.persistent, persistent);
  }

  Address input(std::size_t index) const override { return index < inputs_.size() ? inputs_[index] : Address(); }
  Address output(std::size_t /*index*/) const override { return output_; }

 private:
  Status reserve(Device& device, std::size_t bytes, Address& address) {
    TREFOIL_LET(memory, device.allocate(bytes));
    owned_.push_back(memory);
    address = memory.address();
    return {};
  }

  std::vector<Memory> owned_;
  std::vector<Address> inputs_;
  Address output_;
};

Status time_kernel(benchmark::State& state, const Context& context, const cli::StandardLayer& layer,
                   const Kernel& kernel) {
  LayerArguments arguments;
  TREFOIL_TRY(arguments.allocate(*detail::Access::device(context), layer, kernel.workspace()));
  TREFOIL_TRY(kernel.prepare(arguments));
  report_macs(state, layer.macs);
  return measure(state, context, [&] { return kernel.run(arguments); });
}

template <class Plan>
void add_rows(const std::string& prefix, const Context& context, const cli::StandardLayer& layer, const Plan& plan) {
  Device& device = *detail::Access::device(context);
  const auto table = device.is_host() ? cpu::kernel_table<Plan>(device) : opencl::kernel_table<Plan>(device);
  for (const KernelRow<Plan>& row : table) {
    if (!row.accepts(plan)) continue;
    add_case(join({prefix, "/", row.name}), [=](benchmark::State& state) {
      TREFOIL_LET(kernel, row.make(plan, row.name));
      state.SetLabel(join({"cost ", row.cost(plan)}));
      return time_kernel(state, context, layer, *kernel);
    });
  }
}

void add_layer(const std::string& prefix, const Context& context, const cli::StandardLayer& layer) {
  std::vector<const TensorInfo*> inputs;
  inputs.reserve(layer.inputs.size());
  for (const TensorInfo& info : layer.inputs) inputs.push_back(&info);
  std::visit([&](const auto& op) { add_rows(prefix, context, layer, ops::lower(op, inputs, layer.output)); }, layer.op);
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
