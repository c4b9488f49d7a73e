#pragma once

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

/// The memory that an operator works in: two separate dense tensors of any type, at least as large as WorkspaceSize
/// says. Either may be null if its size is 0. `prepare` stores its results in the memory, not in the Tensor object, so
/// `run` accepts any tensor over the same bytes.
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

}  // namespace detail

namespace experimental {

/// A stateless layer, which is configured with descriptors and is given its tensors in each run. It owns no tensor
/// memory and does not change after `configure`, so many threads may run it at once on different tensors. Copies share
/// the configuration.
///
/// The arguments are the inputs that ops.h lists, then the output, then an `Op` or its fields in order. To compute in
/// place, pass a null output, or pass the input as the output if it has the result's descriptor. A constant input
/// cannot be overwritten in either way. `configure` fills in an output that has no shape, and changes nothing if it
/// fails.
template <class Op, Backend kBackend, class Signature = typename Op::Signature>
class Operator;

template <class Op, Backend kBackend, class Outputs, class... Inputs>
class Operator<Op, kBackend, detail::Signature<Outputs, Inputs...>> : public detail::OperatorBase {
  static_assert(kBackend != Backend::Reference, "use Backend::Cpu, or the NE layer, with a Reference context");

 public:
  template <class First = Op, class... Rest>
  static Status validate(typename Inputs::template Of<const TensorInfo>... inputs,
                         typename Outputs::template Of<const TensorInfo> outputs, const First& first = {},
                         const Rest&... rest) {
    const Op op{first, rest...};
    return detail::validate(detail::binding<Op, kBackend>(), &op, detail::List<const TensorInfo>(inputs...), outputs);
  }

  template <class First = Op, class... Rest>
  Status configure(const Context& context, typename Inputs::template Of<const TensorInfo>... inputs,
                   typename Outputs::template Of<TensorInfo> outputs, const First& first = {}, const Rest&... rest) {
    const Op op{first, rest...};
    return OperatorBase::configure(detail::binding<Op, kBackend>(), &op, context,
                                   detail::List<const TensorInfo>(inputs...), outputs);
  }
};

}  // namespace experimental
}  // namespace trefoil
