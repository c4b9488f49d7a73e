#include "formats/onnx/file.h"

#include <algorithm>

#include "formats/onnx/functions.h"
#include "formats/onnx/node_order.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/sequences.h"
#include "formats/onnx/wire.h"

namespace trefoil::onnx {
namespace {

std::string text_field(Message message, std::uint32_t field) {
  return std::string(message.find(bytes(field)) ? message.text() : "");
}

std::int64_t number_field(Message message, std::uint32_t field, std::int64_t otherwise) {
  return message.find(number(field)) ? message.integer() : otherwise;
}

// Empty if the list of floats is in several fields, or not packed.
ModelFile::Bytes only_packed_field(Message message, std::uint32_t field) {
  ModelFile::Bytes packed;
  while (message.next()) {
    if (message.key() == real(field) || (message.key() == bytes(field) && !packed.empty())) return {};
    if (message.key() == bytes(field)) packed = message.place();
  }
  return packed;
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

// As in FileNode::op.
std::string qualified_name(const Message& message, std::uint32_t domain_field, std::uint32_t name_field) {
  const std::string domain = text_field(message, domain_field);
  return (is_standard(domain) ? "" : domain + ".") + text_field(message, name_field);
}

std::int64_t standard_opset(Message message, std::uint32_t imports_field, std::int64_t otherwise) {
  enum : std::uint32_t { kDomain = 1, kVersion = 2 };
  while (message.find(bytes(imports_field))) {
    const Message opset = message.message();
    if (is_standard(text_field(opset, kDomain))) otherwise = number_field(opset, kVersion, 0);
  }
  return otherwise;
}

std::string read_pixel_range(Message model) {
  enum : std::uint32_t { kMetadata = 14, kKey = 1, kValue = 2 };
  const auto lower_case = [](std::string text) {
    for (char& letter : text) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    return text;
  };
  while (model.find(bytes(kMetadata))) {
    const Message entry = model.message();
    if (lower_case(text_field(entry, kKey)) == "image.nominalpixelrange") return lower_case(text_field(entry, kValue));
  }
  return "";
}

FilePort read_port(Message message) {
  enum : std::uint32_t { kName = 1, kType = 2, kTensorType = 1, kElementType = 1, kShape = 2, kAxis = 1, kExtent = 1 };
  FilePort port;
  port.name = text_field(message, kName);
  if (!message.find(bytes(kType))) return port;
  Message type = message.message();
  port.has_type = Message(type).next();
  port.is_tensor = type.find(bytes(kTensorType));
  if (!port.is_tensor) return port;
  Message tensor = type.message();
  port.type = number_field(tensor, kElementType, 0);
  port.has_shape = tensor.find(bytes(kShape));
  if (!port.has_shape) return port;
  Message shape = tensor.message();
  while (shape.find(bytes(kAxis))) {
    constexpr std::uint32_t kAxisName = 2;
    port.extents.push_back(number_field(shape.message(), kExtent, -1));
    if (port.open_axes.size() == kMaxRank) continue;
    const std::string name = text_field(shape.message(), kAxisName);
    port.open_axes.push_back(port.extents.back() >= 0 ? "" : name.empty() ? "?" : name);
  }
  return port;
}

class Reader {
 public:
  Reader(ModelFile& file, const OpenBeside& open_beside, const Limits& limits)
      : file_(file), open_beside_(open_beside), budget_(limits) {}

  Result<File> read_model(const Message& whole) {
    enum : std::uint32_t { kGraph = 7, kOpsets = 8 };
    File file;
    opset_ = standard_opset(whole, kOpsets, 0);
    file.pixel_range = read_pixel_range(whole);
    Message model = whole;
    if (!model.find(bytes(kGraph))) return damaged("it has no graph");
    if (!Message(whole).find(bytes(kOpsets))) return damaged("it names no operator set");
    TREFOIL_TRY(read_graph(model.message(), 0, file.graph));
    TREFOIL_LET(functions, read_functions(whole));
    if (!functions.empty()) {
      TREFOIL_LET(flat, inline_functions(file.graph, functions, budget_.limits()));
      file.graph = std::move(flat);
    }
    TREFOIL_TRY(dissolve_sequences(file.graph, budget_));
    return file;
  }

 private:
  // An empty entry of a list takes two bytes in the file, and many times that here.
  Status add_text(const Message& message, std::vector<std::string>& list) {
    TREFOIL_TRY(budget_.spend(sizeof(std::string) + message.text().size()));
    list.emplace_back(message.text());
    return {};
  }

  Status add_port(const Message& message, std::vector<FilePort>& list) {
    const FilePort& port = list.emplace_back(read_port(message.message()));
    return budget_.spend(sizeof port + sizeof(Model::Port) + port.name.size());
  }

  Result<FileTensor> read_tensor(Message message) {
    enum : std::uint32_t { kExtents = 1, kType = 2, kFloats = 4, kInt32s = 5, kInt64s = 7, kName = 8, kRaw = 9 };
    enum : std::uint32_t { kDoubles = 10, kExternal = 13, kLocation = 14, kKey = 1, kValue = 2 };
    TREFOIL_TRY(budget_.spend(sizeof(FileTensor)));
    StoredTensor stored;
    // Floats that are packed in one field, as writers put them, are the same bytes as raw data.
    const ModelFile::Bytes packed_floats = only_packed_field(message, kFloats);
    while (message.next()) {
      const std::uint64_t field = message.key();
      if (field == number(kType)) {
        stored.type = message.integer();
      } else if (field == bytes(kName)) {
        stored.name = message.text();
      } else if (field == bytes(kRaw)) {
        stored.raw = message.place();
      } else if (field == bytes(kExternal)) {
        const Message entry = message.message();
        stored.external[text_field(entry, kKey)] = text_field(entry, kValue);
      } else if (field == number(kLocation)) {
        stored.is_external = message.integer() != 0;
      }
      message.collect(kExtents, stored.extents);
      if (packed_floats.empty()) message.collect(kFloats, stored.floats);
      message.collect_bits(kDoubles, stored.integers);
      for (const std::uint32_t list : {kInt32s, kInt64s}) message.collect(list, stored.integers);
    }
    if (stored.type == kFloatCode && stored.raw.empty()) stored.raw = packed_floats;
    return load_tensor(stored, file_, open_beside_);
  }

  Status read_attribute(Message message, int depth, Attribute& attribute) {
    enum : std::uint32_t { kName = 1, kFloat, kInteger, kText, kTensor, kGraph, kFloats, kIntegers, kTexts };
    constexpr std::uint32_t kReference = 21;
    TREFOIL_TRY(budget_.spend(sizeof attribute));
    while (message.next()) {
      const std::uint64_t field = message.key();
      if (field == bytes(kName)) {
        attribute.name = message.text();
      } else if (field == bytes(kReference)) {
        attribute.reference = message.text();
      } else if (field == bytes(kText) || field == bytes(kTexts)) {
        TREFOIL_TRY(add_text(message, attribute.texts));
      } else if (field == bytes(kTensor)) {
        TREFOIL_LET(tensor, read_tensor(message.message()));
        attribute.tensor = std::make_shared<FileTensor>(std::move(tensor));
      } else if (field == bytes(kGraph)) {
        const auto graph = std::make_shared<FileGraph>();
        TREFOIL_TRY(read_graph(message.message(), depth + 1, *graph));
        attribute.graph = graph;
      }
      for (const std::uint32_t list : {kFloat, kFloats}) message.collect(list, attribute.floats);
      for (const std::uint32_t list : {kInteger, kIntegers}) message.collect(list, attribute.integers);
    }
    return {};
  }

  Status read_node(Message message, int depth, FileNode& node) {
    enum : std::uint32_t { kInput = 1, kOutput = 2, kOperator = 4, kAttribute = 5, kDomain = 7, kOverload = 8 };
    TREFOIL_TRY(budget_.count_node());
    node.op = qualified_name(message, kDomain, kOperator);
    node.opset = opset_;
    while (message.next()) {
      const std::uint64_t field = message.key();
      if (field == bytes(kInput)) {
        TREFOIL_TRY(add_text(message, node.inputs));
      } else if (field == bytes(kOutput)) {
        TREFOIL_TRY(add_text(message, node.outputs));
      } else if (field == bytes(kOverload)) {
        node.overload = message.text();
      } else if (field == bytes(kAttribute)) {
        TREFOIL_TRY(read_attribute(message.message(), depth, node.attributes.emplace_back()));
      }
    }
    return {};
  }

  Status read_graph(Message message, int depth, FileGraph& graph) {
    enum : std::uint32_t { kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12, kSparseInitializer = 15 };
    // Graphs nest through the attributes of their nodes, and both reading and importing them recurse.
    TREFOIL_TRY(budget_.admit_nesting(depth));
    while (message.next()) {
      const std::uint64_t field = message.key();
      if (field == bytes(kNode)) {
        TREFOIL_TRY(read_node(message.message(), depth, graph.nodes.emplace_back()));
      } else if (field == bytes(kInitializer)) {
        TREFOIL_LET(tensor, read_tensor(message.message()));
        graph.initializers.push_back(std::move(tensor));
      } else if (field == bytes(kInput)) {
        TREFOIL_TRY(add_port(message, graph.inputs));
      } else if (field == bytes(kOutput)) {
        TREFOIL_TRY(add_port(message, graph.outputs));
      } else if (field == bytes(kSparseInitializer)) {
        return unsupported("sparse initializers are not supported");
      }
    }
    sort_nodes(graph.nodes);
    return {};
  }

  Status read_function(Message message, FileFunction& function) {
    enum : std::uint32_t { kInput = 4, kOutput = 5, kNode = 7, kDefault = 11 };
    while (message.next()) {
      const std::uint64_t field = message.key();
      if (field == bytes(kInput)) {
        TREFOIL_TRY(add_text(message, function.inputs));
      } else if (field == bytes(kOutput)) {
        TREFOIL_TRY(add_text(message, function.outputs));
      } else if (field == bytes(kNode)) {
        TREFOIL_TRY(read_node(message.message(), 0, function.nodes.emplace_back()));
      } else if (field == bytes(kDefault)) {
        Attribute attribute;
        TREFOIL_TRY(read_attribute(message.message(), 0, attribute));
        function.defaults[attribute.name] = attribute;
      }
    }
    sort_nodes(function.nodes);
    return {};
  }

  Result<FileFunctions> read_functions(Message model) {
    enum : std::uint32_t { kFunction = 25, kName = 1, kOpsets = 9, kDomain = 10, kOverload = 13 };
    FileFunctions functions;
    if (!Message(model).find(bytes(kFunction))) return functions;
    const std::vector<std::string> operators = operator_names();
    const std::int64_t models_opset = opset_;
    while (model.find(bytes(kFunction))) {
      const Message stored = model.message();
      const std::string name = qualified_name(stored, kDomain, kName);
      // Exporters add such a body for runtimes that lack the operator.
      if (std::find(operators.begin(), operators.end(), name) != operators.end()) continue;
      const auto [entry, is_new] = functions.try_emplace({name, text_field(stored, kOverload)});
      if (!is_new) return damaged("function '", name, "' is defined twice");
      TREFOIL_TRY(budget_.spend(sizeof *entry));
      opset_ = entry->second.opset = standard_opset(stored, kOpsets, models_opset);
      TREFOIL_TRY(read_function(stored, entry->second));
    }
    return functions;
  }

  ModelFile& file_;
  const OpenBeside& open_beside_;
  graph::Budget budget_;
  std::int64_t opset_ = 0;  ///< of the nodes that are being read
};

}  // namespace

const Attribute* FileNode::attribute(std::string_view name) const {
  for (const Attribute& candidate : attributes) {
    if (candidate.name == name) return &candidate;
  }
  return nullptr;
}

Result<File> File::parse(ModelFile& stored, const OpenBeside& open_beside, const Limits& limits) {
  std::map<std::string, ModelFile*> opened;
  const OpenBeside open_once = [&](const std::string& location) -> Result<ModelFile*> {
    if (const auto found = opened.find(location); found != opened.end()) return found->second;
    TREFOIL_LET(file, open_beside(location));
    return opened[location] = file;
  };
  const char* fault = nullptr;
  Result<File> file = Reader(stored, open_once, limits).read_model({stored, fault});
  if (file.ok()) {
    for (const auto& each : opened) file->external_files.push_back(each.first);
  }
  return fault == nullptr ? std::move(file) : damaged(fault);
}

}  // namespace trefoil::onnx
