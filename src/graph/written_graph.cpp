// The public Graph: a record of calls, which is replayed for each import.
#include <trefoil/graph.h>

#include <algorithm>
#include <cstring>

#include "backend/host_device.h"
#include "core/error.h"
#include "core/guarded.h"
#include "graph/model_source.h"
#include "runtime/access.h"
#include "runtime/axis_order.h"

namespace trefoil {
namespace {

Status check_dense(const char* name, const TensorInfo& info) {
  TREFOIL_TRY(check_descriptor(name, info));
  return info.is_dense() ? Status()
                         : invalid("a graph's tensors must be dense", name, " is ", info, "; reorder it with Permute");
}

std::vector<Shape> shapes_of(const std::vector<const TensorInfo*>& infos) {
  std::vector<Shape> shapes(infos.size());
  for (std::size_t i = 0; i < infos.size(); ++i) shapes[i] = infos[i] != nullptr ? infos[i]->shape() : Shape{};
  return shapes;
}

struct Record final : ModelSource {
  struct Entry {
    graph::Node node;
    std::vector<Shape> input_shapes;  ///< when it was added

    // A Lambda with no `build` was written for those, and could overrun an output of the shape that it was given.
    Status check_shapes(const graph::Graph& graph) const {
      const op::Lambda* lambda = node.operation.as<op::Lambda>();
      const auto has_shape = [&](graph::ValueId id) { return graph.values[id].info.has_shape(); };
      if (lambda == nullptr || lambda->build != nullptr ||
          std::none_of(node.outputs.begin(), node.outputs.end(), has_shape) ||
          shapes_of(graph.input_infos(node)) == input_shapes) {
        return {};
      }
      return unsupported("a Lambda whose output was given a shape needs a build callback for other input shapes");
    }
  };

  Result<ImportedGraph> import(const graph::Request& request) const override {
    ImportedGraph imported{request.start_graph(), {}};
    graph::Graph& graph = imported.graph;
    graph.values = declared.values;
    graph.outputs = declared.outputs;
    for (std::size_t i = 0; i < request.inputs.size(); ++i) graph.set_input(declared.inputs[i], request.inputs[i]);
    for (const graph::ValueId id : graph.inputs) TREFOIL_TRY(check_descriptor("an input", graph.values[id].info));
    for (const Entry& call : calls) {
      graph::Node node = call.node;
      node.operation = node.operation.clone();
      Status status = call.check_shapes(graph);
      if (status.ok()) status = graph.add_node(node);
      TREFOIL_TRY(add_support(imported.support, {graph.values[node.outputs[0]].name, node.operation.name(), status},
                              graph.budget));
      if (!status.ok()) break;
    }
    return imported;
  }

  graph::Graph declared;  ///< without nodes, and so without the shapes that they give
  std::vector<Entry> calls;
};

}  // namespace

struct detail::GraphState {
  bool check(const Status& outcome) {
    if (status.ok()) status = outcome;
    return status.ok();
  }

  graph::ValueId add_value(const graph::Value& value) {
    inferred.push_back(value.info);
    return record.declared.add_value(value);
  }

  const std::shared_ptr<const void> token = std::make_shared<char>();  ///< which its values hold
  Record record;
  std::vector<TensorInfo> inferred;  ///< by value
  Status status;
};

Graph::Graph() : state_(std::make_unique<detail::GraphState>()) {}
Graph::Graph(Graph&& other) noexcept = default;
Graph& Graph::operator=(Graph&& other) noexcept = default;
Graph::~Graph() = default;

Graph::Value Graph::value_of(int id) const {
  Value value;
  value.id_ = id;
  value.owner_ = state_->token;
  return value;
}

int Graph::id_of(const Value& value) {
  if (value.owner_ == state_->token) return value.id_;
  if (value.owner_ != nullptr) state_->check(invalid("a value belongs to another graph"));
  return graph::kNoValue;
}

TensorInfo Graph::info(const Value& value) const {
  const bool is_ours = state_ && value.owner_ == state_->token;
  return is_ours && state_->status.ok() ? state_->inferred[value.id_] : TensorInfo();
}

Graph::Value Graph::input(const std::string& name, const TensorInfo& info) {
  if (!state_ || !state_->check(within(join({"input '", name, "'"}), check_dense("it", info)))) return {};
  const TensorInfo dense(info.shape(), info.data_type(), info.quantization());
  state_->record.inputs.push_back({name, dense});
  return value_of(state_->record.declared.inputs.emplace_back(state_->add_value({name, dense})));
}

Graph::Value Graph::constant(const TensorInfo& info, const void* data, std::size_t bytes) {
  if (!state_ || !state_->check(check_dense("a constant", info))) return {};
  if (bytes != info.byte_size() || (data == nullptr && bytes > 0)) {
    state_->check(invalid("a constant's data is null or has the wrong size", "got ", bytes, " bytes for ", info));
  }
  Result<Memory> memory = HostDevice::allocate_host(info.byte_size());
  if (!state_->check(memory.status())) return {};
  if (bytes > 0) std::memcpy(memory->base.get(), data, bytes);
  return value_of(state_->add_value({"", info.with_strides({}), [memory] { return memory; }}));
}

std::vector<Graph::Value> Graph::add_node(const Binding& host, const Binding& opencl, const void* op, Copier copy,
                                          detail::Arity arity, const std::vector<Value>& inputs,
                                          const std::vector<TensorInfo>& outputs) {
  graph::Node node{graph::Operation(host, opencl, op, copy), {}, {}};  // From here on, a refusal frees a Lambda.
  std::vector<Value> results(outputs.size());
  if (!state_) return results;
  const std::string place = join({"node ", state_->record.calls.size(), " ", host.name});
  if ((arity.inputs > 0 && inputs.size() > arity.inputs) || outputs.empty() ||
      (arity.outputs > 0 && outputs.size() != arity.outputs)) {
    state_->check(
        within(place, invalid("wrong number of tensors", inputs.size(), " inputs and ", outputs.size(), " outputs")));
  }
  for (const Value& input : inputs) node.inputs.push_back(id_of(input));
  node.inputs.resize(std::max(inputs.size(), arity.inputs), graph::kNoValue);
  std::vector<const TensorInfo*> infos;
  for (const graph::ValueId id : node.inputs) infos.push_back(id != graph::kNoValue ? &state_->inferred[id] : nullptr);
  std::vector<TensorInfo> inferred = outputs;
  if (!state_->status.ok()) return results;
  if (!state_->check(within(place, explain_axis_order(host, op, infos, outputs, host.infer(op, infos, inferred))))) {
    return results;
  }

  std::vector<Shape> input_shapes = shapes_of(infos);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    node.outputs.push_back(state_->add_value({place, outputs[i].with_strides({})}));
    state_->inferred.back() = inferred[i].with_strides({});
    results[i] = value_of(node.outputs.back());
  }
  state_->record.calls.push_back({std::move(node), std::move(input_shapes)});
  return results;
}

void Graph::output(const std::string& name, const Value& value) {
  if (!state_) return;
  const graph::ValueId id = id_of(value);
  if (!state_->check(id != graph::kNoValue ? Status() : invalid("an output has no value", "'", name, "'"))) return;
  state_->record.declared.outputs.push_back(id);
  state_->record.outputs.push_back({name, state_->inferred[id]});
}

Result<Model> Graph::model() const {
  return guarded([&]() -> Result<Model> {
    if (!state_) return invalid("the graph was moved from");
    TREFOIL_TRY(state_->status);
    if (state_->record.outputs.empty()) return invalid("the graph has no output");
    return detail::Access::model(std::make_shared<Record>(state_->record));
  });
}

}  // namespace trefoil
