#pragma once

#include <trefoil/operator.h>

namespace trefoil {

namespace detail {
class FunctionBase;
struct FunctionState;
struct PoolState;
}  // namespace detail

/// The base class of every NE and CL function, so that different layers can be kept in one list and run in order.
/// You may derive your own functions from it.
class TREFOIL_API IFunction {
 public:
  virtual ~IFunction() = default;

  /// Does the work that is needed only once, such as packing weights. The first `run` does it if you have not.
  virtual Status prepare() { return {}; }
  virtual Status run() = 0;

 protected:
  IFunction() = default;
  IFunction(const IFunction&) = default;
  IFunction& operator=(const IFunction&) = default;
};

/// Temporary memory that is shared by all the functions constructed with it. It grows to what the largest one needs.
/// The functions must be on one context, and only one of them may be configured or run at a time.
/// Copies refer to the same pool, and the functions keep it alive.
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

class TREFOIL_API FunctionBase : public IFunction {
 public:
  FunctionBase();
  explicit FunctionBase(const WorkspacePool& pool);
  FunctionBase(FunctionBase&& other) noexcept;
  FunctionBase& operator=(FunctionBase&& other) noexcept;
  ~FunctionBase() override;

  /// Packs the inputs that are marked constant, which must hold their final values. The other tensors need no memory
  /// yet. A second call does nothing.
  Status prepare() override;
  /// After the first run, runs allocate nothing. On OpenCL this only enqueues the work, except that a layer which runs
  /// on the host waits for the queue and then runs on this thread.
  Status run() override;

  /// The first output. For a layer that works in place, it is a view of the first input with the result's descriptor.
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

/// The calls that take the whole operator.
template <class Op, Backend kBackend, class Signature = typename Op::Signature>
class FunctionOf;

template <class Op, Backend kBackend, class Outputs, class... Inputs>
class FunctionOf<Op, kBackend, Signature<Outputs, Inputs...>> : public FunctionBase {
 public:
  using FunctionBase::FunctionBase;

  static Status validate(typename Inputs::template Of<const TensorInfo>... inputs,
                         typename Outputs::template Of<const TensorInfo> outputs, const Op& op = {}) {
    return OperatorOf<Op, kBackend>::validate(inputs..., outputs, op);
  }

  Status configure(typename Inputs::template Of<const Tensor>... inputs, typename Outputs::template Of<Tensor> outputs,
                   const Op& op = {}) {
    return configure_on(nullptr, List<const Tensor>(inputs...), outputs, op);
  }

  Status configure(const Context& context, typename Inputs::template Of<const Tensor>... inputs,
                   typename Outputs::template Of<Tensor> outputs, const Op& op = {}) {
    return configure_on(&context, List<const Tensor>(inputs...), outputs, op);
  }

 protected:
  static_assert(kBackend != Backend::Reference, "use Backend::Cpu, or the NE layer, with a Reference context");
  static constexpr Backend kLayerBackend = kBackend;

  template <class AnyOp>
  Status configure_on(const Context* context, const List<const Tensor>& inputs, const List<Tensor>& outputs,
                      const AnyOp& op) {
    return FunctionBase::configure(binding<AnyOp, kBackend>(), &op, context, inputs, outputs);
  }
};

/// The same calls with other parameters; see arguments.h.
template <class... Parts>
class FunctionOverload;

template <class Base, class Op, class Outputs, class... Inputs, class... Parameters>
class FunctionOverload<Base, Op, Signature<Outputs, Inputs...>, Parameters...> : public Base {
 public:
  using Base::Base;
  using Base::configure;
  using Base::validate;

  template <std::size_t kLength = 0>
  static Status validate(typename Inputs::template Of<const TensorInfo>... inputs,
                         typename Outputs::template Of<const TensorInfo> outputs,
                         const typename Parameters::template Of<kLength>&... parameters) {
    return OperatorOf<Op, Base::kLayerBackend>::validate(inputs..., outputs, Op{Parameters::field(parameters)...});
  }

  template <std::size_t kLength = 0>
  Status configure(typename Inputs::template Of<const Tensor>... inputs, typename Outputs::template Of<Tensor> outputs,
                   const typename Parameters::template Of<kLength>&... parameters) {
    return this->configure_on(nullptr, List<const Tensor>(inputs...), outputs, Op{Parameters::field(parameters)...});
  }

  template <std::size_t kLength = 0>
  Status configure(const Context& context, typename Inputs::template Of<const Tensor>... inputs,
                   typename Outputs::template Of<Tensor> outputs,
                   const typename Parameters::template Of<kLength>&... parameters) {
    return this->configure_on(&context, List<const Tensor>(inputs...), outputs, Op{Parameters::field(parameters)...});
  }
};

template <class Op, Backend kBackend>
using FunctionWithOverloads = typename WithAllOverloads<FunctionOverload, FunctionOf<Op, kBackend>, Op>::Type;

}  // namespace detail

/// A layer that is tied to its tensors, and owns its workspace and packed weights. layers.h names one for each
/// operator. It is movable but not copyable, and one thread may use it at a time.
///
///     static Status validate(inputs..., output, parameters...);  // takes a TensorInfo* for each tensor
///     Status configure(inputs..., output, parameters...);        // uses the context of the first input
///     Status configure(context, inputs..., output, parameters...);
///
/// The operator's comment in ops.h or compound_ops.h lists the inputs. The parameters are either an `Op`, or as many of
/// its fields as you need, in order:
///
///     convolution.configure(&image, &weights, &bias, &output, {2, 2}, Padding2D::same());
///
/// `configure` fills in an output that has no shape, and changes nothing if it fails. To work in place, pass a null
/// output, or the input itself if the result has the same descriptor. A constant input cannot be overwritten.
///
/// The tensors need no memory until the first run. The function keeps them and their context alive, so you may move or
/// destroy your own handles, and assigning to one does not affect the function. Imported memory must outlive it.
template <class Op, Backend kBackend>
class Function : public detail::FunctionWithOverloads<Op, kBackend> {
  using Base = detail::FunctionWithOverloads<Op, kBackend>;

 public:
  using Base::Base;
};

}  // namespace trefoil
