#include "graph/decompositions/graph_kernel.h"

#include <algorithm>

#include "core/error.h"
#include "graph/lifetimes.h"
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

/// The kernel of one node, and where its tensors are.
struct Part {
  KernelPointer kernel;
  std::vector<Place> inputs;
  std::vector<Place> outputs;
  Place temporary;
  Place persistent;
  bool runs_once = false;
};

struct Schedule {
  std::vector<graph::Node> nodes;  ///< which keep the parameters of Lambdas alive
  std::vector<Part> parts;
  std::vector<graph::ArenaBlock> blocks;
  std::vector<Memory> constants;
  std::vector<Memory> borrowed;  ///< what the constants of a host lie in
  std::vector<bool> packs;       ///< by input
  WorkspaceSize workspace;
};

class PartArguments final : public Arguments {
 public:
  PartArguments(const Schedule& schedule, const Part& part, const Arguments& outer)
      : Arguments(outer), schedule_(schedule), part_(part), outer_(outer) {
    temporary = at(part.temporary);
    persistent = at(part.persistent);
  }

  Address input(std::size_t index) const override {
    return index < part_.inputs.size() ? at(part_.inputs[index]) : Address{};
  }
  Address output(std::size_t index) const override { return at(part_.outputs[index]); }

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
  const Part& part_;
  const Arguments& outer_;
};

class GraphKernel final : public Kernel {
 public:
  GraphKernel(const std::string& name, Schedule schedule) : Kernel(name), schedule_(std::move(schedule)) {}

  WorkspaceSize workspace() const override { return schedule_.workspace; }
  bool packs(std::size_t input) const override { return schedule_.packs[input]; }
  bool prepares_for_one_shape() const override { return true; }

  Status prepare(const Arguments& arguments) const override {
    for (const Part& part : schedule_.parts) {
      const PartArguments inner(schedule_, part, arguments);
      TREFOIL_TRY(part.kernel->prepare(inner));
      if (part.runs_once) TREFOIL_TRY(part.kernel->run(inner));
    }
    return {};
  }

  Status run(const Arguments& arguments) const override {
    for (const Part& part : schedule_.parts) {
      if (!part.runs_once) TREFOIL_TRY(part.kernel->run(PartArguments(schedule_, part, arguments)));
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
        roots_(graph::find_view_roots(graph)),
        places_(graph.values.size()),
        is_fixed_(graph.values.size()) {}

  Result<KernelPointer> make() && {
    find_fixed_values();
    place_ports();
    lifetimes_ = graph::extend_to_views(graph::find_lifetimes(graph_), roots_);
    schedule_.nodes = graph_.nodes;
    for (const graph::Node& node : graph_.nodes) {
      if (roots_[node.outputs[0]] == node.outputs[0]) TREFOIL_TRY(add_part(node.operation, node.inputs, node.outputs));
    }
    const std::uint64_t bytes = graph::place_blocks(schedule_.blocks);
    schedule_.workspace = {aligned_size(bytes), persistent_.size()};
    std::string name;
    Fallback fallback;
    for (const Part& part : schedule_.parts) {
      // Only one fallback is reported, and running on the host matters more than taking a slower kernel.
      if (fallback.reason.empty() || part.kernel->fallback().runs_on_host) fallback = part.kernel->fallback();
      if (part.runs_once || name.find(part.kernel->name()) != std::string::npos) continue;
      name += (name.empty() ? "" : " + ") + part.kernel->name();
    }
    return with_fallback(std::make_unique<GraphKernel>(name, std::move(schedule_)), std::move(fallback));
  }

 private:
  void find_fixed_values() {
    for (std::size_t id = 0; id < is_fixed_.size(); ++id) is_fixed_[id] = graph_.values[id].info.is_constant();
    const auto is_fixed = [&](ValueId id) { return id == kNoValue || is_fixed_[id]; };
    for (const graph::Node& node : graph_.nodes) {
      // Every run must write the outputs, and must report a bad index, also a constant one.
      if (std::count(graph_.outputs.begin(), graph_.outputs.end(), node.outputs[0]) > 0) continue;
      const auto* gather = node.operation.as<ops::Gather>();
      const bool may_fail = gather != nullptr && gather->range != IndexRange::Unchecked;
      for (const ValueId id : node.outputs) {
        is_fixed_[id] = !may_fail && std::all_of(node.inputs.begin(), node.inputs.end(), is_fixed);
      }
    }
  }

  // Each output is a view of a result, which is normally written straight into it. If the result is fixed, or is
  // already an input or another output, the output becomes a root of its own, so that its view runs as a copy.
  void place_ports() {
    for (const ValueId id : graph_.inputs) {
      if (id != kNoValue) places_[id] = {Place::Kind::Input, schedule_.packs.size()};
      schedule_.packs.push_back(id != kNoValue && is_fixed_[id]);
    }
    for (std::size_t index = 0; index < graph_.outputs.size(); ++index) {
      const ValueId id = graph_.outputs[index];
      if (is_fixed_[roots_[id]] || places_[roots_[id]].kind != Place::Kind::Nowhere) roots_[id] = id;
      places_[roots_[id]] = {Place::Kind::Output, index};
    }
  }

  Place reserve_persistent(std::size_t bytes) {
    return {Place::Kind::Persistent, persistent_.add(std::max<std::size_t>(bytes, 1))};
  }

  Place reserve_temporary(std::size_t bytes, graph::Lifetime lifetime) {
    schedule_.blocks.push_back({bytes, lifetime.first, lifetime.last});
    return {Place::Kind::Temporary, schedule_.blocks.size() - 1};
  }

  // `in_each_run` is false if only `prepare` reads the value.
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
      // The caller may free an input that this kernel packs, so `prepare` makes a copy for the runs to read.
      TREFOIL_LET(copy, kernel_for(graph::Operation(op::Reshape{value.info.shape()}), {roots_[id]}, {roots_[id]}));
      const Place kept = reserve_persistent(value.info.byte_size());
      schedule_.parts.push_back({std::move(copy), {place}, {kept}, {}, {}, /*runs_once=*/true});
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

  Status add_part(const graph::Operation& operation, const std::vector<ValueId>& inputs,
                  const std::vector<ValueId>& outputs) {
    TREFOIL_LET(kernel, kernel_for(operation, inputs, outputs));
    Part part{std::move(kernel), {}, {}, {}, {}, is_fixed_[outputs[0]]};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      TREFOIL_LET(place, inputs[i] != kNoValue ? read(inputs[i], !part.runs_once && !part.kernel->packs(i)) : Place{});
      part.inputs.push_back(place);
    }
    const auto reserve = [&](std::size_t bytes, graph::Lifetime lifetime) {
      return part.runs_once ? reserve_persistent(bytes) : reserve_temporary(bytes, lifetime);
    };
    for (const ValueId id : outputs) {
      if (places_[id].kind == Place::Kind::Nowhere) {
        places_[id] = reserve(graph_.values[id].info.byte_size(), lifetimes_[id]);
      }
      part.outputs.push_back(places_[id]);
    }
    const WorkspaceSize workspace = part.kernel->workspace();
    const int now = lifetimes_[outputs[0]].first;
    if (workspace.temporary > 0) part.temporary = reserve(workspace.temporary, {now, now});
    if (workspace.persistent > 0) part.persistent = reserve_persistent(workspace.persistent);
    schedule_.parts.push_back(std::move(part));
    return {};
  }

  const graph::Graph& graph_;
  Device& device_;
  std::vector<ValueId> roots_;  ///< the value whose bytes each value is
  std::vector<Place> places_;   ///< by root
  std::vector<bool> is_fixed_;  ///< the same in every run
  std::vector<graph::Lifetime> lifetimes_;
  WorkspaceLayout persistent_;
  Schedule schedule_;
};

}  // namespace

Result<KernelPointer> graph_kernel(const graph::Graph& graph, Device& device) {
  return Scheduler(graph, device).make();
}

}  // namespace trefoil::decompositions
