#include "graph/graph.h"

#include <algorithm>

#include "backend/host_device.h"
#include "core/error.h"
#include "graph/control_flow.h"
#include "graph/passes/folding.h"
#include "graph/shapes/arithmetic.h"
#include "graph/shapes/inference.h"
#include "ops/fused_layer.h"
#include "ops/general.h"

namespace trefoil::graph {

Operation::Operation(const Binding& host, const Binding& opencl, const void* op,
                     std::shared_ptr<void> (*copy)(const void*))
    : host_(&host), opencl_(&opencl), copy_(copy), owned_(host.adopt(op)), parameters_(copy(op)) {}

const char* Operation::name() const {
  if (const auto* call = as<Call>()) return call->name.c_str();
  if (const auto* fused = as<ops::FusedLayer>()) {
    return std::visit([](const auto& layer) { return Operation(layer).name(); }, fused->layer);
  }
  if (const auto* evaluate = as<ops::Evaluate>()) return to_string(evaluate->formula);
  if (const auto* table = as<ops::Tabulate>()) return to_string(table->formula);
  if (const auto* gather = as<ops::Gather>(); gather != nullptr && gather->serves_scatter) return "Scatter";
  return host_->name;
}

ValueId Graph::add_value(Value value) {
  value.info = value.info.as_constant(static_cast<bool>(value.contents));
  static_cast<void>(budget.admit(value.info));
  static_cast<void>(budget.spend(sizeof value + value.name.size()));
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
}

void Graph::set_input(ValueId id, const InputExample& example) {
  values[id].info = example.info.as_constant(static_cast<bool>(example.contents));
  values[id].contents = example.contents;
  if (example.contents) return;
  inputs.push_back(id);
  SymbolicShape shape = example.info.shape();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if ((example.open_axes >> axis & 1) == 0) continue;
    const std::int32_t label = axis < example.labels.rank() ? example.labels[axis] : 0;
    Dim& variable = labelled_extents[{label, shape[axis].example()}];
    if (label == 0 || variable.is_fixed())
      variable = symbols->add_variable({Symbols::Kind::Extent, shape[axis].example()});
    shape[axis] = variable;
  }
  set_shape(id, shape);
}

Status Graph::add_node(Node node) {
  const auto is_open = [&](ValueId id) { return id != kNoValue && !values[id].open_shape.empty(); };
  const auto is_described = [&](ValueId id) { return values[id].info.has_shape(); };
  if (SymbolicShape(node.sizes).is_fixed()) node.sizes.clear();
  bool needs_symbolic_shapes = !node.sizes.empty() || std::any_of(node.inputs.begin(), node.inputs.end(), is_open);
  if (needs_symbolic_shapes && std::any_of(node.outputs.begin(), node.outputs.end(), is_described)) {
    // A shape that is given in numbers holds only for the example.
    needs_symbolic_shapes = false;
    for (const ValueId id : node.inputs) fix_shape(id);
  }

  std::vector<TensorInfo> results = output_infos(node);
  TREFOIL_TRY(node.operation.binding().infer(node.operation.parameters(), input_infos(node), results));
  for (std::size_t i = 0; i < results.size(); ++i) {
    values[node.outputs[i]].info = results[i];
    values[node.outputs[i]].depends_on_data = reads_data(node);
  }
  for (const std::vector<ValueId>* ids : {&node.inputs, &node.outputs}) {
    for (const ValueId id : *ids) TREFOIL_TRY(id != kNoValue ? budget.admit(values[id].info) : Status());
  }
  TREFOIL_TRY(budget.count_node());
  if (needs_symbolic_shapes) infer_symbolic_shapes(*this, node);

  TREFOIL_LET(is_folded, try_to_fold(*this, node));
  TREFOIL_LET(is_gone, is_folded ? Result<bool>(true) : try_to_trace(*this, node));
  if (is_gone) return {};
  for (const ValueId id : node.outputs) values[id].producer = static_cast<int>(nodes.size());
  nodes.push_back(std::move(node));
  return {};
}

Status Graph::add_host_node(Node node) {
  std::vector<TensorInfo> results = output_infos(node);
  TREFOIL_TRY(node.operation.binding().infer(node.operation.parameters(), input_infos(node), results));
  TREFOIL_TRY(budget.count_node());
  nodes.push_back(std::move(node));
  return budget.status();
}

std::vector<const TensorInfo*> Graph::input_infos(const Node& node) const {
  std::vector<const TensorInfo*> infos;
  for (const ValueId id : node.inputs) infos.push_back(id != kNoValue ? &values[id].info : nullptr);
  return infos;
}

std::vector<TensorInfo> Graph::output_infos(const Node& node) const {
  std::vector<TensorInfo> infos;
  for (const ValueId id : node.outputs) infos.push_back(values[id].info);
  return infos;
}

SymbolicShape Graph::shape_of(ValueId id) const {
  return values[id].open_shape.empty() ? values[id].info.shape() : values[id].open_shape;
}

InputExample Graph::example_of(ValueId id) const {
  InputExample example{values[id].info.as_constant(false)};
  const SymbolicShape& shape = values[id].open_shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    example.open_axes |= shape[axis].is_fixed() ? 0 : 1U << axis;
    example.labels.push_back(shape[axis].id() + 1);
  }
  return example;
}

bool Graph::has_guesses(ValueId id) const {
  const auto any_is_guess = [](const std::vector<Dim>& dims) {
    return std::any_of(dims.begin(), dims.end(), [](Dim dim) { return dim.is_guess(); });
  };
  return id != kNoValue && (any_is_guess(values[id].open_shape) || any_is_guess(values[id].elements));
}

bool Graph::reads_data(const Node& node) const {
  const auto is_data = [&](ValueId id) { return id != kNoValue && !values[id].contents && values[id].depends_on_data; };
  return std::any_of(node.inputs.begin(), node.inputs.end(), is_data) ||
         std::any_of(node.sizes.begin(), node.sizes.end(), [](Dim size) { return size.depends_on_data(); });
}

void Graph::set_shape(ValueId id, const SymbolicShape& shape) {
  for (const Dim extent : shape) Symbols::note_extent(extent);
  values[id].open_shape = shape.is_fixed() ? SymbolicShape() : shape;
}

void Graph::open_all_axes(ValueId id, const Node& node) {
  std::vector<Dim> sources = node.sizes;
  for (const ValueId input : node.inputs) {
    if (input != kNoValue)
      sources.insert(sources.end(), values[input].open_shape.begin(), values[input].open_shape.end());
  }
  Symbols::Symbol variable{Symbols::Kind::Extent};
  for (const Dim source : sources) {
    variable.depends_on_data |= source.depends_on_data();
    variable.is_guess |= source.is_guess();
  }
  SymbolicShape shape = values[id].info.shape();
  for (Dim& extent : shape) {
    variable.example = extent.example();
    extent = symbols->add_variable(variable);
  }
  set_shape(id, shape);
}

Status Graph::set_elements(ValueId id, const std::vector<Dim>& elements) {
  Value& value = values[id];
  if (!SymbolicShape(elements).is_fixed()) {
    value.literal = Literal::Elements;
    value.elements = elements;
    value.depends_on_data =
        std::any_of(elements.begin(), elements.end(), [](Dim dim) { return dim.depends_on_data(); });
    return budget.spend(elements.size() * sizeof(Dim));
  }
  TREFOIL_LET(memory, HostDevice::allocate_host(value.info.byte_size()));
  for (std::size_t i = 0; i < elements.size(); ++i) {
    store_element(value.info.data_type(), memory.base.get(), i, elements[i].example());
  }
  value.info = value.info.as_constant();
  value.contents = contents_in(memory);
  value.is_generated = true;
  return {};
}

bool Graph::assume(Dim condition) {
  const bool holds = condition.example() != 0;
  if (!condition.is_fixed()) guards.push_back(holds ? condition : equal(condition, 0));
  return holds;
}

std::int64_t Graph::expect(Dim dim) {
  if (!dim.is_fixed()) assume(equal(dim, dim.example()));
  return dim.example();
}

std::int64_t Graph::fix(Dim dim) {
  if (!dim.is_fixed()) ++times_fixed;
  return expect(dim);
}

void Graph::fix_shape(ValueId id) {
  if (id == kNoValue) return;
  for (const Dim extent : values[id].open_shape) fix(extent);
}

Observation& Graph::add_observation(ValueId id, Observation::Kind kind) {
  const std::string& name = values[id].name;
  return observations.emplace_back(Observation{kind, id, join({name, "#", observed_names[name]++})});
}

const std::vector<std::int64_t>* Graph::find_seen(const Observation& observation) const {
  if (seen == nullptr) return nullptr;
  const auto found = seen->find(observation.key);
  return found != seen->end() ? &found->second : nullptr;
}

}  // namespace trefoil::graph
