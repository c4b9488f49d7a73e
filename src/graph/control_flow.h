// Nodes that run other graphs.
//
// Such a graph is kept as the function that imports it, as its inputs' shapes, and even their ranks, may be known only
// when it is called. It is imported once on trial, with the caller's examples, which checks it and shows what it gives.
#pragma once

#include <trefoil/network.h>

#include "graph/graph.h"

namespace trefoil::graph {

/// What a graph is imported for.
struct Request {
  /// An empty graph with this request's budget.
  Graph start_graph() const;

  std::vector<InputExample> inputs;
  const NetworkOptions& options;
  Budget budget;
  const Seen* seen = nullptr;
  int depth = 0;  ///< how many graphs lie around this one
  /// Only for the CPU backend are the layers of transformers put together, and integer weights kept as they are stored.
  /// Other backends are faster on the parts, and the quantiser and firmware need them.
  bool is_for_cpu = false;
};

using Subgraph = std::function<Result<Graph>(const Request& request)>;

/// The operator of such a node.
struct Call {
  enum class Kind {
    /// One node of a model file, whose importer can only work with numbers where the node has open extents or
    /// parameters. It is imported again, by itself, when they change. The parameters are the node's `sizes`, and reach
    /// the graph as constants after its other inputs.
    Layer,
    /// (condition, inputs...). The first graph runs if the condition holds, and else the second.
    If,
    /// (S64 count or none, condition or none, carried..., inputs...) -> (carried..., stacked...). The graph takes
    /// (S64 iteration, carried..., inputs...), and gives (condition, carried..., an item of each stack...).
    Loop,
  };

  Kind kind;
  std::string name;
  std::vector<Subgraph> graphs;
  std::vector<TensorInfo> parameters{};
  std::size_t carried = 0;
};

/// Adds calls to a graph that is being imported. `names` has one for each output.
///
/// Where a trial import cannot say what the outputs are, the graph becomes unfinished, and they must not be used.
class CallBuilder {
 public:
  CallBuilder(Graph& graph, const Request& request, std::vector<std::string> names)
      : graph_(graph), request_(request), names_(std::move(names)) {}

  /// The `parameters` have been given to elements_of. The outputs are like `examples`.
  Result<std::vector<ValueId>> add_layer(std::string name, Subgraph layer, std::vector<ValueId> inputs,
                                         const std::vector<ValueId>& parameters, const std::vector<ValueId>& examples);
  Result<std::vector<ValueId>> add_if(ValueId condition, Subgraph then_graph, Subgraph else_graph,
                                      const std::vector<ValueId>& inputs);
  /// `inputs` starts with the first values of what is `carried` from one iteration to the next.
  Result<std::vector<ValueId>> add_loop(ValueId count, ValueId condition, Subgraph body, std::size_t carried,
                                        const std::vector<ValueId>& inputs);

 private:
  /// An output as a trial has shown it. An axis with no extent is known only after the run.
  struct Expected {
    TensorInfo example;
    std::vector<std::optional<Dim>> extents;
  };

  static Expected expected_of(const Graph& trial, std::size_t output);
  static Status allow_both(Expected& expected, const Expected& other);

  Result<Graph> import_on_trial(const Subgraph& subgraph, std::vector<InputExample> inputs, std::size_t outputs);
  bool may_be_mistaken(const Status& refusal, const std::vector<ValueId>& inputs) const;
  std::optional<Dim> known_iterations(ValueId count, ValueId condition, const Graph& body);
  ValueId add_output(std::size_t index, const Expected* expected);
  Result<std::vector<ValueId>> add_call(const Call& call, std::vector<ValueId> inputs,
                                        const std::vector<Expected>& expected);

  Graph& graph_;
  const Request& request_;
  std::vector<std::string> names_;
};

/// Firmware and the quantiser need to know every shape, and every node that will run.
Status check_is_static(const Graph& graph);

}  // namespace trefoil::graph
