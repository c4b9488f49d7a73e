#include "graph/half_precision.h"

#include <utility>

#include "core/error.h"

namespace trefoil::graph {
namespace {

// Each F32 value may get a narrow twin. A cast is added the first time that the form which was not computed is wanted.
class Narrowing {
 public:
  Narrowing(Graph& graph, DataType type)
      : graph_(graph), type_(type), twins_(graph.values.size(), kNoValue), is_stale_(graph.values.size()) {}

  Status run() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      TREFOIL_TRY(is_narrowable(node) ? narrow(node) : refresh(node.inputs));
      graph_.nodes.push_back(std::move(node));
    }
    for (const State& state : graph_.states) TREFOIL_TRY(refresh({state.next}));
    return refresh(graph_.outputs);
  }

 private:
  bool is_f32(ValueId id) const { return id != kNoValue && graph_.values[id].info.data_type() == DataType::F32; }

  // Recurrent nodes, which have several outputs, would pile up rounding errors in their state.
  bool is_narrowable(const Node& node) const {
    return node.outputs.size() == 1 && is_f32(node.inputs[0]) && is_f32(node.outputs[0]) &&
           !graph_.values[node.outputs[0]].is_exact && node.operation.as<op::Lambda>() == nullptr &&
           node.operation.as<op::Cast>() == nullptr;
  }

  void add_twin(ValueId id) {
    const Value& value = graph_.values[id];
    twins_[id] = graph_.add_value({value.name, TensorInfo(value.info.shape(), type_)});
  }

  Status narrow(Node& node) {
    for (ValueId& id : node.inputs) {
      if (!is_f32(id)) continue;
      if (twins_[id] == kNoValue) {
        add_twin(id);
        TREFOIL_TRY(graph_.add_node({Operation(op::Cast{type_}), {id}, {twins_[id]}}));
      }
      id = twins_[id];
    }
    ValueId& output = node.outputs[0];
    add_twin(output);
    is_stale_[output] = true;
    output = twins_[output];
    return {};
  }

  Status refresh(const std::vector<ValueId>& ids) {
    for (const ValueId id : ids) {
      if (id == kNoValue || !is_stale_[id]) continue;
      is_stale_[id] = false;
      TREFOIL_TRY(graph_.add_node({Operation(op::Cast{DataType::F32}), {twins_[id]}, {id}}));
    }
    return {};
  }

  Graph& graph_;
  DataType type_;
  std::vector<ValueId> twins_;
  std::vector<bool> is_stale_;  ///< only the twin has been computed
};

}  // namespace

Status use_half_precision(Graph& graph, DataType type) { return Narrowing(graph, type).run(); }

}  // namespace trefoil::graph
