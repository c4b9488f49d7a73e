#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "ops/general.h"

namespace trefoil::decompositions {

using graph::Dim;
using graph::kNoValue;
using graph::SymbolicShape;
using graph::ValueId;

/// For a length that comes from data: long enough for the usual windows, and short enough to cost nothing.
inline constexpr std::int64_t kGuessedLength = 64;

/// Adds nodes to a graph as nested expressions. The first failure is kept, and from then on every call does nothing and
/// gives kNoValue, whose descriptor is empty. So check `ok()` only before dividing by an extent or looping over data.
/// Nodes whose inputs are all constant are folded.
class Builder {
 public:
  /// `name` is given to the values that it makes.
  Builder(graph::Graph& graph, std::string name)
      : graph_(graph), name_(std::move(name)), first_value_(static_cast<ValueId>(graph.values.size())) {}

  graph::Graph& graph() { return graph_; }
  const std::string& name() const { return name_; }
  bool ok() const { return status_.ok(); }
  const Status& status() const { return status_; }
  /// Keeps a failure, and says whether all is still well.
  bool check(const Status& status);
  ValueId fail(const Status& status);

  // These hold for any shapes.
  SymbolicShape dims(ValueId id) const { return id != kNoValue ? graph_.shape_of(id) : SymbolicShape(); }
  int rank(ValueId id) const { return example(id).shape().rank(); }
  DataType type(ValueId id) const { return example(id).data_type(); }
  QuantizationInfo quantization(ValueId id) const { return example(id).quantization(); }
  /// The type and the quantisation.
  TensorInfo elements(ValueId id) const { return TensorInfo(type(id), quantization(id)); }
  bool is_constant(ValueId id) const { return example(id).is_constant(); }
  /// Whether there are no elements. An open extent that is 0 in the example is fixed, and the others may not become 0.
  bool is_empty(const SymbolicShape& extents);

  // These give plain numbers, and so fix the open extents that they read: see Graph::fix. Code that uses them is right
  // for any shapes too, but is run again for each.
  TensorInfo info(ValueId id) const;
  Shape shape(ValueId id) const { return info(id).shape(); }
  std::int32_t extent(ValueId id, int along);

  /// From 0. An axis out of range is a failure, and gives 0.
  int axis(ValueId id, int counted_from_either_end);

  /// A quantised result has the type and scale of `like` if that is given, and else of the first quantised input.
  template <class Op>
  ValueId add(const Op& op, std::vector<ValueId> inputs, const TensorInfo& like = {}) {
    return add_node({graph::Operation(op), std::move(inputs), {}}, like);
  }
  template <class Op>
  std::vector<ValueId> add_many(const Op& op, std::vector<ValueId> inputs, const std::vector<TensorInfo>& outputs) {
    return add_node({graph::Operation(op), std::move(inputs), {}}, outputs);
  }
  /// For a Lambda that takes any shapes, and has no `build`.
  struct HostOutput {
    SymbolicShape shape;
    DataType type;
  };
  std::vector<ValueId> add_on_host(const op::Lambda& lambda, std::vector<ValueId> inputs,
                                   const std::vector<HostOutput>& outputs);

  /// Makes `result` the contents of `target`, a value that has no shape yet. What `target` says of its type and scale
  /// holds: a result with another scale is requantised, and one of another type is converted.
  /// Afterwards only this builder may still use `result`.
  Status finish(ValueId result, ValueId target);

  /// For the F32 steps of a quantised layer: keeps the values made since `next_value` out of half precision.
  ValueId next_value() const { return static_cast<ValueId>(graph_.values.size()); }
  ValueId exact_since(ValueId first, ValueId result);

  // ---- Constants ----

  /// Whether so many numbers may be listed on the host, to make a constant or to read one. Ask before listing them.
  bool check_table(const char* meaning, double count);
  /// Counts memory that is about to be taken against the model's total.
  bool spend(std::uint64_t bytes);
  /// Real numbers, in the type and quantisation of `info`.
  ValueId constant(const TensorInfo& info, const std::vector<double>& values);
  /// S32 of rank 1.
  ValueId indices(const std::vector<std::int32_t>& values);
  /// A scalar of the type and quantisation of `like`.
  ValueId scalar(double value, ValueId like);
  /// The real numbers in a constant. Anything else is a failure that mentions `meaning`.
  std::vector<double> values(ValueId id, const char* meaning);
  /// The same, saturated.
  std::vector<std::int32_t> integers(ValueId id, const char* meaning) {
    return saturated_integers(values(id, meaning));
  }
  static std::vector<std::int32_t> saturated_integers(const std::vector<double>& numbers);

  // ---- Between Dims and tensors ----

  /// A tensor of these elements, which is a constant if none is open.
  ValueId literal(const TensorInfo& info, const std::vector<Dim>& numbers);
  /// The same for an S32 scalar.
  ValueId number(Dim dim);
  /// 0, 1, 2... as S32 or S64.
  ValueId count_up(DataType type, Dim count);
  /// The elements of a short tensor of any origin; see graph::elements_of.
  std::vector<Dim> observe(ValueId id, std::int64_t guess);

  // ---- Element-wise ----

  /// Takes any type, and chooses the fastest operator for it. Quantised operands may differ in scale, and the result
  /// has that of `like` as in `add`.
  ValueId apply(Formula formula, std::vector<ValueId> operands, const TensorInfo& like = {});
  ValueId plus(ValueId a, ValueId b) { return apply(Formula::Add, {a, b}); }
  ValueId minus(ValueId a, ValueId b) { return apply(Formula::Subtract, {a, b}); }
  ValueId times(ValueId a, ValueId b) { return apply(Formula::Multiply, {a, b}); }
  ValueId over(ValueId a, ValueId b) { return apply(Formula::Divide, {a, b}); }
  /// The same real numbers in the type and quantisation of `to`, between any two types.
  ValueId convert(ValueId id, const TensorInfo& to);
  ValueId convert(ValueId id, DataType to) { return convert(id, TensorInfo(to)); }
  /// A quantised tensor's integers, with no regard to its scale and zero point.
  ValueId stored_values(ValueId id, DataType to) { return add(ops::Evaluate{Formula::Convert}, {id}, TensorInfo(to)); }
  /// Add, Multiply, Maximum or Minimum over `axes`, in any type.
  ValueId reduce(Formula formula, ValueId id, const Dims& axes, bool keep_dims, const TensorInfo& like = {});

  // ---- Movement. Each adds nothing where nothing would change. ----

  ValueId reshape(ValueId id, const SymbolicShape& to);
  /// Only a reshape where the elements keep their order.
  ValueId permute(ValueId id, const Dims& order);
  ValueId move_axis(ValueId id, int from, int to);
  ValueId slice(ValueId id, int along, Dim begin, Dim end, std::int32_t step = 1);
  ValueId broadcast(ValueId id, const SymbolicShape& to);
  /// With an entry in each list for each of the leading axes.
  ValueId slice(ValueId id, const SymbolicShape& begin, const SymbolicShape& end, const Dims& steps);
  ValueId pad(ValueId id, const SymbolicShape& before, const SymbolicShape& after, double value);

 private:
  bool check_length(const char* meaning, double count);

  const TensorInfo& example(ValueId id) const;
  /// The node has no outputs yet.
  ValueId add_node(graph::Node node, const TensorInfo& like = {});
  std::vector<ValueId> add_node(graph::Node node, const std::vector<TensorInfo>& outputs);
  ValueId current(ValueId id) const;
  ValueId apply_to_quantized(Formula formula, std::vector<ValueId> operands, const TensorInfo& like);

  graph::Graph& graph_;
  std::string name_;
  ValueId first_value_;
  std::map<ValueId, ValueId> renamed_;  ///< from results to the targets that took their place
  Status status_;
};

}  // namespace trefoil::decompositions
