#include "formats/onnx_node.h"

#include <algorithm>

#include "core/fixed_point.h"

namespace trefoil::onnx {

NodeImport::NodeImport(Workspace& workspace, const FileNode& node, std::vector<Operand> inputs)
    : Builder(workspace.graph, node.outputs.empty() ? "" : node.outputs[0]),
      workspace_(workspace),
      node_(node),
      inputs_(std::move(inputs)),
      outputs_(node.outputs.size()) {}

bool NodeImport::require(bool holds, const char* otherwise) { return holds ? ok() : check(invalid(otherwise)); }

void NodeImport::refuse_attribute(const char* name, const Text& value, const char* accepted) {
  fail(unsupported("unsupported attribute", name, " is ", value, "; accepted: ", accepted));
}

Operand NodeImport::operand(std::size_t index) {
  if (has_input(index)) return inputs_[index];
  fail(invalid("an input is missing", "number ", index));
  return {};
}

bool NodeImport::require_constant(std::size_t index, const char* meaning) {
  const ValueId id = operand(index).id;
  if (!ok() || is_constant(id)) return ok();
  workspace_.wanted_constants.insert(id);
  return check(unsupported("an input must be constant", "'", node_.inputs[index], "' gives ", meaning,
                           ", so bind the model's inputs that it comes from in NetworkOptions::constant_inputs"));
}

std::vector<double> NodeImport::known_values(std::size_t index, const char* meaning) {
  return require_constant(index, meaning) ? values(input(index), meaning) : std::vector<double>{};
}

Integers NodeImport::known_integers(std::size_t index, const char* meaning) {
  return require_constant(index, meaning) ? integers(input(index), meaning) : Integers{};
}

double NodeImport::known_value(std::size_t index, const char* meaning) {
  const std::vector<double> numbers = known_values(index, meaning);
  if (numbers.size() == 1) return numbers[0];
  fail(invalid("one number is needed", "got ", numbers.size(), " for ", meaning));
  return 0;
}

std::int32_t NodeImport::known_integer(std::size_t index, const char* meaning) {
  known_value(index, meaning);
  const Integers numbers = known_integers(index, meaning);
  return ok() ? numbers[0] : 0;
}

void NodeImport::set_output(const Operand& result, std::size_t index) {
  if (index < outputs_.size()) outputs_[index] = result;
}

std::int32_t NodeImport::integer(const char* name, std::int32_t otherwise) const {
  const Attribute* found = attribute(name);
  return found != nullptr && !found->integers.empty() ? saturate(found->integers[0]) : otherwise;
}

float NodeImport::real(const char* name, float otherwise) const {
  const Attribute* found = attribute(name);
  return found != nullptr && !found->floats.empty() ? found->floats[0] : otherwise;
}

std::string NodeImport::choice(const char* name, std::initializer_list<const char*> accepted) {
  const Attribute* found = attribute(name);
  // Some exporters write an empty word for the default.
  if (found == nullptr || found->texts.empty() || found->texts[0].empty()) return *accepted.begin();
  std::string listed;
  for (const char* word : accepted) {
    if (found->texts[0] == word) return word;
    listed += join({listed.empty() ? "" : ", ", word});
  }
  refuse_attribute(name, found->texts[0], listed.c_str());
  return *accepted.begin();
}

Integers NodeImport::list(const char* name, const Integers& otherwise) const {
  const Attribute* found = attribute(name);
  if (found == nullptr || found->integers.empty()) return otherwise;
  Integers numbers(found->integers.size());
  std::transform(found->integers.begin(), found->integers.end(), numbers.begin(), saturate);
  return numbers;
}

Integers NodeImport::list_or_input(const char* name, std::size_t index) {
  return has_input(index) ? known_integers(index, name) : list(name);
}

ValueId NodeImport::add_constant(const FileTensor& tensor) {
  return check(tensor.problem) ? graph().add_value(tensor.value) : kNoValue;
}

}  // namespace trefoil::onnx
