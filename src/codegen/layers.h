// A graph as a list of kernel calls, with what the memory planner needs to know about each.
#pragma once

#include <map>
#include <optional>

#include "codegen/target.h"
#include "graph/graph.h"

namespace trefoil::codegen {

using graph::kNoValue;
using graph::ValueId;

/// A Plain layer needs no scratch. Whether it has a tuned kernel is settled as its call is written.
enum class Method { Plain, TunedConvolution, TunedWideConvolution, TunedDepthwise, TunedRecurrent, Hook };

struct Layer {
  const graph::Node* node = nullptr;
  std::vector<Plan> plans;
  Method method = Method::Plain;
  std::int32_t scratch_bytes = 0;
  /// Whether it may run the reference kernel instead, when nothing else meets a limit on RAM.
  bool may_go_without_scratch = false;
  std::int64_t lead_for_scratch = 0;  ///< the part of a lead that it then does not need

  /// If it can make its output a row at a time: the rows of each computed input that one row needs.
  std::optional<WindowAxis> rows;
  /// If its output may lie over an input that dies with it: how many bytes sooner it must start. By input.
  std::vector<std::optional<std::int64_t>> leads;

  /// Whether each output element needs just the inputs at its own place.
  bool is_elementwise = false;
};

struct LayerList {
  const graph::Graph* graph = nullptr;
  std::vector<Layer> layers;
  /// The value whose bytes each value is: itself, unless it is a reshape.
  std::vector<ValueId> roots;
  /// By root: the last layer that needs it. It is one past the layers for an output, and -1 for an unread input.
  std::vector<std::ptrdiff_t> last_use;
  std::map<ValueId, std::size_t> states;  ///< the place of each in the graph's list

  const TensorInfo& info(ValueId id) const { return graph->values[id].info; }
  bool is_constant(ValueId id) const { return static_cast<bool>(graph->values[roots[id]].contents); }
  /// Its place in the graph's states, if it is one before a run.
  std::optional<std::size_t> state(ValueId id) const;
  /// False for constants and states, which have static storage, and for an optional input that is left out.
  bool is_in_arena(ValueId id) const { return id != kNoValue && !is_constant(id) && !state(id); }
};

const micro::Layout& layout_of(const Target& target, const ConvolutionPlan& plan);

/// `graph` must outlive the result.
LayerList make_layers(const graph::Graph& graph, const Target& target);

/// The plans of an element-wise layer for one row of its output.
std::vector<Plan> row_plans(const LayerList& list, const Layer& layer);

}  // namespace trefoil::codegen
