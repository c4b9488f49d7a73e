#include <trefoil/quantize.h>

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/guarded.h"
#include "graph/passes/half_precision.h"
#include "graph/passes/simplify.h"
#include "quantize/difference.h"
#include "quantize/probe.h"

namespace trefoil {
namespace {

using namespace quantization;
using graph::Node;

struct Pair {
  ValueId first;
  ValueId second;
  LayerDifference layer;
  DifferenceSums sums{};
};

Result<graph::Graph> layers_of(const Contender& contender) {
  TREFOIL_LET(graph,
              import_with_shapes(contender.model, contender.input_shapes, contender.context.backend() == Backend::Cpu));
  graph::simplify(graph);
  make_names_unique(graph);
  if (contender.half_precision) TREFOIL_TRY(graph::use_half_precision(graph, DataType::F16));
  return std::move(graph);
}

Status check_ports(const char* role, const graph::Graph& first, const graph::Graph& second,
                   std::vector<ValueId> graph::Graph::*ports) {
  const auto shapes = [&](const graph::Graph& graph) {
    std::string list;
    for (const ValueId id : graph.*ports) list += join({" ", graph.values[id].info.shape()});
    return list;
  };
  if (shapes(first) == shapes(second)) return {};
  return invalid("the models do not correspond", "the first has the ", role, shapes(first), " and the second",
                 shapes(second));
}

/// Finds the value of the second graph that plays the part of one in the first. They are asked for in order.
class Matcher {
 public:
  Matcher(const graph::Graph& first, const graph::Graph& second) : first_(first), second_(second) {
    for (const graph::Value& value : first.values) names_in_first_.insert(value.name);
    for (const Node& node : second.nodes) {
      for (const ValueId id : node.outputs) {
        by_name_.emplace(second.values[id].name, candidates_.size());
        candidates_.push_back({id, node.operation.name()});
      }
    }
  }

  ValueId counterpart(ValueId id, const std::string& op) {
    const auto output = std::find(first_.outputs.begin(), first_.outputs.end(), id);
    if (output != first_.outputs.end()) return second_.outputs[output - first_.outputs.begin()];

    const graph::Value& value = first_.values[id];
    const auto fits = [&](const Candidate& other) {
      return second_.values[other.id].info.shape() == value.info.shape();
    };
    const auto named = by_name_.find(value.name);
    if (named != by_name_.end() && fits(candidates_[named->second])) return take(named->second);
    for (std::size_t place = next_; place < candidates_.size(); ++place) {
      const Candidate& other = candidates_[place];
      if (other.op != op || !fits(other)) continue;
      return names_in_first_.count(second_.values[other.id].name) == 0 ? take(place) : kNoValue;
    }
    return kNoValue;
  }

 private:
  struct Candidate {
    ValueId id;
    std::string op;
  };

  ValueId take(std::size_t place) {
    next_ = place + 1;
    return candidates_[place].id;
  }

  const graph::Graph& first_;
  const graph::Graph& second_;
  std::set<std::string> names_in_first_;
  std::vector<Candidate> candidates_;
  std::map<std::string, std::size_t> by_name_;
  std::size_t next_ = 0;
};

std::vector<Pair> pair_layers(const graph::Graph& first, const graph::Graph& second) {
  std::vector<Pair> pairs;
  Matcher matcher(first, second);
  for (const Node& node : first.nodes) {
    for (const ValueId id : node.outputs) {
      const ValueId other = matcher.counterpart(id, node.operation.name());
      const bool is_output = std::count(first.outputs.begin(), first.outputs.end(), id) > 0;
      if (other != kNoValue) pairs.push_back({id, other, {first.values[id].name, node.operation.name(), is_output}});
    }
  }
  return pairs;
}

}  // namespace

Result<std::vector<LayerDifference>> compare_layers(const Contender& first, const Contender& second,
                                                    const Samples& samples) {
  return guarded([&]() -> Result<std::vector<LayerDifference>> {
    TREFOIL_TRY(check_samples(samples));
    TREFOIL_LET(first_graph, layers_of(first));
    TREFOIL_LET(second_graph, layers_of(second));
    TREFOIL_TRY(check_ports("inputs", first_graph, second_graph, &graph::Graph::inputs));
    TREFOIL_TRY(check_ports("outputs", first_graph, second_graph, &graph::Graph::outputs));
    std::vector<Pair> pairs = pair_layers(first_graph, second_graph);
    TREFOIL_LET(first_probe, Probe::make(first.context, first_graph));
    TREFOIL_LET(second_probe, Probe::make(second.context, second_graph));

    for (std::size_t index = 0; index < samples.count; ++index) {
      TREFOIL_TRY(first_probe.run(samples, index));
      TREFOIL_TRY(second_probe.run(samples, index));
      for (Pair& pair : pairs) {
        TREFOIL_LET(ours, first_probe.read(pair.first));
        TREFOIL_LET(theirs, second_probe.read(pair.second));
        for (std::size_t i = 0; i < ours.size(); ++i) pair.sums.add(ours[i], theirs[i]);
      }
      if (samples.progress) samples.progress(static_cast<double>(index + 1) / static_cast<double>(samples.count));
    }

    std::vector<LayerDifference> layers;
    for (const Pair& pair : pairs) {
      LayerDifference& layer = layers.emplace_back(pair.layer);
      layer.largest_error = pair.sums.largest_error();
      layer.sqnr_db = pair.sums.sqnr_db();
      layer.cosine = pair.sums.cosine();
    }
    return layers;
  });
}

}  // namespace trefoil
