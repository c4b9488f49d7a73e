#pragma once

#include "graph/execution/call_steps.h"
#include "graph/execution/twins.h"
#include "graph/work.h"

namespace trefoil::graph {

/// A graph after all passes, with the side of each node. It never changes, so clones share it.
struct PreparedGraph {
  Graph graph;
  Placement placement;
};

/// Asks a run to wait after each node, and to give its milliseconds.
struct Timing {
  bool includes_transfers = true;
  std::vector<double> milliseconds{};
};

/// One graph on a device, for whichever shapes its guards allow: its kernels, weights and memory.
class Program {
 public:
  /// There are ports for all of the graph's inputs and outputs. `depth` is as in Request.
  Program(Environment& environment, MemoryShare& share, std::shared_ptr<const PreparedGraph> prepared,
          std::vector<Port> inputs, std::vector<Port> outputs, int depth);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() = default;

  /// Plans the first stage for these inputs, and describes the ports and gives them memory. Where an input keeps its
  /// shape, it keeps its contents. A failure leaves all as it was, but for the ports.
  Status reshape(Span<const TensorInfo> inputs);
  const TensorInfo& planned_input(std::size_t index) const { return descriptors_[graph().inputs[index]]; }
  bool is_planned_for(Span<const TensorInfo> inputs) const;
  /// Packs the weights of the later stages, for the shapes that the import guessed, so that the first run need not.
  Status rehearse();
  Status run(Timing* timing);

  /// Whether the last failure was that the graph does not hold for these shapes or values. Another import may.
  bool is_outdated() const { return is_outdated_; }
  /// Adds what the last run observed.
  void report(Seen& seen);

  /// The nodes as they were before placement divided and reordered them. A Timing counts them in the same way.
  std::size_t listed_nodes() const;
  std::vector<Network::Node> describe_nodes() const;
  /// For the shapes of the last run, which may depend on values that the import could only guess.
  Work work(int step) const;
  /// Changes whenever those might.
  std::uint64_t version() const { return version_; }

  const std::shared_ptr<const PreparedGraph>& prepared() const { return prepared_; }
  const Graph& graph() const { return prepared_->graph; }
  const Schedule& schedule() const { return schedule_; }
  const Buffers& buffers() const { return buffers_; }

 private:
  struct Step {
    int group = 0;
    int member = 0;  ///< its place in its group
    FixedArguments arguments{};
    std::string place{};  ///< its operator and name, for errors
    std::unique_ptr<CallStep> call{};
    std::vector<CallStep::Input> call_inputs{};
  };
  /// A kernel's argument that lies outside the arena.
  struct Movable {
    Address* argument;
    Buffers::Location location;
  };
  struct StageState {
    bool needs_layout = true;
    bool needs_binding = true;
    bool needs_patching = false;  ///< only its movable arguments have moved
    std::optional<std::uint64_t> literals_version{};
  };

  // planning.cpp
  Status plan_first_stage(Span<const TensorInfo> inputs);
  Status take_inputs(Span<const TensorInfo> inputs);
  Status plan_kernels(int stage);
  Status plan_call(int step);
  Status plan(int stage);
  Status fit_ports();
  Status fit_input(std::size_t index, std::size_t bytes);
  Status outdated(const Status& cause);

  // program.cpp
  const NodeWeights& weights_of(int step) const;
  CallStep::Arguments call_arguments(int step, bool has_memory);
  Status check_ports() const;
  void list_work(int stage);
  Status bind(int stage);
  Status bind_step(int stage, int index);
  Status write_literals(int stage);
  Status observe_elements(int stage);
  Status run_call(int step);
  Status run_step(int stage, int index, Timing* timing);
  Status run_stage(int stage, Timing* timing);

  Environment& environment_;
  std::shared_ptr<const PreparedGraph> prepared_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  Schedule schedule_;
  Descriptors descriptors_;
  Kernels kernels_;
  Buffers buffers_;
  Twins twins_;
  std::vector<Step> steps_;
  std::vector<StageState> stages_;
  std::vector<std::vector<Movable>> movables_;   ///< by stage
  std::vector<std::vector<int>> working_steps_;  ///< by stage, all but the views
  std::vector<bool> is_observed_;                ///< by observation, in the last run
  bool is_planned_ = false;
  bool is_outdated_ = false;
  std::uint64_t version_ = 0;
};

}  // namespace trefoil::graph
