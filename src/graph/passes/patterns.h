// What the passes that look for patterns of float nodes have in common.
//
// They match backwards, from a pattern's last node to its input, and rewrite only that last node. The nodes inside the
// pattern stay until remove_unused finds that nothing needs them. So a tap or a second reader of an inner value still
// gets it, with no special case.
#pragma once

#include <optional>

#include "graph/dataflow.h"
#include "graph/decompositions/builder.h"

namespace trefoil::graph {

/// A node that adds, subtracts, multiplies by or divides by a constant.
struct ConstantStep {
  Formula formula;
  ValueId input;
  ValueId constant;
};

/// base * scale + offset
struct Line {
  bool is_identity() const { return scale == 1 && offset == 0; }

  ValueId base;
  double scale = 1;
  double offset = 0;
};

/// What an element-wise node computes, whichever operator does it. Nothing if a clamp has been fused into it.
std::optional<Formula> formula_of(const Node& node);

/// Answers questions about how a value was made. kNoValue may be asked about, and matches nothing.
class Matcher {
 public:
  explicit Matcher(Graph& graph) : flow(graph), constants(graph, "") {}

  const Graph& graph() { return constants.graph(); }

  /// The node that writes `id`, if it computes that formula.
  const Node* made_by(Formula formula, ValueId id) const;
  /// The parameters of the node that writes `id`, if it is that operator.
  template <class Op>
  const Op* made_by(ValueId id) const {
    const Node* node = producer(id);
    return node != nullptr ? node->operation.as<Op>() : nullptr;
  }
  const Node* producer(ValueId id) const { return id != kNoValue ? flow.producer(id) : nullptr; }

  /// Only in floats, and where the constant does not widen the result.
  std::optional<ConstantStep> constant_step(const Node* node);
  /// The number in a constant of one element.
  std::optional<double> number(ValueId id);
  /// Looks back through a few steps by single numbers.
  Line line_of(ValueId id);
  /// Whether `got` is the positive number `wanted`, but for the rounding of constants to the type of `like`.
  bool is_close(double got, double wanted, ValueId like) const;

  /// Gives a node another meaning, unless broadcasting had made its result larger than the first of the new inputs.
  void replace(Node& node, Operation operation, std::vector<ValueId> inputs);

  Dataflow flow;
  decompositions::Builder constants;  ///< only for arithmetic on constants, which adds no nodes
};

/// Calls `rewrite` on each node that has one float result, in order, and then drops the nodes that are left unused.
/// It passes over those whose result is marked, by its id, in `spared`.
Status rewrite_float_nodes(Graph& graph, void (*rewrite)(Matcher& match, Node& node),
                           const std::vector<bool>& spared = {});

}  // namespace trefoil::graph
