// A model as operators on values.
//
// Each value has a descriptor with plain numbers, for the example shapes that the graph was imported with. Where an
// extent is *open*, which means that it may differ from the example, the value also has a symbolic shape. So one graph
// serves all shapes for which its *guards* hold. A guard is a condition on open extents that an importer or a pass has
// relied on. Shapes that break one are rare, and are served by importing the model again.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/budget.h"
#include "graph/contents.h"
#include "graph/shapes/dim.h"
#include "runtime/binding.h"

namespace trefoil::graph {

using ValueId = int;
inline constexpr ValueId kNoValue = -1;

/// Any operator with its parameters.
class Operation {
 public:
  template <class Op>
  explicit Operation(const Op& op)
      : Operation(detail::binding<Op, Backend::Cpu>(), detail::binding<Op, Backend::OpenCL>(), &op, copy_of<Op>) {}
  Operation(const Binding& host, const Binding& opencl, const void* op, std::shared_ptr<void> (*copy)(const void*));

  /// Copies share their parameters, which passes change. This one has `copy` of them instead.
  Operation with_parameters(std::shared_ptr<void> copy) const {
    Operation other = *this;
    other.parameters_ = std::move(copy);
    return other;
  }

  const Binding& binding(Backend backend = Backend::Cpu) const {
    return backend == Backend::OpenCL ? *opencl_ : *host_;
  }
  /// For people. A layer keeps its name when others are fused into it.
  const char* name() const;
  const void* parameters() const { return parameters_.get(); }
  /// With parameters of its own, for a pass that will change them.
  Operation clone() const { return with_parameters(copy_(parameters())); }

  std::vector<Plan> lower(ops::Inputs inputs, Span<const TensorInfo> outputs) const {
    return host_->lower(parameters(), inputs, outputs);
  }

  bool has(ops::Property property) const { return host_->has(property); }
  /// The clamp that ends the operator, for a pass to tighten. Null unless it has ops::kFusesClamp.
  Activation* fused_activation() const {
    return has(ops::kFusesClamp) ? host_->fused_activation(parameters_.get()) : nullptr;
  }

  /// Null if it is another operator.
  template <class Op>
  Op* as() const {
    return host_ == &detail::binding<Op, Backend::Cpu>() ? static_cast<Op*>(parameters_.get()) : nullptr;
  }

 private:
  template <class Op>
  static std::shared_ptr<void> copy_of(const void* op) {
    return std::make_shared<Op>(*static_cast<const Op*>(op));
  }

  const Binding* host_;
  const Binding* opencl_;
  std::shared_ptr<void> (*copy_)(const void*);
  std::shared_ptr<void> owned_;  ///< comes first, so that a Lambda is freed even if it cannot be copied
  std::shared_ptr<void> parameters_;
};

/// What one constant keeps of another that it is computed from. A name would be copied for every reader.
struct Constant {
  TensorInfo info;
  Contents contents;
};

/// What float weights were made from: (level - zero point) * the scale of their output channel.
struct IntegerWeights {
  Contents levels;  ///< int8, in the shape of the floats
  std::int32_t zero_point;
  std::vector<double> scales;
};

/// A value that follows from the shapes alone has no node. It is written when the network is resized.
enum class Literal : std::uint8_t {
  No,
  Elements,  ///< those of Value::elements
  Count,     ///< 0, 1, 2... along its one axis
};

struct Value {
  bool has_open_channels() const { return !open_shape.empty() && !open_shape[open_shape.rank() - 1].is_fixed(); }

  std::string name;
  TensorInfo info;
  Contents contents{};  ///< only for constants
  /// A constant that an importer has worked out, such as a table. Unlike stored weights, it earns no folding.
  bool is_generated = false;
  /// A constant computed by an operator.
  bool is_folded = false;
  /// A float that must not be stored as a half: a step inside an operator, or on the way to a quantised result.
  bool is_exact = false;
  /// The size of the largest constant of the model's own that this one is or comes from. 0 until folding meets it.
  std::size_t stored_elements = 0;
  /// The work of each call of `contents`, and the operators in it, for a constant that is computed only when asked for.
  double deferred_steps = 0;
  int deferred_nodes = 0;
  bool is_read_by_folding = false;
  /// For a layer's float weights, if the file lets that layer round its input.
  std::shared_ptr<const IntegerWeights> integers{};

  SymbolicShape open_shape{};  ///< empty if every extent is fixed
  SymbolicShape strides{};     ///< empty if it is dense, as all are but states that grow in place, and some views
  Literal literal = Literal::No;
  std::vector<Dim> elements{};  ///< of a short tensor, once they have been traced or observed
  bool depends_on_data = true;  ///< and not only on shapes and constants
  int producer = -1;            ///< its node, until the import ends and passes move nodes
};

struct Node {
  Operation operation;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  /// The operator's parameters that are extents or positions, if any is open. The operation has their examples.
  /// `with_sizes` lists the operators and the order.
  std::vector<Dim> sizes{};
};

/// What a model remembers from one run to the next. `current` is read like an input of the graph. After each run it
/// has the bytes of `next`, which is an ordinary value of the same size.
struct State {
  ValueId current;
  ValueId next;
  Contents initial;  ///< the bytes of `current` after a reset; never null
};

/// An output that becomes an input of the next run. Both are counted among the graph's.
struct Tie {
  std::size_t output;
  std::size_t input;
};

/// A tie whose output is its input with more at the end of one axis, in the same memory. See passes/append_in_place.h.
struct Append {
  Tie tie;
  Dim length;    ///< of the output along that axis
  Dim capacity;  ///< a variable: the length for which there is room
  Dim bytes;     ///< of that room
};

/// Variables that get their values during a run.
struct Observation {
  enum class Kind {
    Elements,  ///< one for each element of the value
    Shape,     ///< the extents of a call's output
  };

  Kind kind;
  ValueId value;
  std::string key;          ///< the same in every import
  std::vector<Dim> dims{};  ///< Extents that are not its own variables are expectations, which the run checks.
};

/// By key, what a run observed before it found that the model must be imported again.
using Seen = std::map<std::string, std::vector<std::int64_t>>;

struct InputExample {
  TensorInfo info;
  unsigned open_axes = 0;  ///< a bit for each
  Contents contents{};     ///< only for a constant
  /// For each axis, or empty. Open axes with one label other than 0, and one example, are taken to stay equal, as those
  /// of a model's many caches do. Their layers can then share kernels.
  Dims labels{};
};

struct Graph {
  ValueId add_value(Value value);
  /// Describes a value as an input, and adds it to the inputs unless it is constant.
  void set_input(ValueId id, const InputExample& example);

  /// Completes the outputs' descriptors. A node whose inputs are all constant makes its output a constant instead
  /// of joining the graph, unless that is more than the budget has left for folding. Arithmetic on shapes makes it a
  /// literal.
  Status add_node(Node node);
  /// The same for a Lambda that takes any shapes, and whose outputs have been given theirs.
  Status add_host_node(Node node);

  std::vector<const TensorInfo*> input_infos(const Node& node) const;
  std::vector<TensorInfo> output_infos(const Node& node) const;

  // ---- Symbolic shapes ----

  SymbolicShape shape_of(ValueId id) const;
  InputExample example_of(ValueId id) const;
  /// Whether an extent or an element of the value is a guess, so that a node may refuse it wrongly.
  bool has_guesses(ValueId id) const;
  bool reads_data(const Node& node) const;

  void set_shape(ValueId id, const SymbolicShape& shape);
  /// Makes each extent of one of the node's outputs a variable, for the node to set.
  void open_all_axes(ValueId id, const Node& node);
  /// Makes a value a literal, or a constant if no element is open.
  Status set_elements(ValueId id, const std::vector<Dim>& elements);

  /// Whether the condition holds in the example. A guard keeps it so.
  bool assume(Dim condition);
  /// The example of a Dim that is not expected to change, such as a count of channels. A guard keeps it so.
  std::int64_t expect(Dim dim);
  /// The same for any Dim, in code that can only work with numbers. An importer that sees `times_fixed` grow drops the
  /// guards, and adds the node as a Call::Kind::Layer instead.
  std::int64_t fix(Dim dim);
  void fix_shape(ValueId id);

  Observation& add_observation(ValueId id, Observation::Kind kind);
  /// Null unless a run has shown it.
  const std::vector<std::int64_t>* find_seen(const Observation& observation) const;

  std::vector<Value> values;
  std::vector<Node> nodes;  ///< each after those that it reads
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<State> states;
  std::vector<Append> appends{};
  Budget budget{};
  /// Set by the passes that follow an import. They rely on constants giving constants, whatever the budget has left.
  bool must_fold = false;

  std::shared_ptr<Symbols> symbols = std::make_shared<Symbols>();
  std::map<std::pair<std::int32_t, std::int64_t>, Dim> labelled_extents{};  ///< by label and example
  std::vector<Dim> guards{};
  std::size_t times_fixed = 0;  ///< how often `fix` has met an open Dim
  std::vector<Observation> observations{};
  std::map<std::string, int> observed_names{};
  const Seen* seen = nullptr;  ///< only during the import
  /// A variable that differs in each run and each iteration of a loop, if a random operator has asked for one.
  std::optional<Dim> run_number{};
  /// The import stopped at a node that did not suit a guess, and the graph has no outputs. Running it shows the true
  /// values, with which the next import gets further.
  bool is_unfinished = false;
  /// The graph would be right only, or much better, if it were imported with no open axes.
  bool needs_fixed_shapes = false;
};

}  // namespace trefoil::graph
