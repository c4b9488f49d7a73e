// A model as operators on values whose shapes are all known.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "graph/budget.h"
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

/// Gives a constant's bytes. They are computed only when asked for and not kept, so that weights which are
/// converted and then packed never all exist three times over.
using Contents = std::function<Result<Memory>()>;
/// For bytes that exist already.
Contents contents_in(const Memory& memory);

/// What one constant keeps of another that it is computed from. A name would be copied for every reader.
struct Constant {
  TensorInfo info;
  Contents contents;
};

struct Value {
  std::string name;
  TensorInfo info;
  Contents contents{};  ///< only for constants
  /// A constant computed from a shape, which a resized network must compute again.
  bool depends_on_shapes = false;
  /// A constant computed by an operator.
  bool is_folded = false;
  /// A float that must not be stored as a half: a step inside an operator, or on the way to a quantised result.
  bool is_exact = false;
  /// The size of the largest constant of the model's own that this one is or comes from. 0 until folding meets it.
  std::size_t stored_elements = 0;
  /// The work of each call of `contents`, for a constant that is computed only when asked for.
  double deferred_steps = 0;
};

struct Node {
  Operation operation;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

/// What a model remembers from one run to the next. `current` is read like an input of the graph. After each run it
/// receives the bytes of `next`, which is an ordinary value of the same size.
struct State {
  ValueId current;
  ValueId next;
  Contents initial;  ///< the bytes of `current` after a reset; never null
};

struct Graph {
  ValueId add_value(Value value);

  /// Completes the outputs' descriptors. A node whose inputs are all constant makes its output a constant instead
  /// of joining the graph, unless that is more than the budget has left for folding.
  Status add_node(Node node);

  std::vector<const TensorInfo*> input_infos(const Node& node) const;
  std::vector<TensorInfo> output_infos(const Node& node) const;

  std::vector<Value> values;
  std::vector<Node> nodes;  ///< each after those that it reads
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<State> states;
  Budget budget{};
  /// Set by the passes that follow an import. They rely on constants giving constants, whatever the budget has left.
  bool must_fold = false;
};

}  // namespace trefoil::graph
