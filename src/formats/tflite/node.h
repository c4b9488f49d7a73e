#pragma once

#include "core/formula.h"
#include "formats/tflite/file.h"
#include "formats/tflite/flat_table.h"
#include "formats/tflite/variables.h"
#include "graph/graph.h"

namespace trefoil::tflite {

/// One node of the file on its way into a graph, in which each tensor of the file has its own index as ValueId.
class NodeImport {
 public:
  NodeImport(const File& file, const FileNode& node, FlatBuffer::Table options, graph::Graph& graph,
             Variables& variables)
      : file_(file), node_(node), options_(options), graph_(graph), variables_(variables) {}

  const FileNode& stored() const { return node_; }
  bool is_from_quantizer() const { return file_.description == kQuantizersMark; }
  graph::Graph& graph() { return graph_; }
  Variables& variables() { return variables_; }
  const FlatBuffer::Table& options() const { return options_; }
  const std::vector<ValueId>& inputs() const { return node_.inputs; }
  /// kNoValue if it was left out.
  ValueId input(std::size_t index) const { return index < inputs().size() ? inputs()[index] : graph::kNoValue; }
  ValueId output() const { return node_.outputs[0]; }
  TensorInfo info(ValueId id) const { return graph_.values[id].info; }
  /// With the shape in the file, which holds only for the file's input shapes.
  const TensorInfo& declared(ValueId id) const { return file_.tensors[id].info; }
  bool is_complex(ValueId id) const { return file_.tensors[id].is_complex; }
  /// Null if there is none.
  const FileTensor* intermediate(std::size_t index) const;
  /// The fused activation that an option names.
  Result<Activation> activation(Field<std::uint8_t> field) const;
  /// That of a convolution or a pool.
  Result<Padding2D> padding() const;

  /// The elements of an input that holds parameters, and so has to be constant.
  Result<std::vector<std::int32_t>> integers(std::size_t index, const char* meaning) const;
  Result<Dims> dims(std::size_t index, const char* meaning) const;

  /// Input `index` as weights for `activations`: in float if those are, however it is stored.
  Result<ValueId> weights(std::size_t index, ValueId activations, int channel_axis);
  /// The same for any input whose scales are per channel.
  Result<ValueId> dequantized(ValueId id);
  /// Weights for float activations are signed and have no zero point, even where an old converter marked them UINT8.
  Result<ValueId> as_signed(ValueId id);

  /// Constants of one shape and type, joined along their first axis. Each int8 one keeps its scale.
  Result<ValueId> stacked(const std::vector<ValueId>& ids);

  /// Adds an F32 constant.
  Result<ValueId> scalar(float value);

  /// Adds the operator that writes this node's output.
  template <class Op>
  Status finish(const Op& op, const std::vector<ValueId>& inputs) {
    return add_last(graph::Operation(op), inputs, output());
  }
  /// The same for one of several outputs.
  template <class Op>
  Status finish_one(std::size_t index, const Op& op, const std::vector<ValueId>& inputs) {
    return add_last(graph::Operation(op), inputs, node_.outputs[index]);
  }
  /// The same for an operator with `count` more outputs than the node, which it returns.
  template <class Op>
  Result<std::vector<ValueId>> finish_with_more(const Op& op, std::vector<ValueId> inputs, std::size_t count) {
    return add_with_more(graph::Operation(op), std::move(inputs), count);
  }
  /// Makes this node's output a constant.
  Status finish_with_shape(const Shape& shape);

  /// Adds an operator on the way to the output. Its result has the type and quantisation of `like`.
  template <class Op>
  Result<ValueId> step(const Op& op, std::vector<ValueId> inputs, const TensorInfo& like) {
    return add_step(graph::Operation(op), std::move(inputs), like);
  }

 private:
  Status add_last(const graph::Operation& operation, const std::vector<ValueId>& inputs, ValueId result);
  Result<ValueId> add_step(graph::Operation operation, std::vector<ValueId> inputs, const TensorInfo& like);
  Result<std::vector<ValueId>> add_with_more(graph::Operation operation, std::vector<ValueId> inputs,
                                             std::size_t count);
  Result<Memory> constant(std::size_t index, const char* meaning) const;

  const File& file_;
  const FileNode& node_;
  FlatBuffer::Table options_;
  graph::Graph& graph_;
  Variables& variables_;
};

/// Whether two tensors have one quantised type, and scales so close that no stored value tells them apart.
bool have_one_scale(const TensorInfo& a, const TensorInfo& b);

struct Builtin {
  static constexpr std::size_t kAnyNumber = SIZE_MAX;

  const char* name;
  Status (*import)(NodeImport& node);
  /// How many leading inputs must be present.
  std::size_t required_inputs;
  /// The number by which the file marks this operator's kind of options table. 0 if none is read.
  int options_kind = 0;
  std::size_t outputs = 1;
  /// A bit for each input that is a variable tensor or a handle, which Variables checks.
  std::uint32_t variable_inputs = 0;

  bool takes_variable(std::size_t input) const { return input < 32 && (variable_inputs >> input & 1) != 0; }
};

/// Null if Trefoil does not have the operator.
const Builtin* find_builtin(const FileNode& node);
/// The same among those that take or make complex tensors.
const Builtin* find_complex_builtin(const FileNode& node);

// The parts of those lists, each in the file of its name.
Span<const Builtin> complex_builtins();
Span<const Builtin> math_builtins();
Span<const Builtin> movement_builtins();
Span<const Builtin> stateful_builtins();
Span<const Builtin> window_builtins();

// What one of those files does for another.
Result<Shape> new_shape(const NodeImport& reshape);
Result<std::vector<ValueId>> rescale_uint8_parts(NodeImport& concatenation);
Status arithmetic_by_formula(NodeImport& node, Formula formula);
Status negate_integers(NodeImport& node);
Status transposed_convolution_with_bias(NodeImport& node);
Status detect_objects(NodeImport& node);

}  // namespace trefoil::tflite
