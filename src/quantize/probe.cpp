#include "quantize/probe.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/dispatch.h"
#include "core/error.h"
#include "graph/model_source.h"
#include "graph/passes/expand_layers.h"
#include "graph/passes/folding.h"
#include "graph/passes/isolate.h"
#include "graph/passes/keep_integer_weights.h"

namespace trefoil::quantization {
namespace {

/// Inputs, outputs, states, and then the results of the nodes in order.
std::vector<ValueId> visible_values(const graph::Graph& graph) {
  std::vector<ValueId> ids;
  std::set<ValueId> seen;
  const auto add = [&](const std::vector<ValueId>& more) {
    std::copy_if(more.begin(), more.end(), std::back_inserter(ids), [&](ValueId id) { return seen.insert(id).second; });
  };
  add(graph.inputs);
  add(graph.outputs);
  for (const graph::State& state : graph.states) add({state.current});
  for (const graph::Node& node : graph.nodes) add(node.outputs);
  return ids;
}

}  // namespace

Status check_samples(const Samples& samples) {
  if (samples.count == 0) return invalid("there are no samples");
  return samples.fill ? Status() : invalid("the samples have no fill callback");
}

Result<graph::Graph> import_with_shapes(const Model& model, const std::vector<Shape>& input_shapes, bool is_for_cpu) {
  NetworkOptions options;
  options.input_shapes = input_shapes;
  TREFOIL_LET(graph, import_graph(model, options, is_for_cpu));
  TREFOIL_TRY(graph::expand_layers(graph));
  // The import leaves costly constants to each run, but only weights that are constant can be quantised.
  for (graph::Node& node : std::exchange(graph.nodes, {})) {
    TREFOIL_LET(is_folded, graph::try_to_fold(graph, node));
    if (!is_folded) graph.nodes.push_back(std::move(node));
  }
  return std::move(graph);
}

void make_names_unique(graph::Graph& graph) {
  std::map<std::string, int> uses;
  std::vector<ValueId> ids = visible_values(graph);
  std::sort(ids.begin() + static_cast<std::ptrdiff_t>(graph.inputs.size()), ids.end(), [&](ValueId a, ValueId b) {
    const auto is_inner = [&](ValueId id) { return std::count(graph.outputs.begin(), graph.outputs.end(), id) == 0; };
    return std::pair(is_inner(a), a) < std::pair(is_inner(b), b);
  });
  for (const ValueId id : ids) {
    std::string& name = graph.values[id].name;
    const std::string wanted = name.empty() ? "unnamed" : name;
    for (name = wanted; !uses.emplace(name, 1).second;) name = join({wanted, "#", ++uses[wanted]});
  }
}

Result<Probe> Probe::make(const Context& context, graph::Graph graph) {
  const std::vector<ValueId> all = visible_values(graph);
  return make(context, std::move(graph), all);
}

Result<Probe> Probe::make(const Context& context, graph::Graph graph, const std::vector<ValueId>& kept) {
  Probe probe;
  graph.outputs.clear();
  for (const ValueId id : kept) {
    if (probe.places_.emplace(id, graph.outputs.size()).second) graph.outputs.push_back(id);
  }
  probe.input_count_ = graph.inputs.size();
  // Of all that a network does for speed, only this changes results by more than their last bits.
  if (context.backend() == Backend::Cpu)
    TREFOIL_TRY(graph::keep_integer_weights(graph, *detail::Access::device(context)));
  graph::isolate_ports(graph);
  graph::Placement placement = graph::required_places(context, graph);
  probe.environment_ = std::make_unique<graph::Environment>(context, NetworkOptions(), graph.budget.limits());
  probe.executable_ = std::make_unique<graph::Executable>(
      *probe.environment_,
      std::make_shared<const graph::PreparedGraph>(graph::PreparedGraph{std::move(graph), std::move(placement)}));
  TREFOIL_TRY(probe.executable_->reshape());
  return probe;
}

Status Probe::run(const Samples& samples, std::size_t index) {
  std::vector<std::vector<std::byte>> elements;
  std::vector<LambdaTensor<void>> inputs;
  inputs.reserve(input_count_);
  for (std::size_t i = 0; i < input_count_; ++i) {
    const TensorInfo& info = executable_->input(i)->info;
    inputs.push_back({&info, elements.emplace_back(info.byte_size()).data()});
  }
  TREFOIL_TRY(samples.fill(index, inputs));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    TREFOIL_TRY(Access::tensor(executable_->input(i)).write(elements[i].data(), elements[i].size()));
  }
  return executable_->run();
}

Result<Span<const float>> Probe::read(ValueId id) {
  const Tensor tensor = Access::tensor(executable_->output(places_.at(id)));
  const TensorInfo& info = tensor.info();
  stored_.resize(info.byte_size());
  reals_.resize(info.element_count());
  TREFOIL_TRY(tensor.read(stored_.data(), stored_.size()));
  const float scale = info.quantization().scale() > 0 ? info.quantization().scale() : 1;
  const auto zero_point = static_cast<float>(info.quantization().zero_point());
  with_element_type(info.data_type(), [&](auto element) {
    const auto* stored = reinterpret_cast<const decltype(element)*>(stored_.data());
    for (float& real : reals_) real = (static_cast<float>(*stored++) - zero_point) * scale;
  });
  return Span<const float>(reals_);
}

}  // namespace trefoil::quantization
