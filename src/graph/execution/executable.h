#pragma once

#include "graph/execution/copier.h"
#include "graph/execution/program.h"

namespace trefoil::graph {

/// A model, or a graph inside one, that can run on any shapes and values. It has the ports and the state, and one
/// Program at a time.
///
/// The graph is imported once, with open axes wherever the inputs' examples say so. Where that graph does not hold,
/// the model is imported again for the shapes and values in hand, and each axis that has changed is open from then on.
/// So a wrong assumption costs time once, and nobody has to declare in advance what may change.
class Executable {
 public:
  /// Inputs that are constant come last, and get no port. `depth` is as in Request.
  Executable(Environment& environment, Subgraph source, std::vector<InputExample> inputs, std::vector<Port> outputs,
             std::vector<Tie> ties = {}, int depth = 0);
  /// For one graph and its example shapes only.
  Executable(Environment& environment, std::shared_ptr<const PreparedGraph> graph);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable() = default;

  /// Makes the next `reshape` try this graph, before it imports one.
  void start_from(std::shared_ptr<const PreparedGraph> graph) { given_graph_ = std::move(graph); }

  const Port& input(std::size_t index) const { return inputs_[index]; }
  const Port& output(std::size_t index) const { return outputs_[index]; }
  /// What the next `reshape` or `run` is for. A run sets those that are tied.
  const TensorInfo& wanted_input(std::size_t index) const { return wanted_[index]; }
  void set_input(std::size_t index, const TensorInfo& info) {
    wanted_[index] = info.as_constant(false);
    is_reshaped_ = false;
  }
  /// Those that the program is planned for, with the axes that are open by now.
  std::vector<InputExample> planned_inputs() const;

  /// A failure leaves the ports and the program as they were.
  Status reshape();
  Status run(Timing* timing = nullptr);
  /// Gives the model's own variables their initial values in the next run, so that this need not wait for a device.
  void reset_variables();
  bool has_variables() const { return !variables_.empty(); }

  /// Only after a `reshape`.
  const Program& program() const { return *program_; }
  /// Changes whenever the program's nodes might.
  std::pair<std::uint64_t, std::uint64_t> version() const { return {imports_, program_->version()}; }

 private:
  /// One of Graph::states. Their ports follow the graph's own.
  struct Variable {
    Memory initial;
    Memory initial_on_host;  ///< which a host device borrows
    Copier copier;
    bool needs_reset = true;
  };

  std::vector<InputExample> examples() const;
  Status undoing_failure(const std::function<Status()>& change);
  Status reshape_or_import();
  Result<std::shared_ptr<const PreparedGraph>> import(std::vector<InputExample> inputs, const Seen* seen);
  Status import_and_adopt(const Seen* seen);
  Status adopt(const std::shared_ptr<const PreparedGraph>& prepared, bool keeps_state);
  Status start_variables();
  void advance(const Tie& tie);

  Environment& environment_;
  Subgraph source_;
  std::vector<InputExample> examples_;  ///< of the last import
  std::size_t input_count_;
  std::size_t output_count_;
  std::vector<Tie> ties_;
  int depth_;
  std::shared_ptr<const PreparedGraph> given_graph_;

  std::vector<TensorInfo> wanted_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<Variable> variables_;
  MemoryShare share_;
  std::unique_ptr<Program> program_;
  std::uint64_t imports_ = 0;
  bool needs_fixed_shapes_ = false;
  bool is_reshaped_ = false;  ///< The program and the ports suit `wanted_`, so a run can start at once.
};

}  // namespace trefoil::graph
