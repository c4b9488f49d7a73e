// Changes the float type that nodes work in, and casts where the type changes. Here the logarithm's operand
// needs float's range.
//
//   before:  t = FullyConnected(x, w)        F32        after:  h = Cast(x)                          F16
//            u = Relu(t)                     F32                t = FullyConnected(h, w as F16)      F16
//            y = Log(u)                      F32                u = Relu(Cast(t))                    F32
//                                                               y = Log(u)                           F32
#include "graph/passes/half_precision.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "graph/passes/float_range.h"
#include "ops/general.h"

namespace trefoil::graph {
namespace {

// Each value of one type may get a twin of another. A cast is added the first time that the form which was not computed
// is wanted.
class Retyping {
 public:
  Retyping(Graph& graph, DataType from, DataType to)
      : graph_(graph), from_(from), to_(to), twins_(graph.values.size(), kNoValue), is_stale_(graph.values.size()) {}

  Status run() {
    TREFOIL_LET(needs_float, needs_float_range(graph_, from_));
    std::vector<bool> is_observed(graph_.values.size());
    for (const Observation& observation : graph_.observations) is_observed[observation.value] = true;
    std::size_t index = 0;
    for (Node& node : std::exchange(graph_.nodes, {})) {
      const ValueId output = node.outputs[0];
      const bool is_misplaced = needs_float[index++] == (to_ == DataType::F32);
      if (to_ == DataType::F32) read_unrounded(node);
      TREFOIL_TRY(is_misplaced && can_change_float_type(graph_, node, from_) ? retype(node) : refresh(node.inputs));
      graph_.nodes.push_back(std::move(node));
      // A run reads these as soon as they exist.
      if (is_observed[output]) TREFOIL_TRY(refresh({output}));
    }
    for (const State& state : graph_.states) TREFOIL_TRY(refresh({state.next}));
    return refresh(graph_.outputs);
  }

 private:
  void add_twin(ValueId id) {
    const Value& value = graph_.values[id];
    Value twin{value.name, TensorInfo(value.info.shape(), to_)};
    twin.is_exact = value.is_exact;
    twin.open_shape = value.open_shape;
    twins_[id] = graph_.add_value(std::move(twin));
    is_stale_.resize(graph_.values.size());
  }

  Status add_cast(ValueId from, ValueId to) {
    const DataType type = graph_.values[to].info.data_type();
    graph_.values[to].info = TensorInfo(type);
    return graph_.add_node({Operation(op::Cast{type}), {from}, {to}});
  }

  // These take any float type, so a result that needed float's range reaches them without passing through a half.
  void read_unrounded(Node& node) const {
    if (node.operation.as<op::Cast>() == nullptr && node.operation.as<ops::TopK>() == nullptr) return;
    if (twins_[node.inputs[0]] != kNoValue) node.inputs[0] = twins_[node.inputs[0]];
  }

  Status retype(Node& node) {
    for (ValueId& id : node.inputs) {
      if (id == kNoValue || graph_.values[id].info.data_type() != from_) continue;
      if (twins_[id] == kNoValue) {
        add_twin(id);
        TREFOIL_TRY(add_cast(id, twins_[id]));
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
      TREFOIL_TRY(add_cast(twins_[id], id));
    }
    return {};
  }

  Graph& graph_;
  DataType from_;
  DataType to_;
  std::vector<ValueId> twins_;
  std::vector<bool> is_stale_;  ///< only the twin has been computed
};

}  // namespace

Status use_half_precision(Graph& graph, DataType type) { return Retyping(graph, DataType::F32, type).run(); }

Status keep_float_range(Graph& graph) {
  const auto is_half = [](const Value& value) { return value.info.data_type() == DataType::F16; };
  if (std::none_of(graph.values.begin(), graph.values.end(), is_half)) return {};
  return Retyping(graph, DataType::F16, DataType::F32).run();
}

}  // namespace trefoil::graph
