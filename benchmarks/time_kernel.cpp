#include "time_kernel.h"

#include "cli/random_data.h"
#include "runtime/access.h"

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

}  // namespace

Status time_kernel(benchmark::State& state, const Context& context, const cli::StandardLayer& layer,
                   const Kernel& kernel) {
  LayerArguments arguments;
  TREFOIL_TRY(arguments.allocate(*detail::Access::device(context), layer, kernel.workspace()));
  TREFOIL_TRY(kernel.prepare(arguments));
  report_macs(state, layer.macs);
  return measure(state, context, [&] { return kernel.run(arguments); });
}

}  // namespace trefoil::benchmarks
