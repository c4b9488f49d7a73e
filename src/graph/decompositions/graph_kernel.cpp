#include "graph/decompositions/graph_kernel.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "graph/planning/arena.h"
#include "ops/general.h"
#include "runtime/staging.h"

namespace trefoil::decompositions {
namespace {

using graph::kNoValue;
using graph::ValueId;

struct Place {
  enum class Kind { Nowhere, Input, Output, Temporary, Persistent, Constant };
  Kind kind = Kind::Nowhere;
  std::size_t index = 0;  ///< of an input, output, temporary block or constant; an offset if it is persistent
};

struct Step {
  KernelPointer kernel;
  std::vector<Place> inputs;
  std::vector<Place> outputs;
  Place temporary;
  Place persistent;
  bool runs_once = false;
};

struct Schedule {
  std::vector<graph::Node> nodes;  ///< which keep the parameters of Lambdas alive
  std::vector<Step> steps;
  std::vector<graph::ArenaBlock> blocks;
  std::vector<Memory> constants;
  std::vector<Memory> borrowed;  ///< what the constants of a host lie in
  std::vector<bool> packs;       ///< by input
  WorkspaceSize workspace;
};

class StepArguments final : public Arguments {
 public:
  StepArguments(const Schedule& schedule, const Step& step, const Arguments& outer)
      : Arguments(outer), schedule_(schedule), step_(step), outer_(outer) {
    temporary = at(step.temporary);
    persistent = at(step.persistent);
  }

  Address input(std::size_t index) const override {
    return index < step_.inputs.size() ? at(step_.inputs[index]) : Address{};
  }
  Address output(std::size_t index) const override { return at(step_.outputs[index]); }

 private:
  Address at(Place place) const {
    // clang-format off
    switch (place.kind) {
      case Place::Kind::Input: return outer_.input(place.index);
      case Place::Kind::Output: return outer_.output(place.index);
      case Place::Kind::Temporary: return outer_.temporary + schedule_.blocks[place.index].offset;
      case Place::Kind::Persistent: return outer_.persistent + place.index;
      case Place::Kind::Constant: return schedule_.constants[place.index].address();
      default: return {};
    }
    // clang-format on
  }

  const Schedule& schedule_;
  const Step& step_;
  const Arguments& outer_;
};

class GraphKernel final : public Kernel {
 public:
  GraphKernel(const std::string& name, Schedule schedule) : Kernel(name), schedule_(std::move(schedule)) {}

  WorkspaceSize workspace() const override { return schedule_.workspace; }
  bool packs(std::size_t input) const override { return schedule_.packs[input]; }
  bool prepares_for_one_shape() const override { return true; }

  Status prepare(const Arguments& arguments) const override {
    for (const Step& step : schedule_.steps) {
      const StepArguments inner(schedule_, step, arguments);
      TREFOIL_TRY(step.kernel->prepare(inner));
      if (step.runs_once) TREFOIL_TRY(step.kernel->run(inner));
    }
    return {};
  }

  Status run(const Arguments& arguments) const override {
    for (const Step& step : schedule_.steps) {
      if (!step.runs_once) TREFOIL_TRY(step.kernel->run(StepArguments(schedule_, step, arguments)));
    }
    return {};
  }

 private:
  Schedule schedule_;
};

class Scheduler {
 public:
  Scheduler(const graph::Graph& graph, Device& device)
      : graph_(graph),
        device_(device),
        roots_(graph.values.size()),
        places_(graph.values.size()),
        is_fixed_(graph.values.size()) {}

  Result<KernelPointer> make() && {
    find_roots();
    schedule_.nodes = graph_.nodes;
    for (const graph::Node& node : graph_.nodes) {
      if (roots_[node.outputs[0]] == node.outputs[0]) TREFOIL_TRY(add_step(node.operation, node.inputs, node.outputs));
    }
    const std::uint64_t bytes = graph::place_blocks(schedule_.blocks);
    schedule_.workspace = {aligned_size(bytes), persistent_.size()};
    std::string name;
    Fallback fallback;
    for (const Step& step : schedule_.steps) {
      // A step that is beyond the device matters more than one that took another kernel.
      if (fallback.reason.empty() || step.kernel->fallback().runs_on_host) fallback = step.kernel->fallback();
      if (step.runs_once || name.find(step.kernel->name()) != std::string::npos) continue;
      name += (name.empty() ? "" : " + ") + step.kernel->name();
    }
    return with_fallback(std::make_unique<GraphKernel>(name, std::move(schedule_)), std::move(fallback));
  }

 private:
  // A reshape is its input. A result that changes between runs is written straight to its output, and any other copied.
  void find_roots() {
    std::iota(roots_.begin(), roots_.end(), 0);
    for (std::size_t id = 0; id < is_fixed_.size(); ++id) is_fixed_[id] = graph_.values[id].info.is_constant();
    for (const ValueId id : graph_.inputs) {
      if (id != kNoValue) places_[id] = {Place::Kind::Input, schedule_.packs.size()};
      schedule_.packs.push_back(id != kNoValue && is_fixed_[id]);
    }
    for (const graph::Node& node : graph_.nodes) {
      const auto output = std::find(graph_.outputs.begin(), graph_.outputs.end(), node.outputs[0]);
      const ValueId first = node.inputs[0];
      if (output == graph_.outputs.end()) {
        const auto is_fixed = [&](ValueId id) { return id == kNoValue || is_fixed_[id]; };
        // Every run must report a bad index, also a constant one.
        const auto* gather = node.operation.as<ops::Gather>();
        const bool may_fail = gather != nullptr && gather->range != IndexRange::Unchecked;
        for (const ValueId id : node.outputs) {
          is_fixed_[id] = !may_fail && std::all_of(node.inputs.begin(), node.inputs.end(), is_fixed);
        }
        if (node.operation.binding().sharing == Sharing::SameBytes) roots_[node.outputs[0]] = roots_[first];
        continue;
      }
      if (!is_fixed_[first] && places_[roots_[first]].kind == Place::Kind::Nowhere) roots_[*output] = roots_[first];
      places_[roots_[*output]] = {Place::Kind::Output, static_cast<std::size_t>(output - graph_.outputs.begin())};
    }
  }

  int now() const { return static_cast<int>(schedule_.steps.size()); }

  Place reserve(std::size_t bytes, bool lasts) {
    if (lasts) return {Place::Kind::Persistent, persistent_.add(std::max<std::size_t>(bytes, 1))};
    schedule_.blocks.push_back({bytes, now(), now()});
    return {Place::Kind::Temporary, schedule_.blocks.size() - 1};
  }

  // `in_each_run` unless only `prepare` reads it.
  Result<Place> read(ValueId id, bool in_each_run) {
    const graph::Value& value = graph_.values[roots_[id]];
    Place& place = places_[roots_[id]];
    if (value.contents && place.kind == Place::Kind::Nowhere) {
      TREFOIL_LET(host, value.contents());
      TREFOIL_LET(uploaded, device_.constant(host.base.get(), value.info.byte_size()));
      place = {Place::Kind::Constant, schedule_.constants.size()};
      schedule_.constants.push_back(uploaded);
      if (device_.is_host()) schedule_.borrowed.push_back(host);
    } else if (place.kind == Place::Kind::Input && is_fixed_[id] && in_each_run) {
      // Having said that it packs an input, a kernel may not read it again.
      TREFOIL_LET(copy, kernel_for(graph::Operation(op::Reshape{value.info.shape()}), {roots_[id]}, {roots_[id]}));
      const Place kept = reserve(value.info.byte_size(), /*lasts=*/true);
      schedule_.steps.push_back({std::move(copy), {place}, {kept}, {}, {}, /*runs_once=*/true});
      place = kept;
    }
    return place;
  }

  Result<KernelPointer> kernel_for(const graph::Operation& operation, const std::vector<ValueId>& inputs,
                                   const std::vector<ValueId>& outputs) const {
    std::vector<TensorInfo> infos(inputs.size());
    std::vector<const TensorInfo*> pointers(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] != kNoValue) {
        pointers[i] = &(infos[i] = graph_.values[inputs[i]].info.as_constant(is_fixed_[inputs[i]]));
      }
    }
    return make_kernel(operation.binding(device_.backend()), operation.parameters(), device_, pointers,
                       graph_.output_infos({operation, {}, outputs}), /*isolate_outputs=*/false);
  }

  Status add_step(const graph::Operation& operation, const std::vector<ValueId>& inputs,
                  const std::vector<ValueId>& outputs) {
    TREFOIL_LET(kernel, kernel_for(operation, inputs, outputs));
    Step step{std::move(kernel), {}, {}, {}, {}, is_fixed_[outputs[0]]};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      TREFOIL_LET(place, inputs[i] != kNoValue ? read(inputs[i], !step.runs_once && !step.kernel->packs(i)) : Place{});
      step.inputs.push_back(place);
    }
    for (const Place& place : step.inputs) {
      if (place.kind == Place::Kind::Temporary) schedule_.blocks[place.index].last = now();
    }
    for (const ValueId id : outputs) {
      if (places_[id].kind == Place::Kind::Nowhere) {
        places_[id] = reserve(graph_.values[id].info.byte_size(), step.runs_once);
      }
      step.outputs.push_back(places_[id]);
    }
    const WorkspaceSize workspace = step.kernel->workspace();
    if (workspace.temporary > 0) step.temporary = reserve(workspace.temporary, step.runs_once);
    if (workspace.persistent > 0) step.persistent = reserve(workspace.persistent, /*lasts=*/true);
    schedule_.steps.push_back(std::move(step));
    return {};
  }

  const graph::Graph& graph_;
  Device& device_;
  std::vector<ValueId> roots_;  ///< the value whose bytes each value is
  std::vector<Place> places_;   ///< by root
  std::vector<bool> is_fixed_;  ///< the same in every run
  WorkspaceLayout persistent_;
  Schedule schedule_;
};

}  // namespace

Result<KernelPointer> graph_kernel(const graph::Graph& graph, Device& device) {
  return Scheduler(graph, device).make();
}

}  // namespace trefoil::decompositions
