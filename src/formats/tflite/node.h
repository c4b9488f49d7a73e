#pragma once

#include <set>

#include "core/formula.h"
#include "formats/tflite/file.h"
#include "formats/tflite/flat_table.h"
#include "formats/tflite/variables.h"
#include "graph/control_flow.h"
#include "graph/decompositions/builder.h"

namespace trefoil::tflite {

using decompositions::kGuessedLength;
using graph::Dim;
using graph::SymbolicShape;

/// What the nodes of one import share. Each tensor of `source` has its own index as its ValueId in `graph`.
struct Workspace {
  const File& file;
  const Subgraph& source;
  const graph::Request& request;
  graph::Graph& graph;
  Variables& variables;
};

/// A tensor before its node is imported. Its shape is left to be inferred, as the file's holds only for the file's
/// input shapes.
graph::Value unwritten(const FileTensor& tensor);

/// One node of the file on its way into a graph.
class NodeImport {
 public:
  NodeImport(const Workspace& workspace, const FileNode& node, FlatBuffer::Table options)
      : workspace_(workspace), node_(node), options_(options), graph_(workspace.graph) {}

  const FileNode& stored() const { return node_; }
  const Workspace& workspace() const { return workspace_; }
  bool is_from_quantizer() const { return workspace_.file.description == kQuantizersMark; }
  graph::Graph& graph() { return graph_; }
  Variables& variables() { return workspace_.variables; }
  const FlatBuffer::Table& options() const { return options_; }
  const std::vector<ValueId>& inputs() const { return node_.inputs; }
  /// kNoValue if it was left out.
  ValueId input(std::size_t index) const { return index < inputs().size() ? inputs()[index] : graph::kNoValue; }
  ValueId output() const { return node_.outputs[0]; }

  // These hold for any shapes.
  SymbolicShape dims(ValueId id) const { return graph_.shape_of(id); }
  DataType type(ValueId id) const { return graph_.values[id].info.data_type(); }
  /// The type and the quantisation.
  TensorInfo elements(ValueId id) const { return TensorInfo(type(id), graph_.values[id].info.quantization()); }
  /// With a shape in plain numbers, and so it fixes the open extents: see Graph::fix.
  TensorInfo info(ValueId id) const;

  const FileTensor& tensor(ValueId id) const { return workspace_.source.tensors[id]; }
  /// With the shape in the file, which holds only for the file's input shapes.
  const TensorInfo& declared(ValueId id) const { return tensor(id).info; }
  bool is_complex(ValueId id) const { return tensor(id).is_complex; }
  /// Null if there is none.
  const FileTensor* intermediate(std::size_t index) const;
  /// The fused activation that an option names.
  Result<Activation> activation(Field<std::uint8_t> field) const;
  /// That of a convolution or a pool.
  Result<Padding2D> padding() const;

  /// The integers in an input that holds parameters. `guess` is the example of those that come from data.
  Result<std::vector<Dim>> numbers(std::size_t index, const char* meaning, std::int64_t guess);
  /// The same for at most one per axis.
  Result<SymbolicShape> sizes(std::size_t index, const char* meaning, std::int64_t guess);
  /// The same as plain numbers. It fixes any that are not constant.
  Result<Dims> dims(std::size_t index, const char* meaning);
  /// A short input of any type as a constant. It too fixes the elements.
  Result<ValueId> as_constant(std::size_t index, std::int64_t guess = 1);
  /// The inputs that have been read in those ways, and are not constant.
  const std::set<ValueId>& parameters() const { return parameters_; }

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

  /// Adds the operator that writes this node's output. `sizes` are as in graph::Node.
  template <class Op>
  Status finish(const Op& op, const std::vector<ValueId>& inputs, const std::vector<Dim>& sizes = {}) {
    return add_last({graph::Operation(op), inputs, {output()}, sizes});
  }
  Status finish_with_reshape(ValueId input, const SymbolicShape& shape) {
    return finish(op::Reshape{shape.example()}, {input}, shape);
  }
  /// For a node that says for itself which output it writes.
  Status add_last(const graph::Node& last);
  /// For an operator with `count` more outputs than the node, which it returns.
  template <class Op>
  Result<std::vector<ValueId>> finish_with_more(const Op& op, std::vector<ValueId> inputs, std::size_t count) {
    return add_with_more(graph::Operation(op), std::move(inputs), count);
  }
  /// Makes this node's output the list of these extents.
  Status finish_with_shape(const SymbolicShape& shape);

  /// Adds an operator on the way to the output. Its result has the type and quantisation of `like`.
  template <class Op>
  Result<ValueId> step(const Op& op, std::vector<ValueId> inputs, const TensorInfo& like) {
    return add_step({graph::Operation(op), std::move(inputs), {}}, like);
  }
  /// The same for a node that has no outputs yet.
  Result<ValueId> add_step(graph::Node step, const TensorInfo& like);

 private:
  Result<std::vector<ValueId>> add_with_more(graph::Operation operation, std::vector<ValueId> inputs,
                                             std::size_t count);

  Workspace workspace_;
  const FileNode& node_;
  FlatBuffer::Table options_;
  graph::Graph& graph_;
  std::set<ValueId> parameters_;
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

/// Whether the operator reads or writes a variable.
bool has_state(const FileNode& node);
/// Whether the node gives the same when it is a graph by itself, and the shapes of its results follow from its inputs'
/// shapes and its parameters. Any other keeps the guards of what it has fixed.
bool can_be_deferred(const FileNode& node);

// The parts of those lists, each in the file of its name.
Span<const Builtin> call_builtins();
Span<const Builtin> complex_builtins();
Span<const Builtin> math_builtins();
Span<const Builtin> movement_builtins();
Span<const Builtin> random_builtins();
Span<const Builtin> selection_builtins();
Span<const Builtin> stateful_builtins();
Span<const Builtin> window_builtins();

// What one of those files does for another.
Result<SymbolicShape> new_shape(NodeImport& reshape);
Result<SymbolicShape> squeezed_shape(NodeImport& node, const SymbolicShape& input);
Result<std::vector<ValueId>> rescale_uint8_parts(NodeImport& concatenation);
Status arithmetic_by_formula(NodeImport& node, Formula formula);
Status negate_integers(NodeImport& node);
Status transposed_convolution_with_bias(NodeImport& node);
Status detect_objects(NodeImport& node);

}  // namespace trefoil::tflite
