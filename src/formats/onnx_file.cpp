#include "formats/onnx_file.h"

#include <protozero/pbf_reader.hpp>

namespace trefoil::onnx {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// Graphs nest through the attributes of their nodes, and both reading and importing them recurse.
constexpr int kMaxNesting = 32;

// A field is known by its number and its encoding together, so one that is encoded wrongly is skipped as unknown.
constexpr std::uint32_t number(std::uint32_t field) { return protozero::tag_and_type(field, pbf_wire_type::varint); }
constexpr std::uint32_t real(std::uint32_t field) { return protozero::tag_and_type(field, pbf_wire_type::fixed32); }
constexpr std::uint32_t bytes(std::uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::length_delimited);
}

// A list may come packed or one element at a time. These read the current field if it is that list.
bool read_list(pbf_reader& message, std::uint32_t field, std::vector<std::int64_t>& list) {
  if (message.tag_and_type() == number(field)) {
    list.push_back(message.get_int64());
    return true;
  }
  if (message.tag_and_type() != bytes(field)) return false;
  for (const std::int64_t value : message.get_packed_int64()) list.push_back(value);
  return true;
}

bool read_list(pbf_reader& message, std::uint32_t field, std::vector<float>& list) {
  if (message.tag_and_type() == real(field)) {
    list.push_back(message.get_float());
    return true;
  }
  if (message.tag_and_type() != bytes(field)) return false;
  for (const float value : message.get_packed_float()) list.push_back(value);
  return true;
}

// Goes on to the next field with this number and encoding.
bool find(pbf_reader& message, std::uint32_t field) {
  while (message.next()) {
    if (message.tag_and_type() == field) return true;
    message.skip();
  }
  return false;
}

std::string text_field(pbf_reader message, std::uint32_t field) {
  return find(message, bytes(field)) ? message.get_string() : "";
}

std::int64_t number_field(pbf_reader message, std::uint32_t field, std::int64_t otherwise) {
  return find(message, number(field)) ? message.get_int64() : otherwise;
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

FilePort read_port(pbf_reader message) {
  enum : std::uint32_t { kName = 1, kType = 2, kTensorType = 1, kElementType = 1, kShape = 2, kAxis = 1, kExtent = 1 };
  FilePort port;
  port.name = text_field(message, kName);
  if (!find(message, bytes(kType))) return port;
  pbf_reader type = message.get_message();
  port.is_tensor = find(type, bytes(kTensorType));
  if (!port.is_tensor) return port;
  pbf_reader tensor = type.get_message();
  port.type = number_field(tensor, kElementType, 0);
  port.has_shape = find(tensor, bytes(kShape));
  if (!port.has_shape) return port;
  pbf_reader shape = tensor.get_message();
  while (find(shape, bytes(kAxis))) port.extents.push_back(number_field(shape.get_message(), kExtent, -1));
  return port;
}

class Reader {
 public:
  Reader(const Memory& memory, const OpenBeside& open_beside) : memory_(memory), open_beside_(open_beside) {}

  Result<File> read_model() {
    enum : std::uint32_t { kGraph = 7, kOpset = 8, kDomain = 1, kVersion = 2 };
    const pbf_reader whole(memory_.address().as<char>(), memory_.bytes);
    File file;
    bool has_opset = false;
    for (pbf_reader model = whole; find(model, bytes(kOpset)); has_opset = true) {
      const pbf_reader opset = model.get_message();
      if (is_standard(text_field(opset, kDomain))) file.opset = number_field(opset, kVersion, 0);
    }
    pbf_reader model = whole;
    if (!find(model, bytes(kGraph))) return damaged("it has no graph");
    if (!has_opset) return damaged("it names no operator set");
    TREFOIL_TRY(read_graph(model.get_message(), 0, file.graph));
    return file;
  }

 private:
  Result<FileTensor> read_tensor(pbf_reader message) {
    enum : std::uint32_t { kExtents = 1, kType = 2, kFloats = 4, kInt32s = 5, kInt64s = 7, kName = 8, kRaw = 9 };
    enum : std::uint32_t { kExternal = 13, kLocation = 14, kKey = 1, kValue = 2 };
    StoredTensor stored;
    while (message.next()) {
      const std::uint32_t field = message.tag_and_type();
      if (field == number(kType)) {
        stored.type = message.get_int64();
      } else if (field == bytes(kName)) {
        stored.name = message.get_string();
      } else if (field == bytes(kRaw)) {
        const protozero::data_view view = message.get_view();
        stored.raw = {view.data(), view.size()};
      } else if (field == bytes(kExternal)) {
        const pbf_reader entry = message.get_message();
        stored.external[text_field(entry, kKey)] = text_field(entry, kValue);
      } else if (field == number(kLocation)) {
        stored.is_external = message.get_int64() != 0;
      } else if (!read_list(message, kExtents, stored.extents) && !read_list(message, kFloats, stored.floats) &&
                 !read_list(message, kInt32s, stored.integers) && !read_list(message, kInt64s, stored.integers)) {
        message.skip();
      }
    }
    return load_tensor(stored, memory_, open_beside_);
  }

  Status read_attribute(pbf_reader message, int depth, Attribute& attribute) {
    enum : std::uint32_t { kName = 1, kFloat, kInteger, kText, kTensor, kGraph, kFloats, kIntegers, kTexts };
    while (message.next()) {
      const std::uint32_t field = message.tag_and_type();
      if (field == bytes(kName)) {
        attribute.name = message.get_string();
      } else if (field == bytes(kText) || field == bytes(kTexts)) {
        attribute.texts.push_back(message.get_string());
      } else if (field == bytes(kTensor)) {
        TREFOIL_LET(tensor, read_tensor(message.get_message()));
        attribute.tensor = std::make_shared<FileTensor>(std::move(tensor));
      } else if (field == bytes(kGraph)) {
        const auto graph = std::make_shared<FileGraph>();
        TREFOIL_TRY(read_graph(message.get_message(), depth + 1, *graph));
        attribute.graph = graph;
      } else if (!read_list(message, kFloat, attribute.floats) && !read_list(message, kFloats, attribute.floats) &&
                 !read_list(message, kInteger, attribute.integers) &&
                 !read_list(message, kIntegers, attribute.integers)) {
        message.skip();
      }
    }
    return {};
  }

  Status read_node(pbf_reader message, int depth, FileNode& node) {
    enum : std::uint32_t { kInput = 1, kOutput = 2, kOperator = 4, kAttribute = 5, kDomain = 7 };
    const std::string domain = text_field(message, kDomain);
    node.op = (is_standard(domain) ? "" : domain + ".") + text_field(message, kOperator);
    while (message.next()) {
      const std::uint32_t field = message.tag_and_type();
      if (field == bytes(kInput)) {
        node.inputs.push_back(message.get_string());
      } else if (field == bytes(kOutput)) {
        node.outputs.push_back(message.get_string());
      } else if (field == bytes(kAttribute)) {
        TREFOIL_TRY(read_attribute(message.get_message(), depth, node.attributes.emplace_back()));
      } else {
        message.skip();
      }
    }
    return {};
  }

  Status read_graph(pbf_reader message, int depth, FileGraph& graph) {
    enum : std::uint32_t { kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12, kSparseInitializer = 15 };
    if (depth > kMaxNesting) return unsupported("graphs are nested too deeply", "the limit is ", kMaxNesting);
    while (message.next()) {
      const std::uint32_t field = message.tag_and_type();
      if (field == bytes(kNode)) {
        TREFOIL_TRY(read_node(message.get_message(), depth, graph.nodes.emplace_back()));
      } else if (field == bytes(kInitializer)) {
        TREFOIL_LET(tensor, read_tensor(message.get_message()));
        graph.initializers.push_back(std::move(tensor));
      } else if (field == bytes(kInput)) {
        graph.inputs.push_back(read_port(message.get_message()));
      } else if (field == bytes(kOutput)) {
        graph.outputs.push_back(read_port(message.get_message()));
      } else if (field == bytes(kSparseInitializer)) {
        return unsupported("sparse initializers are not supported");
      } else {
        message.skip();
      }
    }
    return {};
  }

  const Memory& memory_;
  const OpenBeside& open_beside_;
};

}  // namespace

const Attribute* FileNode::attribute(std::string_view name) const {
  for (const Attribute& candidate : attributes) {
    if (candidate.name == name) return &candidate;
  }
  return nullptr;
}

Result<File> File::parse(const Memory& memory, const OpenBeside& open_beside) {
  std::map<std::string, Memory> opened;
  const OpenBeside open_once = [&](const std::string& location) -> Result<Memory> {
    if (const auto found = opened.find(location); found != opened.end()) return found->second;
    TREFOIL_LET(file, open_beside(location));
    return opened[location] = file;
  };
  try {
    return Reader(memory, open_once).read_model();
  } catch (const protozero::end_of_buffer_exception&) {
    return damaged("a field runs past the end of the file or of its message");
  } catch (const protozero::exception& error) {
    return damaged("a field is wrongly encoded (", error.what(), ")");
  }
}

}  // namespace trefoil::onnx
