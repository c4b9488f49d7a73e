#include "graph/planning/schedule.h"

#include <algorithm>
#include <set>

#include "graph/control_flow.h"
#include "graph/dataflow.h"
#include "graph/signature.h"

namespace trefoil::graph {
namespace {

constexpr int kBeforeTheRun = -1;

// By symbol, the greatest number that `of_variable` gives for any variable in it.
template <class OfVariable>
std::vector<int> latest_in_each_symbol(const Graph& graph, const OfVariable& of_variable) {
  std::vector<int> latest(graph.symbols->size());
  for (int id = 0; id < static_cast<int>(latest.size()); ++id) {
    latest[id] = of_variable(id);
    for (const int operand : graph.symbols->operands_of(id)) latest[id] = std::max(latest[id], latest[operand]);
  }
  return latest;
}

int latest_of(const std::vector<Dim>& dims, const std::vector<int>& by_symbol) {
  int latest = kBeforeTheRun;
  for (const Dim dim : dims) latest = dim.is_fixed() ? latest : std::max(latest, by_symbol[dim.id()]);
  return latest;
}

void sign_dims(std::string& key, const std::vector<Dim>& dims) {
  sign(key, dims.size());
  for (const Dim dim : dims) {
    sign(key, dim.id());
    sign(key, dim.example());
  }
}

class ScheduleMaker {
 public:
  ScheduleMaker(const Graph& graph, Schedule& schedule)
      : graph_(graph), schedule_(schedule), sources_(variable_sources(graph)), steps_before_(graph.values.size()) {
    for (std::size_t step = 0; step < graph.nodes.size(); ++step) {
      for (const ValueId id : graph.nodes[step].outputs) steps_before_[id] = static_cast<int>(step + 1);
    }
    schedule.descriptor_of.assign(graph.values.size(), -1);
    schedule.observation_of.assign(graph.values.size(), -1);
    schedule.stage_of.assign(graph.values.size(), 0);
    schedule.new_axes.assign(graph.values.size(), 0);
    for (ValueId id = 0; id < static_cast<ValueId>(graph.values.size()); ++id) {
      const SymbolicShape& shape = graph.values[id].open_shape;
      for (int axis = 0; axis < shape.rank(); ++axis) {
        if (!shape[axis].is_fixed() && sources_[shape[axis].id()] == id) schedule.new_axes[id] |= 1U << axis;
      }
    }
    for (std::size_t i = 0; i < graph.observations.size(); ++i) {
      const Observation& observation = graph.observations[i];
      if (observation.kind == Observation::Kind::Shape)
        schedule.observation_of[observation.value] = static_cast<int>(i);
    }
  }

  void make(bool shares_kernels) {
    cut_into_stages();
    for (const ValueId id : graph_.inputs) describe(id);
    for (Schedule::Stage& stage : schedule_.stages) group_nodes(stage, shares_kernels);
    place_observations();
    place_guards();
    place_blocks_in_stages();
  }

 private:
  bool is_observed(int symbol) const {
    return (*graph_.symbols)[symbol].kind == Symbols::Kind::Observed && sources_[symbol] != kNoValue;
  }

  // A stage lasts until a node needs a number that was not known when the stage began.
  void cut_into_stages() {
    const std::vector<int> known_after = latest_in_each_symbol(
        graph_, [&](int id) { return is_observed(id) ? steps_before_[sources_[id]] : kBeforeTheRun; });
    const auto needed_by = [&](ValueId id) {
      if (id == kNoValue) return kBeforeTheRun;
      const Value& value = graph_.values[id];
      return std::max(latest_of(value.open_shape, known_after),
                      value.literal == Literal::Elements ? latest_of(value.elements, known_after) : kBeforeTheRun);
    };
    std::vector<Schedule::Stage>& stages = schedule_.stages;
    stages.emplace_back();
    int known = kBeforeTheRun;
    const auto require = [&](int needed, int step) {
      if (needed > known) stages.push_back({step, step});
      known = needed > known ? step : known;
    };
    for (const Node& node : graph_.nodes) {
      int needed = latest_of(node.sizes, known_after);
      for (const ValueId id : node.inputs) needed = std::max(needed, needed_by(id));
      for (const ValueId id : node.outputs) {
        // A loop or a branch does not wait for the extents that it is about to give.
        const SymbolicShape& shape = graph_.values[id].open_shape;
        for (int axis = 0; axis < shape.rank(); ++axis) {
          if ((schedule_.new_axes[id] >> axis & 1) == 0)
            needed = std::max(needed, latest_of({shape[axis]}, known_after));
        }
      }
      require(needed, stages.back().end_node);
      ++stages.back().end_node;
      for (const ValueId id : node.outputs) schedule_.stage_of[id] = static_cast<int>(stages.size() - 1);
    }
    for (const Observation& observation : graph_.observations) {
      require(latest_of(observation.dims, known_after), stages.back().end_node);
    }
  }

  // The first stage that is planned once so many nodes have run.
  int stage_after(int steps) const {
    const auto is_too_early = [&](const Schedule::Stage& stage) { return stage.first_node < steps; };
    const std::vector<Schedule::Stage>& stages = schedule_.stages;
    return static_cast<int>(std::partition_point(stages.begin() + 1, stages.end(), is_too_early) - stages.begin());
  }

  int describe(ValueId id) {
    if (id == kNoValue) return -1;
    int& descriptor = schedule_.descriptor_of[id];
    if (descriptor >= 0) return descriptor;
    const Value& value = graph_.values[id];
    std::string key;
    sign_elements(key, value.info);
    sign(key, value.info.shape());
    sign_dims(key, value.open_shape);
    sign_dims(key, value.strides);
    const auto [place, is_new] = descriptors_.emplace(std::move(key), schedule_.described.size());
    if (is_new) schedule_.described.push_back(id);
    return descriptor = place->second;
  }

  void group_nodes(Schedule::Stage& stage, bool shares_kernels) {
    std::map<std::string, int> groups;
    stage.first_group = static_cast<int>(schedule_.groups.size());
    for (int step = stage.first_node; step < stage.end_node; ++step) {
      const Node& node = graph_.nodes[step];
      std::string key;
      sign(key, shares_kernels && node.operation.as<Call>() == nullptr ? -1 : step);
      sign(key, schedule_.memory.is_free(step));
      sign(key, node.operation);
      sign_dims(key, node.sizes);
      for (const ValueId id : node.inputs) {
        const bool is_new_literal =
            id != kNoValue && graph_.values[id].literal != Literal::No && schedule_.descriptor_of[id] < 0;
        if (is_new_literal) {
          stage.literals.push_back(id);
          schedule_.stage_of[id] = schedule_.stage_of[node.outputs[0]];
        }
        sign(key, describe(id));
      }
      for (const ValueId id : node.outputs) sign(key, describe(id));
      const auto [place, is_new] = groups.emplace(std::move(key), schedule_.groups.size());
      if (is_new) {
        schedule_.groups.push_back({{}, schedule_.size_count});
        schedule_.size_count += node.sizes.size();
      }
      schedule_.groups[place->second].nodes.push_back(step);
      schedule_.group_of.push_back(place->second);
    }
    stage.end_group = static_cast<int>(schedule_.groups.size());
  }

  void place_observations() {
    for (std::size_t i = 0; i < graph_.observations.size(); ++i) {
      const Observation& observation = graph_.observations[i];
      if (observation.kind != Observation::Kind::Elements) continue;
      schedule_.stages[stage_after(steps_before_[observation.value])].observations.push_back(static_cast<int>(i));
    }
  }

  void place_guards() {
    const std::vector<int> stage_of_symbol = latest_in_each_symbol(graph_, [&](int id) {
      if (sources_[id] == kNoValue) return 0;
      return is_observed(id) ? stage_after(steps_before_[sources_[id]]) : schedule_.stage_of[sources_[id]];
    });
    std::set<int> placed;
    for (const Dim guard : graph_.guards) {
      if (!guard.is_fixed() && placed.insert(guard.id()).second)
        schedule_.stages[stage_of_symbol[guard.id()]].guards.push_back(guard);
    }
  }

  int stage_of_step(int step) const {
    const auto has_ended = [&](const Schedule::Stage& stage) { return stage.end_node <= step; };
    const std::vector<Schedule::Stage>& stages = schedule_.stages;
    return static_cast<int>(std::partition_point(stages.begin(), stages.end() - 1, has_ended) - stages.begin());
  }

  void place_blocks_in_stages() {
    for (ValueId root = 0; root < static_cast<ValueId>(graph_.values.size()); ++root) {
      const Lifetime& lifetime = schedule_.memory.lifetime(root);
      if (lifetime.is_empty() || graph_.values[root].contents) continue;
      const bool is_computed = steps_before_[root] > 0;
      const int first = is_computed ? stage_of_step(lifetime.first) : schedule_.stage_of[root];
      const bool is_own = schedule_.memory.stands_alone(root) || first != stage_of_step(lifetime.last);
      (is_own ? schedule_.stages[first].own_blocks : schedule_.stages[first].arena_blocks).push_back(root);
    }
  }

  const Graph& graph_;
  Schedule& schedule_;
  std::vector<ValueId> sources_;
  std::vector<int> steps_before_;  ///< by value, how many nodes must have run for it to exist
  std::map<std::string, int> descriptors_;
};

}  // namespace

Schedule::Schedule(const Graph& graph, bool shares_kernels) : memory(graph) {
  ScheduleMaker(graph, *this).make(shares_kernels);
}

}  // namespace trefoil::graph
