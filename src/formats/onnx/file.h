// The parts of an ONNX file that we use, as plain structures.
#pragma once

#include "formats/onnx/tensor.h"

namespace trefoil::onnx {

struct FileGraph;

/// A single number or text is a list of one.
struct Attribute {
  std::string name;
  std::vector<std::int64_t> integers;
  std::vector<float> floats;
  std::vector<std::string> texts;
  std::shared_ptr<const FileTensor> tensor;
  std::shared_ptr<const FileGraph> graph;
  std::string reference{};  ///< in a function's body, the attribute of the call that gives its value
};

struct FileNode {
  /// Null if it has none of that name.
  const Attribute* attribute(std::string_view name) const;

  std::string op;                   ///< after its domain and a dot, unless that is the standard one
  std::vector<std::string> inputs;  ///< empty where one is left out
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;
  std::int64_t opset = 0;  ///< of the standard domain, as the model or the function that it came from says, or else 0
  std::string overload{};  ///< chooses among functions of one name
};

struct FilePort {
  std::string name;
  bool has_type = false;
  bool is_tensor = false;
  std::int64_t type = 0;
  bool has_shape = false;
  std::vector<std::int64_t> extents;   ///< negative where unknown
  std::vector<std::string> open_axes;  ///< as in InputHints
};

struct FileGraph {
  std::vector<FileNode> nodes;
  std::vector<FileTensor> initializers;
  std::vector<FilePort> inputs;
  std::vector<FilePort> outputs;
};

struct File {
  static Result<File> parse(ModelFile& stored, const OpenBeside& open_beside, const Limits& limits);

  FileGraph graph;  ///< with the model's functions inlined
  std::vector<std::string> external_files;
  std::string pixel_range;  ///< the metadata's Image.NominalPixelRange, in lower case
};

}  // namespace trefoil::onnx
