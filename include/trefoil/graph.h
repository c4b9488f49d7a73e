#pragma once

#include <trefoil/model.h>
#include <trefoil/operator.h>

#include <memory>
#include <string>
#include <vector>

namespace trefoil {

namespace detail {
struct GraphState;

/// How many tensors an operator takes and gives. 0 stands for any number.
struct Arity {
  std::size_t inputs;
  std::size_t outputs;
};
template <class Outputs, class... Inputs>
constexpr Arity arity_of(const Signature<Outputs, Inputs...>* /*signature*/) {
  return {(std::is_same_v<Inputs, Many> || ...) ? 0 : sizeof...(Inputs), std::is_same_v<Outputs, Many> ? 0U : 1U};
}
}  // namespace detail

/// Builds a Model in code. It is movable but not copyable, and for one thread at a time. Errors are reported by
/// `model`: it returns the first one, and all calls after that error do nothing.
class TREFOIL_API Graph {
 public:
  /// A tensor in the graph that created it. A default-constructed Value stands for an omitted optional input.
  class Value {
    friend class Graph;
    int id_ = -1;
    std::shared_ptr<const void> owner_;
  };

  Graph();
  Graph(Graph&& other) noexcept;
  Graph& operator=(Graph&& other) noexcept;
  ~Graph();

  /// Adds an input of the model. All tensors in a graph are dense, so `info` must not have custom strides.
  Value input(const std::string& name, const TensorInfo& info);
  /// Adds a constant, such as weights, and copies its elements. `bytes` must be `info.byte_size()`.
  Value constant(const TensorInfo& info, const void* data, std::size_t bytes);

  /// Adds any operator from ops.h or compound_ops.h, and returns its result. Optional inputs at the end may be omitted.
  /// For a quantised result, give its type and scale in `output`. A Lambda is freed once the graph, its models and
  /// their networks have all been destroyed.
  template <class Op>
  Value add(const Op& op, const std::vector<Value>& inputs, const TensorInfo& output = {}) {
    return add_many(op, inputs, {output})[0];
  }
  template <class Op>
  std::vector<Value> add_many(const Op& op, const std::vector<Value>& inputs, const std::vector<TensorInfo>& outputs) {
    const Copier copy = [](const void* from) -> std::shared_ptr<void> {
      return std::make_shared<Op>(*static_cast<const Op*>(from));
    };
    return add_node(detail::binding<Op, Backend::Cpu>(), detail::binding<Op, Backend::OpenCL>(), &op, copy,
                    detail::arity_of(static_cast<const typename Op::Signature*>(nullptr)), inputs, outputs);
  }

  void output(const std::string& name, const Value& value);
  /// Describes a value, given the shapes that the inputs were declared with. It is empty after an error.
  TensorInfo info(const Value& value) const;

  /// Returns the graph so far as a model. A network may resize its inputs, as far as its operators allow.
  Result<Model> model() const;

 private:
  using Copier = std::shared_ptr<void> (*)(const void*);
  std::vector<Value> add_node(const detail::Binding& host, const detail::Binding& opencl, const void* op, Copier copy,
                              detail::Arity arity, const std::vector<Value>& inputs,
                              const std::vector<TensorInfo>& outputs);
  Value value_of(int id) const;
  int id_of(const Value& value);

  std::unique_ptr<detail::GraphState> state_;
};

}  // namespace trefoil
