#include "kernels/execute.h"

namespace trefoil::test {
namespace {

struct Places final : Arguments {
  Address input(std::size_t index) const override {
    return index < inputs.size() && inputs[index] ? inputs[index]->address() : Address{};
  }
  Address output(std::size_t /*index*/) const override { return result; }

  std::vector<std::optional<FencedMemory>> inputs;
  Address result;
};

Result<FencedMemory> place(Device& device, const Operand& operand, Placement placement) {
  return FencedMemory::make(device, operand.bytes.size(), element_size(operand.info.data_type()), placement);
}

// Only constants have their values by the time of `prepare`, and those that it packs lose them afterwards.
Status prepare(const Kernel& kernel, const Layer& layer, const Places& places) {
  for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
    if (layer.inputs[i].info.is_constant()) TREFOIL_TRY(places.inputs[i]->write(layer.inputs[i].bytes));
  }
  TREFOIL_TRY(kernel.prepare(places));
  for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
    if (!places.inputs[i]) continue;
    TREFOIL_TRY(kernel.packs(i) ? places.inputs[i]->scramble() : places.inputs[i]->write(layer.inputs[i].bytes));
  }
  return {};
}

Status check_unchanged(const char* name, const FencedMemory& memory, const Bytes& before) {
  const Result<Bytes> after = memory.read();
  if (!after.ok()) return within(name, after.status());
  return *after == before ? Status() : invalid(name, "it was changed by run");
}

}  // namespace

Result<Operand> execute(Device& device, const Kernel& kernel, const Layer& layer, Placement placement,
                        const Kernel* packer) {
  Places places;
  places.inputs.resize(layer.inputs.size());
  for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
    if (!layer.inputs[i].is_given()) continue;
    TREFOIL_LET(memory, place(device, layer.inputs[i], placement));
    places.inputs[i] = memory;
  }
  Operand result(layer.output);
  TREFOIL_LET(output, layer.in_place ? *places.inputs[*layer.in_place] : place(device, result, placement));
  TREFOIL_LET(persistent, FencedMemory::make(device, kernel.workspace().persistent, kAlignment, placement));
  TREFOIL_LET(temporary, FencedMemory::make(device, kernel.workspace().temporary, kAlignment, placement));
  TREFOIL_TRY(output.write(result.bytes));
  places.result = output.address();
  places.persistent = persistent.address();

  TREFOIL_TRY(prepare(packer != nullptr ? *packer : kernel, layer, places));
  const Result<Bytes> packed = persistent.read();
  TREFOIL_TRY(within("the persistent workspace", packed.status()));
  places.temporary = temporary.address();
  TREFOIL_TRY(kernel.run(places));

  TREFOIL_TRY(check_unchanged("the persistent workspace", persistent, *packed));
  TREFOIL_TRY(within("the temporary workspace", temporary.read().status()));
  for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
    if (!places.inputs[i] || kernel.packs(i) || i == layer.in_place) continue;
    TREFOIL_TRY(check_unchanged("an input", *places.inputs[i], layer.inputs[i].bytes));
  }
  Result<Bytes> written = output.read();
  TREFOIL_TRY(within("the output", written.status()));
  result.bytes = std::move(*written);
  return result;
}

}  // namespace trefoil::test
