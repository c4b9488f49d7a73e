// A .tflite file's main graph, verified and with every index in range, but not yet interpreted.
#pragma once

#include <trefoil/status.h>
#include <trefoil/tensor_info.h>

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "formats/model_file.h"
#include "graph/graph.h"

namespace trefoil::tflite {

struct FileTensor {
  std::string name;
  TensorInfo info;
  /// Dense and aligned. Null unless the file stores the tensor, or it is empty.
  graph::Contents contents;
  bool is_stored = false;
  int channel_axis = 0;      ///< of per-channel scales
  bool has_rank = true;      ///< or else its empty shape may stand for one that the converter did not know
  bool is_variable = false;  ///< a sound one, which has a `problem` except as the state of a recurrent operator
  bool is_handle = false;    ///< of a resource variable; likewise
  bool is_complex = false;   ///< so that `info` is F32, with a last axis for the two parts
  bool is_int4 = false;      ///< so that `info` and `contents` are int8
  /// Why Trefoil cannot use it. That matters only to the nodes that try to.
  Status problem;
};

struct FileNode {
  int code = 0;
  std::string custom_name;
  std::vector<std::int32_t> inputs;  ///< -1 where one is left out
  std::vector<std::int32_t> outputs;
  std::vector<std::int32_t> intermediates;  ///< which only carry scales
  std::size_t called = 0;                   ///< for CALL_ONCE, its place in File::called_once
  int options_kind = 0;
  std::size_t options_position = 0;
  Span<const std::byte> custom_options;
};

/// The description of a model that Trefoil quantised.
inline constexpr const char* kQuantizersMark = "Quantised by Trefoil";

struct File {
  static Result<File> parse(ModelFile& stored, const Limits& limits);

  Span<const std::byte> bytes() const { return {image.address().as(), image.bytes}; }

  Memory image;  ///< of the file, with all but its large buffers
  std::string description;
  std::vector<FileTensor> tensors;
  std::vector<FileNode> nodes;
  std::vector<std::int32_t> inputs;
  std::vector<std::int32_t> outputs;
  /// What the first signature of this graph calls them, by tensor.
  std::map<std::int32_t, std::string> input_names;
  std::map<std::int32_t, std::string> output_names;
  std::vector<File> called_once;  ///< the graphs that give variables their initial values
};

/// The name that TFLite gives the node's operator.
std::string operator_name(const FileNode& node);
/// The reverse, for a builtin operator.
int operator_code(std::string_view name);

int type_code(DataType type);

}  // namespace trefoil::tflite
