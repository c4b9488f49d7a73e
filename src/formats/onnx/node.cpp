#include "formats/onnx/node.h"

#include <algorithm>

#include "core/fixed_point.h"
#include "core/half.h"
#include "core/types.h"

namespace trefoil::onnx {
namespace {

// The attributes that an import may leave unread, between spaces. Some change nothing in inference, and the others
// matter only for certain types, shapes or values of other attributes.
constexpr std::string_view kSometimesUnread =
    " activation_alpha activation_beta allowzero alpha auto_pad axes axis beta block_size ceil_mode count_include_pad"
    " epsilon exclude_outside extrapolation_value k max min momentum noop_with_empty_axes output_dtype pads"
    " ratio round_mode saturate seed sorted split stash_type storage_order value ";

}  // namespace

ValueId Workspace::add_tensor(const FileTensor& tensor) {
  const ValueId id = graph.add_value(tensor.value);
  if (tensor.double_bits) {
    doubles[id] = graph.add_value({tensor.value.name, {tensor.value.info.shape(), DataType::S64}, tensor.double_bits});
  }
  return id;
}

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

void NodeImport::refuse_parameters(const Status& refusal) {
  const auto is_guess = [&](const auto& parameter) { return graph().has_guesses(parameter.second); };
  // The importer tries again only after an invalid argument.
  const bool is_sure = std::none_of(workspace_.parameters.begin(), workspace_.parameters.end(), is_guess);
  fail(is_sure ? refusal : invalid("a parameter is not known yet"));
}

Operand NodeImport::operand(std::size_t index) {
  if (has_input(index)) return inputs_[index];
  fail(invalid("an input is missing", "number ", index));
  return {};
}

std::vector<Dim> NodeImport::parameter(std::size_t index, std::int64_t guess) {
  const ValueId id = input(index);
  if (ok()) workspace_.parameters[index] = id;
  return observe(id, guess);
}

SymbolicShape NodeImport::sizes(std::size_t index, const char* meaning, std::int64_t guess) {
  const ValueId id = operand(index).id;
  if (is_constant(id) || !is_plain(type(id))) {
    const Integers numbers = known_integers(index, meaning);
    return {numbers.begin(), numbers.end()};
  }
  SymbolicShape numbers = parameter(index, guess);
  for (Dim& number : numbers) number = number.is_fixed() ? saturate(number.example()) : number;
  return numbers;
}

SymbolicShape NodeImport::sizes_or_list(const char* name, std::size_t index, std::int64_t guess) {
  if (has_input(index)) return sizes(index, name, guess);
  const Integers numbers = list(name);
  return {numbers.begin(), numbers.end()};
}

std::vector<double> NodeImport::known_values(std::size_t index, const char* meaning) {
  if (is_constant(operand(index).id)) return values(input(index), meaning);
  const bool is_real = is_float(type(operand(index).id));
  std::vector<double> numbers;
  for (const Dim number : parameter(index, /*guess=*/1)) {
    const std::int64_t fixed = graph().fix(number);
    numbers.push_back(is_real ? half_bits::same_bits<float>(static_cast<std::uint32_t>(fixed))
                              : static_cast<double>(fixed));
  }
  return numbers;
}

Integers NodeImport::known_integers(std::size_t index, const char* meaning) {
  return saturated_integers(known_values(index, meaning));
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

std::int64_t NodeImport::known_bits(std::size_t index, const char* meaning) {
  const double number = known_value(index, meaning);
  const ValueId id = operand(index).id;
  if (ok() && !is_constant(id))
    return is_float(type(id)) ? half_bits::same_bits<std::int64_t>(number) : parameter(index, 1)[0].example();
  const ValueId wide = doubles().count(id) > 0 ? doubles()[id] : convert(id, DataType::S64);
  if (!require(is_constant(wide), "a parameter is not constant")) return 0;
  const Result<Memory> memory = graph().values[wide].contents();
  return check(memory.status()) ? *memory->address().as<std::int64_t>() : 0;
}

bool NodeImport::is_output_read(std::size_t index) const {
  if (!wants_output(index)) return false;
  const std::vector<std::string>& taps = options().taps;
  const std::string& output = node_.outputs[index];
  return workspace_.read_names.count(output) > 0 || std::count(taps.begin(), taps.end(), output) > 0;
}

void NodeImport::set_output(const Operand& result, std::size_t index) {
  if (index < outputs_.size()) outputs_[index] = result;
}

const Attribute* NodeImport::attribute(const char* name) const {
  const Attribute* found = node_.attribute(name);
  if (found != nullptr) asked_for_.insert(found->name);
  return found;
}

// Some writers leave out a value that is 0 or empty, so an attribute with no value is of every type.
void NodeImport::note_missing_value(const Attribute& given) const {
  const bool has_other_value = !given.integers.empty() || !given.floats.empty() || !given.texts.empty() ||
                               given.tensor != nullptr || given.graph != nullptr;
  if (has_other_value) mistyped_ = &given;
}

std::int32_t NodeImport::integer(const char* name, std::int32_t otherwise) const {
  if (attribute(name) == nullptr) return otherwise;
  return list(name, {0})[0];
}

float NodeImport::real(const char* name, float otherwise) const {
  const Attribute* found = attribute(name);
  if (found == nullptr) return otherwise;
  if (!found->floats.empty()) return found->floats[0];
  note_missing_value(*found);
  return 0;
}

std::string NodeImport::choice(const char* name, std::initializer_list<const char*> accepted) {
  const Attribute* found = attribute(name);
  if (found != nullptr && found->texts.empty()) note_missing_value(*found);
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
  if (found != nullptr && found->integers.empty()) note_missing_value(*found);
  if (found == nullptr || found->integers.empty()) return otherwise;
  Integers numbers(found->integers.size());
  std::transform(found->integers.begin(), found->integers.end(), numbers.begin(), saturate);
  return numbers;
}

Integers NodeImport::list_or_input(const char* name, std::size_t index) {
  return has_input(index) ? known_integers(index, name) : list(name);
}

ValueId NodeImport::add_constant(const FileTensor& tensor) {
  return check(tensor.problem) ? workspace_.add_tensor(tensor) : kNoValue;
}

Status NodeImport::check_attributes() const {
  // A value of the wrong type was read as 0, which is the cause of any other failure.
  if (mistyped_ != nullptr) return invalid("an attribute has the wrong type", mistyped_->name);
  TREFOIL_TRY(status());
  for (const Attribute& given : node_.attributes) {
    const bool is_known = asked_for_.count(given.name) > 0 ||
                          kSometimesUnread.find(join({" ", given.name, " "})) != std::string_view::npos;
    // Tools keep notes of their own under names that start with an underscore.
    if (!is_known && given.name.rfind('_', 0) != 0) return unsupported("unknown attribute", given.name);
  }
  return {};
}

}  // namespace trefoil::onnx
