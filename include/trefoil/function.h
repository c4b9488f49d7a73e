#pragma once

#include <trefoil/operator.h>

namespace trefoil {

namespace detail {
class FunctionBase;
struct FunctionState;
struct PoolState;
}  // namespace detail

/// One temporary workspace for all the functions that are constructed with it, as large as the largest needs.
/// They must be on one context, and only one of them may be configured or run at a time.
/// A shared handle, which they keep alive.
class TREFOIL_API WorkspacePool {
 public:
  WorkspacePool();
  // There is no move, so that no pool is ever empty.
  WorkspacePool(const WorkspacePool&) = default;
  WorkspacePool& operator=(const WorkspacePool&) = default;
  ~WorkspacePool() = default;

  std::size_t bytes() const;

 private:
  friend class detail::FunctionBase;
  std::shared_ptr<detail::PoolState> state_;
};

namespace detail {

class TREFOIL_API FunctionBase {
 public:
  FunctionBase();
  explicit FunctionBase(const WorkspacePool& pool);
  FunctionBase(FunctionBase&& other) noexcept;
  FunctionBase& operator=(FunctionBase&& other) noexcept;
  ~FunctionBase();

  /// The first run packs the inputs marked constant; after it, runs allocate nothing.
  /// On OpenCL this only enqueues, but a layer that runs on the host waits for the queue and runs on this thread.
  Status run();

  /// The first output. In place, it is a view over the first input that carries the result's descriptor.
  const Tensor& output() const;
  /// The name given to the layer, or else its operator's. Like `kernel`, empty before `configure`.
  const char* name() const;
  /// The kernel that `configure` chose. Both strings last until the function is configured again or destroyed.
  const char* kernel() const;

 protected:
  Status configure(const Binding& binding, const void* op, const Context* context, const List<const Tensor>& inputs,
                   const List<Tensor>& outputs);

 private:
  std::unique_ptr<FunctionState> state_;
  std::shared_ptr<PoolState> pool_;
};

}  // namespace detail

/// An operator tied to its tensors, which owns its workspace and packed weights. Movable, not copyable, and for one
/// thread at a time. Tensors need their memory only by the first run. It keeps them and their context alive, so they
/// may be moved or destroyed; assigning to one does not change what it runs on. Imported memory must outlive it.
///
/// Arguments are the inputs that ops.h lists, the output, then an `Op` or its fields in order. A null output means in
/// place, as does the input itself if it is described like the result; a constant input refuses both.
/// `configure` completes an output that has no shape, and changes nothing if it fails.
template <class Op, Backend kBackend, class Signature = typename Op::Signature>
class Function;

template <class Op, Backend kBackend, class Outputs, class... Inputs>
class Function<Op, kBackend, detail::Signature<Outputs, Inputs...>> : public detail::FunctionBase {
  static_assert(kBackend != Backend::Reference, "use Backend::Cpu, or the NE layer, with a Reference context");

 public:
  using FunctionBase::FunctionBase;

  template <class First = Op, class... Rest>
  static Status validate(typename Inputs::template Of<const TensorInfo>... inputs,
                         typename Outputs::template Of<const TensorInfo> outputs, const First& first = {},
                         const Rest&... rest) {
    return experimental::Operator<Op, kBackend>::validate(inputs..., outputs, first, rest...);
  }

  /// On the context of the first input.
  template <class First = Op, class... Rest>
  Status configure(typename Inputs::template Of<const Tensor>... inputs, typename Outputs::template Of<Tensor> outputs,
                   const First& first = {}, const Rest&... rest) {
    return configure_on(nullptr, detail::List<const Tensor>(inputs...), outputs, Op{first, rest...});
  }

  template <class First = Op, class... Rest>
  Status configure(const Context& context, typename Inputs::template Of<const Tensor>... inputs,
                   typename Outputs::template Of<Tensor> outputs, const First& first = {}, const Rest&... rest) {
    return configure_on(&context, detail::List<const Tensor>(inputs...), outputs, Op{first, rest...});
  }

 private:
  Status configure_on(const Context* context, const detail::List<const Tensor>& inputs,
                      const detail::List<Tensor>& outputs, const Op& op) {
    return FunctionBase::configure(detail::binding<Op, kBackend>(), &op, context, inputs, outputs);
  }
};

}  // namespace trefoil
