// A .tflite file's main graph and those that it calls, verified and with every index in range, but not yet interpreted.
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

/// The quantisation of a matrix of S8 in which each `size` neighbours in a row share a scale and perhaps a zero point.
struct Blocks {
  std::int32_t size = 0;
  graph::Constant scales;       ///< floats {rows, blocks}
  graph::Constant zero_points;  ///< integers likewise, or no contents
};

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
  std::shared_ptr<const Blocks> blocks;  ///< null unless it is quantised block-wise
  /// Why Trefoil cannot use it. That matters only to the nodes that try to.
  Status problem;
};

struct FileNode {
  int code = 0;
  std::string custom_name;           ///< of a composite too
  std::vector<std::int32_t> inputs;  ///< -1 where one is left out
  std::vector<std::int32_t> outputs;
  std::vector<std::int32_t> intermediates;  ///< which only carry scales
  /// Keys of File::subgraphs: then and else for IF, condition and body for WHILE, and one for CALL_ONCE.
  std::vector<std::size_t> callees;
  int options_kind = 0;
  std::size_t options_position = 0;
  Span<const std::byte> custom_options;  ///< or a composite's attributes
  bool sets_list_item = false;           ///< so that its inputs are (list, item, index); see tensor_lists.h
};

/// Its composites have been replaced by their decompositions, unless they are whole layers, and each WHILE has its
/// first condition as an input.
struct Subgraph {
  std::vector<FileTensor> tensors;
  std::vector<FileNode> nodes;
  std::vector<std::int32_t> inputs;
  std::vector<std::int32_t> outputs;
  int nesting = 0;  ///< how many levels of subgraphs it calls
};

/// By their numbers in the file.
using Subgraphs = std::map<std::size_t, Subgraph>;

/// The description of a model that Trefoil quantised.
inline constexpr const char* kQuantizersMark = "Quantised by Trefoil";

/// The main graph, with all else that the file says.
struct File : Subgraph {
  static Result<File> parse(ModelFile& stored, const Limits& limits);

  Span<const std::byte> bytes() const { return {image.address().as(), image.bytes}; }

  Memory image;  ///< of the file, with all but its large buffers
  std::string description;
  /// What the first signature of this graph calls them, by tensor.
  std::map<std::int32_t, std::string> input_names;
  std::map<std::int32_t, std::string> output_names;
  /// Those that the main graph calls, directly or not. None calls itself, and their nesting is within the limit.
  Subgraphs subgraphs;
};

/// The name that TFLite gives the node's operator.
std::string operator_name(const FileNode& node);
/// The reverse, for a builtin operator.
int operator_code(std::string_view name);

int type_code(DataType type);

}  // namespace trefoil::tflite
