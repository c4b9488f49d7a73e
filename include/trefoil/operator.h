#pragma once

#include <trefoil/arguments.h>
#include <trefoil/context.h>
#include <trefoil/ops.h>
#include <trefoil/tensor.h>

#include <memory>
#include <vector>

namespace trefoil {

namespace experimental {

struct WorkspaceSize {
  std::size_t temporary = 0;   ///< needed during one run; concurrent runs each need their own
  std::size_t persistent = 0;  ///< holds packed weights: `prepare` fills it, and runs only read it
};

/// An operator's working memory: two separate dense tensors of any type, each at least as large as WorkspaceSize asks.
/// A tensor may be null if its size is 0. `run` need not get the tensor that `prepare` got, only the same memory.
struct Workspace {
  Tensor* temporary = nullptr;
  Tensor* persistent = nullptr;
};

}  // namespace experimental

// Everything in `detail` is private, and may change.
namespace detail {

/// One pointer, a braced list of them, or a contiguous container of them. It lasts until the end of the statement.
template <class T>
class List {
 public:
  List(T* one) : few_{one}, size_(1) {}
  List(std::initializer_list<T*> items) : List(Span<T* const>(items)) {}
  template <class Container, class = decltype(std::declval<const Container&>().data())>
  List(const Container& items) : many_(items.data()), size_(items.size()) {}
  template <class... More>
  List(T* first, T* second, More*... more) : few_{first, second, more...}, size_(2 + sizeof...(more)) {}

  operator Span<T* const>() const { return {many_ != nullptr ? many_ : few_, size_}; }

 private:
  T* few_[8] = {};
  T* const* many_ = nullptr;
  std::size_t size_;
};

struct One {
  template <class T>
  using Of = T*;
};
struct Many {
  template <class T>
  using Of = const List<T>&;
};

/// Joins an operator's definition to a backend's kernels. Referring to a binding is what makes the linker keep those
/// kernels.
struct Binding;
template <class Op, Backend kBackend>
TREFOIL_API const Binding& binding();

TREFOIL_API Status validate(const Binding& binding, const void* op, const List<const TensorInfo>& inputs,
                            const List<const TensorInfo>& outputs);

struct ConfiguredOperator;

class TREFOIL_API OperatorBase {
 public:
  experimental::WorkspaceSize workspace() const;
  /// Packs the inputs marked constant into the persistent workspace. You need to pass only those inputs.
  Status prepare(Span<const Tensor* const> inputs, const experimental::Workspace& workspace) const;
  /// The tensors must match the descriptors given to `configure`. On OpenCL this only enqueues the work, unless the
  /// layer has no OpenCL kernel: it then waits for the queue, and runs on the calling thread.
  Status run(Span<const Tensor* const> inputs, Span<Tensor* const> outputs,
             const experimental::Workspace& workspace = {}) const;

  /// The name given to the layer, or else its operator's name. It is empty before `configure`, as `kernel` is.
  const char* name() const;
  /// The kernel that `configure` chose. Both strings last until the operator is configured again or destroyed.
  const char* kernel() const;

 protected:
  Status configure(const Binding& binding, const void* op, const Context& context, const List<const TensorInfo>& inputs,
                   const List<TensorInfo>& outputs);

 private:
  std::shared_ptr<const ConfiguredOperator> configured_;
};

/// The calls that take the whole operator.
template <class Op, Backend kBackend, class Signature = typename Op::Signature>
class OperatorOf;

template <class Op, Backend kBackend, class Outputs, class... Inputs>
class OperatorOf<Op, kBackend, Signature<Outputs, Inputs...>> : public OperatorBase {
  static_assert(kBackend != Backend::Reference, "use Backend::Cpu, or the NE layer, with a Reference context");

 public:
  static Status validate(typename Inputs::template Of<const TensorInfo>... inputs,
                         typename Outputs::template Of<const TensorInfo> outputs, const Op& op = {}) {
    return detail::validate(binding<Op, kBackend>(), &op, List<const TensorInfo>(inputs...), outputs);
  }

  Status configure(const Context& context, typename Inputs::template Of<const TensorInfo>... inputs,
                   typename Outputs::template Of<TensorInfo> outputs, const Op& op = {}) {
    return OperatorBase::configure(binding<Op, kBackend>(), &op, context, List<const TensorInfo>(inputs...), outputs);
  }

 protected:
  static constexpr Backend kLayerBackend = kBackend;
};

/// The same calls with other parameters; see arguments.h.
template <class... Parts>
class OperatorOverload;

template <class Base, class Op, class Outputs, class... Inputs, class... Parameters>
class OperatorOverload<Base, Op, Signature<Outputs, Inputs...>, Parameters...> : public Base {
 public:
  using Base::configure;
  using Base::validate;

  template <std::size_t kLength = 0>
  static Status validate(typename Inputs::template Of<const TensorInfo>... inputs,
                         typename Outputs::template Of<const TensorInfo> outputs,
                         const typename Parameters::template Of<kLength>&... parameters) {
    return OperatorOf<Op, Base::kLayerBackend>::validate(inputs..., outputs, Op{Parameters::field(parameters)...});
  }

  template <std::size_t kLength = 0>
  Status configure(const Context& context, typename Inputs::template Of<const TensorInfo>... inputs,
                   typename Outputs::template Of<TensorInfo> outputs,
                   const typename Parameters::template Of<kLength>&... parameters) {
    const Op op{Parameters::field(parameters)...};
    return this->OperatorBase::configure(binding<Op, Base::kLayerBackend>(), &op, context,
                                         List<const TensorInfo>(inputs...), outputs);
  }
};

}  // namespace detail

namespace experimental {

/// A layer that is configured on descriptors, and gets its tensors in each run. It owns no tensor memory and never
/// changes after `configure`, so many threads may run it at once on different tensors. Copies share one operator.
///
///     static Status validate(inputs..., output, parameters...);
///     Status configure(context, inputs..., output, parameters...);
///
/// The arguments are those of `Function` in function.h, with a `TensorInfo*` for each tensor.
template <class Op, Backend kBackend>
class Operator : public detail::WithAllOverloads<detail::OperatorOverload, detail::OperatorOf<Op, kBackend>, Op>::Type {
};

}  // namespace experimental
}  // namespace trefoil
