// Builds firmware models by hand, layer by layer, without a heap. The caller owns the tensors, the layers and the
// model. They point at each other, so they cannot be copied or moved, and all must live as long as the model is used.
#pragma once

#include <trefoil/ops.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace trefoil::micro {

class Model;
class Tensor;

namespace detail {

using trefoil::detail::One;
using trefoil::detail::Signature;

class LayerBase;

/// An operator with its parameter type erased. Each has its own function, so that the linker can drop unused ones.
struct Definition;
template <class Op>
TREFOIL_API const Definition& definition();

/// A tensor's memory. Its lifetime is measured in layer numbers, and includes both the first and the last use.
struct Buffer {
  void* data = nullptr;
  const Model* model = nullptr;  ///< the model whose arena holds it
  Buffer* next = nullptr;        ///< the next buffer of that model
  std::size_t bytes = 0;
  std::int32_t first_use = 0;
  std::int32_t last_use = 0;
  std::uint8_t alignment = 1;
  bool is_borrowed = false;
  bool is_kept = false;
  bool is_unread = false;    ///< since it was last written
  bool is_computed = false;  ///< a layer writes it before any reads it
  bool is_state = false;

  // The memory planner fills in the rest.
  bool is_placed = false;
  Buffer* owner = nullptr;   ///< this buffer, or the one whose memory it reuses
  std::int32_t release = 0;  ///< for an owner, the last use of any buffer that reuses its memory
  std::uint64_t offset = 0;
};

}  // namespace detail

/// A dense tensor. Its elements are either borrowed from the caller, or in the model's arena, which is the one block of
/// RAM that the model works in.
///
/// An arena tensor that no layer writes is an input of the model, and one that no layer reads is an output. Their
/// memory is reused like any other, so write the inputs before each run, and read the outputs before you write the
/// inputs again.
class TREFOIL_API Tensor {
 public:
  /// A tensor in the arena. If `info` has no shape, the layer that writes the tensor fills it in.
  explicit Tensor(TensorInfo info = {}) : info_(std::move(info)) {}
  /// Borrows elements, such as weights in flash. The model never copies or writes them.
  Tensor(TensorInfo info, const void* data) : info_(std::move(info)) {
    buffer_.data = const_cast<void*>(data);
    buffer_.is_borrowed = true;
  }
  Tensor(const Tensor&) = delete;
  Tensor& operator=(const Tensor&) = delete;

  /// Stops the tensor's memory from being reused, so that you can read it after a run, or write an input only once.
  /// Call it before `Model::allocate`.
  void keep() { buffer_.is_kept = true; }

  const TensorInfo& info() const { return info_; }
  /// For an arena tensor, this is null until `Model::allocate`. Borrowed elements, and views of them, are read-only.
  template <class T = void>
  T* data() const {
    return static_cast<T*>(buffer_.data);
  }

 private:
  friend class Model;
  friend class detail::LayerBase;

  TensorInfo info_;
  mutable detail::Buffer buffer_;
};

/// Statistics of the layer that has just run.
struct LayerReport {
  const char* name = nullptr;
  std::uint32_t ticks = 0;         ///< its duration on the observer's clock, or 0 without a clock
  std::uint64_t macs = 0;          ///< multiply-adds of a convolution or matrix product, including padding
  std::size_t output_bytes = 0;    ///< arena bytes of its outputs; 0 for a view or an in-place layer
  std::size_t table_bytes = 0;     ///< arena bytes that its parameters and tables hold permanently
  std::size_t borrowed_bytes = 0;  ///< bytes of its borrowed inputs, such as weights
  Span<Tensor* const> outputs;     ///< later layers may overwrite them
};

/// Callbacks for profiling or inspecting a run. Any member may be null.
struct Observer {
  /// If this returns a failure, the run stops with it. The time spent here is not counted towards any layer.
  Status (*after_layer)(const LayerReport& report, void* user) = nullptr;
  /// Returns a counter that increases in any unit. It may wrap at 2^32.
  std::uint32_t (*clock)(void* user) = nullptr;
  void* user = nullptr;
};

/// A list of layers that share one arena, and run in the order in which they were configured.
class TREFOIL_API Model {
 public:
  static constexpr std::size_t kArenaAlignment = 8;

  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  /// The fewest bytes that `allocate` accepts for the layers so far. It depends on the size of a pointer, so call it on
  /// the target.
  std::size_t arena_size() const;
  /// Places the tensors in the arena, resets the state, and fills the layers' tables, which uses floating point. A
  /// failure changes nothing. Call it again after you add a layer, or after something else has used the arena.
  Status allocate(void* arena, std::size_t bytes);
  /// Sets the state of all recurrent layers to zero (the zero point, if quantised), to start a new sequence.
  Status reset();
  /// Runs every layer. Layers on integer tensors use no floating point.
  Status run(const Observer& observer = {});

 private:
  friend class detail::LayerBase;

  std::uint64_t table_bytes() const;
  std::uint64_t place_tensors() const;

  detail::LayerBase* first_ = nullptr;
  detail::LayerBase* last_ = nullptr;
  detail::Buffer* buffers_ = nullptr;
  std::int32_t layer_count_ = 0;
  bool is_allocated_ = false;
};

namespace detail {

inline constexpr std::size_t kMaxTensors = 16;

/// A pointer, or a braced list of them.
template <class Arity, class T>
using Argument = std::conditional_t<std::is_same_v<Arity, One>, T*, Span<T* const>>;

template <class Arity>
inline constexpr std::size_t kCapacity = std::is_same_v<Arity, One> ? 1 : kMaxTensors;

/// Arguments laid end to end.
template <class T, std::size_t kSize>
struct List {
  List() = default;
  template <class... Arguments>
  explicit List(const Arguments&... arguments) {
    (add(arguments), ...);
  }

  void add(T* item) {
    overflowed = size == kSize;
    if (!overflowed) items[size++] = item;
  }
  void add(Span<T* const> many) {
    for (T* item : many) add(item);
  }
  Span<T* const> span() const { return {items, size}; }

  T* items[kSize] = {};
  std::size_t size = 0;
  bool overflowed = false;
};

/// A layer's copy of its parameters. Only a Lambda's has a destructor, because a static object with one makes firmware
/// link `atexit`.
template <class Op>
struct Held {
  static void release(const Op& /*op*/) {}
  Op op{};
};

template <>
struct Held<op::Lambda> {
  ~Held() { release(op); }
  static void release(const op::Lambda& lambda) {
    if (lambda.free != nullptr) lambda.free(lambda.parameters);
  }
  op::Lambda op{};
};

class TREFOIL_API LayerBase {
 public:
  /// The name is not copied, so it must outlive the layer.
  explicit LayerBase(const char* name = nullptr) : name_(name) {}
  LayerBase(const LayerBase&) = delete;
  LayerBase& operator=(const LayerBase&) = delete;

  /// Runs only this layer. Call `Model::allocate` first.
  Status run();
  /// The name given to the layer or to its Add2D. Without one, a configured layer has its operator's name.
  const char* name() const { return name_ != nullptr ? name_ : ""; }

 protected:
  static Status too_many_tensors();
  /// `results` is room for a descriptor for each output.
  static Status check(const Definition& definition, const void* op, Span<const TensorInfo* const> inputs,
                      Span<const TensorInfo* const> outputs, TensorInfo* results);
  Status check_wiring(const Model& model, const Definition& definition, const void* op,
                      Span<const Tensor* const> inputs, Span<Tensor* const> outputs, TensorInfo* results) const;
  /// Keeps `op` and the lists, which `check_wiring` has accepted. An output that was null becomes the first input.
  void join(Model& model, const Definition& definition, const void* op, Span<const Tensor* const> inputs,
            Span<Tensor*> outputs, const TensorInfo* results);

 private:
  friend class micro::Model;

  /// Only counts the bytes if `tables` is null.
  void prepare(std::byte* tables);
  void share_memory(std::int32_t time) const;
  LayerReport report() const;

  const char* name_;
  const Model* model_ = nullptr;
  LayerBase* next_ = nullptr;
  const Definition* definition_ = nullptr;
  const void* op_ = nullptr;
  Span<const Tensor* const> inputs_;
  Span<Tensor* const> outputs_;
  const void* plans_ = nullptr;
  bool overwrites_input_ = false;
  bool can_overwrite_image_ = false;
  std::uint64_t table_bytes_ = 0;
  std::uint64_t macs_ = 0;
};

}  // namespace detail

/// Makes any operator from ops.h a layer of a model. The arguments are the inputs that ops.h lists, then the output,
/// then the `Op`. Concatenate and Lambda take braced lists of at most 16 tensors.
///
/// Reshape and ExpandDims are views, and copy nothing. An element-wise layer automatically overwrites an input of the
/// output's size that no later layer needs, whatever the output's scale. Small int8 depthwise and 1x1 convolutions also
/// work in place automatically. To force an element-wise layer to work in place, pass null or its first input as the
/// output; that input must then have the result's descriptor.
///
/// RNN, GRU, LSTM and SVDF take F32 or QASYMM8_SIGNED, and a braced list of outputs. If you pass the same tensor as a
/// state and as its next state, it keeps its value from run to run, until `Model::reset`.
template <class Op, class Signature = typename Op::Signature>
class Layer;

template <class Op, class Outputs, class... Inputs>
class Layer<Op, detail::Signature<Outputs, Inputs...>> : public detail::LayerBase {
 public:
  using LayerBase::LayerBase;

  static Status validate(detail::Argument<Inputs, const TensorInfo>... inputs,
                         detail::Argument<Outputs, const TensorInfo> outputs, const Op& op = {}) {
    const detail::List<const TensorInfo, kInputs> input_list(inputs...);
    const detail::List<const TensorInfo, kOutputs> output_list(outputs);
    if (input_list.overflowed || output_list.overflowed) return too_many_tensors();
    TensorInfo results[kOutputs];
    return check(detail::definition<Op>(), &op, input_list.span(), output_list.span(), results);
  }

  /// Appends the layer to `model`, which must already have the layers that write its inputs. A layer can be configured
  /// only once. A failure changes nothing.
  Status configure(Model& model, detail::Argument<Inputs, const Tensor>... inputs,
                   detail::Argument<Outputs, Tensor> outputs, const Op& op = {}) {
    const detail::List<const Tensor, kInputs> input_list(inputs...);
    const detail::List<Tensor, kOutputs> output_list(outputs);
    const detail::Definition& definition = detail::definition<Op>();
    TensorInfo results[kOutputs];
    Status status = input_list.overflowed || output_list.overflowed
                        ? too_many_tensors()
                        : check_wiring(model, definition, &op, input_list.span(), output_list.span(), results);
    if (!status.ok()) {
      detail::Held<Op>::release(op);
      return status;
    }
    held_.op = op;
    input_list_ = input_list;
    output_list_ = output_list;
    join(model, definition, &held_.op, input_list_.span(), {output_list_.items, output_list_.size}, results);
    return {};
  }

 private:
  static constexpr std::size_t kInputs = (detail::kCapacity<Inputs> + ...);
  static constexpr std::size_t kOutputs = detail::kCapacity<Outputs>;
  static_assert(kInputs <= detail::kMaxTensors);

  detail::Held<Op> held_;
  detail::List<const Tensor, kInputs> input_list_;
  detail::List<Tensor, kOutputs> output_list_;
};

}  // namespace trefoil::micro
