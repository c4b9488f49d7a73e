// Finds the inputs and outputs of a model or a network, by index or by name.
#include "c_api/handles.h"
#include "core/port_names.h"

namespace trefoil::c_api {
namespace {

const std::vector<trefoil_tensor>& tensors_of(const Ports& ports, Role role) {
  return role == Role::Input ? ports.inputs : ports.outputs;
}

const char* name_of(Role role) { return role == Role::Input ? "input" : "output"; }

}  // namespace

trefoil_error* pick(const Ports* ports, Role role, size_t index, const trefoil_tensor** tensor) {
  if (tensor == nullptr) return null_error("the place for the result");
  *tensor = nullptr;
  if (ports == nullptr) return null_error("the model or network");
  const std::vector<trefoil_tensor>& tensors = tensors_of(*ports, role);
  if (index >= tensors.size()) {
    return to_error(
        mistake("no such tensor", {name_of(role), " ", index, " was asked for; there are ", tensors.size()}));
  }
  *tensor = &tensors[index];
  return nullptr;
}

Status find(const Ports& ports, Role role, const char* name, size_t& index) {
  const std::vector<trefoil_tensor>& tensors = tensors_of(ports, role);
  const std::optional<size_t> found = find_by_name(name, tensors.size(), [&](size_t i) {
    return PortNames{tensors[i].name, trefoil_tensor_signature_name(&tensors[i])};
  });
  if (!found) return mistake("unknown name", {"the model has no ", name_of(role), " named '", name, "'"});
  index = *found;
  return {};
}

std::vector<Shape> input_shapes(const Ports& ports) {
  std::vector<Shape> shapes(ports.inputs.size());
  for (size_t i = 0; i < shapes.size(); ++i) shapes[i] = info_of(&ports.inputs[i]).shape();
  return shapes;
}

}  // namespace trefoil::c_api
