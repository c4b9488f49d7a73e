#include "formats/onnx/tables.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "core/error.h"
#include "core/types.h"
#include "formats/onnx/node.h"
#include "graph/control_flow.h"
#include "graph/dataflow.h"

namespace trefoil::onnx {
namespace {

/// The node behind each value that comes only from constants, but was not folded.
using TableNodes = std::map<ValueId, graph::Node>;

/// Some elements of a tensor, at least one.
struct TablePart {
  static TablePart whole(const Shape& shape) {
    return {{filled(shape.rank(), 0), shape, filled(shape.rank(), 1)}, shape};
  }

  void copy_axis(int axis, const TablePart& other, int from) {
    slice.begin[axis] = other.slice.begin[from];
    slice.end[axis] = other.slice.end[from];
    slice.step[axis] = other.slice.step[from];
    shape[axis] = other.shape[from];
  }

  op::StridedSlice slice;  ///< with an entry for each axis
  Shape shape;
};

TablePart before_broadcast(const TablePart& part, const Shape& operand) {
  TablePart needed = TablePart::whole(operand);
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (operand[axis] != 1) needed.copy_axis(axis, part, axis + part.shape.rank() - operand.rank());
  }
  return needed;
}

// Nothing if the reshape does more than add and remove axes of extent 1.
std::optional<TablePart> before_reshape(const TablePart& part, const Shape& input, const Shape& output) {
  TablePart needed = TablePart::whole(input);
  int from = 0;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (input[axis] == 1) continue;
    while (from < output.rank() && output[from] == 1) ++from;
    if (from == output.rank() || output[from] != input[axis]) return std::nullopt;
    needed.copy_axis(axis, part, from++);
  }
  return needed;
}

class TableSlicer {
 public:
  TableSlicer(decompositions::Builder& b, const TableNodes& tables) : b_(b), tables_(tables) {}

  ValueId part_of(ValueId id, const TablePart& part) {
    const auto found = tables_.find(id);
    ValueId result = found != tables_.end() && nodes_left_-- > 0 ? remade(found->second, part) : kNoValue;
    if (result == kNoValue) result = b_.rank(id) > 0 ? b_.add(part.slice, {id}) : id;
    if (b_.ok() && b_.graph().values[id].is_exact) b_.graph().values[result].is_exact = true;
    return result;
  }

 private:
  // kNoValue if the node cannot make a part by itself.
  ValueId remade(const graph::Node& node, const TablePart& part) {
    const graph::Operation& operation = node.operation;
    const TensorInfo like = b_.info(node.outputs[0]);
    const auto operands = [&] {
      std::vector<ValueId> ids = node.inputs;
      for (ValueId& id : ids) id = id != kNoValue ? part_of(id, before_broadcast(part, b_.shape(id))) : id;
      return ids;
    };
    if (const auto* op = operation.as<op::Add>()) return b_.add(*op, operands(), like);
    if (const auto* op = operation.as<op::Subtract>()) return b_.add(*op, operands(), like);
    if (const auto* op = operation.as<op::Multiply>()) return b_.add(*op, operands(), like);
    if (const auto* op = operation.as<op::Cast>()) return b_.add(*op, operands(), like);
    if (const auto* op = operation.as<ops::Evaluate>()) return b_.add(*op, operands(), like);
    if (operation.as<ops::Broadcast>() != nullptr) return b_.broadcast(operands()[0], part.shape);
    if (operation.as<op::Reshape>() != nullptr) {
      const std::optional<TablePart> needed = before_reshape(part, b_.shape(node.inputs[0]), like.shape());
      return needed ? b_.reshape(part_of(node.inputs[0], *needed), part.shape) : kNoValue;
    }
    const auto* joined = operation.as<op::Concatenate>();
    if (joined == nullptr) return kNoValue;
    const int axis = b_.axis(node.outputs[0], joined->axis);
    if (part.shape[axis] != like.shape()[axis] || part.slice.step[axis] != 1) return kNoValue;
    std::vector<ValueId> pieces = node.inputs;
    for (ValueId& id : pieces) {
      TablePart needed = part;
      needed.copy_axis(axis, TablePart::whole(b_.shape(id)), axis);
      id = part_of(id, needed);
    }
    return b_.add(*joined, pieces, like);
  }

  decompositions::Builder& b_;
  const TableNodes& tables_;
  int nodes_left_ = 32;  ///< A value that is read twice is made twice, so the work could double at each node.
};

// Nothing unless the node takes a small part of a table.
std::optional<TablePart> part_taken(const graph::Graph& graph, const graph::Node& node, const TableNodes& tables) {
  const auto* slice = node.operation.as<op::StridedSlice>();
  if (slice == nullptr || tables.count(node.inputs[0]) == 0) return std::nullopt;
  const TensorInfo& table = graph.values[node.inputs[0]].info;
  const TensorInfo& result = graph.values[node.outputs[0]].info;
  if (slice->step.rank() != table.shape().rank() || result.element_count() == 0 ||
      result.element_count() > table.element_count() / 2) {
    return std::nullopt;
  }
  return TablePart{*slice, result.shape()};
}

}  // namespace

Status slice_tables_first(graph::Graph& graph) {
  graph::remove_unused(graph);
  TableNodes tables;
  const auto is_known = [&](ValueId id) { return id == kNoValue || graph.values[id].contents || tables.count(id) > 0; };
  for (graph::Node& node : std::exchange(graph.nodes, {})) {
    const std::size_t first_node = graph.nodes.size();
    const std::optional<TablePart> part = part_taken(graph, node, tables);
    // Which part is needed must be known here, or each run would compute the whole table.
    graph.needs_fixed_shapes |= part && !node.sizes.empty();
    if (part && node.sizes.empty()) {
      const ValueId target = node.outputs[0];
      decompositions::Builder b(graph, graph.values[target].name);
      TREFOIL_TRY(b.finish(TableSlicer(b, tables).part_of(node.inputs[0], *part), target));
    } else {
      graph.nodes.push_back(std::move(node));
    }
    for (const graph::Node& added : Span(graph.nodes.data() + first_node, graph.nodes.size() - first_node)) {
      if (added.sizes.empty() && added.operation.as<graph::Call>() == nullptr &&
          std::all_of(added.inputs.begin(), added.inputs.end(), is_known))
        tables.emplace(added.outputs[0], added);
    }
  }
  return {};
}

}  // namespace trefoil::onnx
