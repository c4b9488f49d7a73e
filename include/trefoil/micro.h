// Models built by hand, for firmware. Nothing here uses a heap: tensors, layers and the model are the caller's objects,
// which point at each other, so none can be copied or moved and all must last for as long as the model is used.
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

/// An operator with its parameter type erased. Each is a function of its own, so that the linker drops the unused.
struct Definition;
template <class Op>
TREFOIL_API const Definition& definition();

/// A tensor's memory. Times are the numbers of layers, and both ends count.
struct Buffer {
  void* data = nullptr;
  const Model* model = nullptr;  ///< whose arena it is in
  Buffer* next = nullptr;        ///< of that model
  std::size_t bytes = 0;
  std::int32_t first_use = 0;
  std::int32_t last_use = 0;
  std::uint8_t alignment = 1;
  bool is_borrowed = false;
  bool is_kept = false;
  bool is_unread = false;    ///< since it was last written
  bool is_computed = false;  ///< a layer writes it before any reads it
  bool is_state = false;

  // The memory plan's answers.
  bool is_placed = false;
  Buffer* owner = nullptr;   ///< itself, or the one that it lies over
  std::int32_t release = 0;  ///< an owner's: the last use of any that lie over it
  std::uint64_t offset = 0;
};

}  // namespace detail

/// Dense elements, in a model's arena or borrowed.
///
/// One in the arena that no layer writes is an input of the model, and one that no layer reads is an output. Their
/// memory is reused like any other: write the inputs before each run, and read the outputs before writing them again.
class TREFOIL_API Tensor {
 public:
  /// In the arena. The layer that writes it completes a descriptor that has no shape.
  explicit Tensor(TensorInfo info = {}) : info_(std::move(info)) {}
  /// Borrows elements, such as weights in flash. The model never copies or writes them.
  Tensor(TensorInfo info, const void* data) : info_(std::move(info)) {
    buffer_.data = const_cast<void*>(data);
    buffer_.is_borrowed = true;
  }
  Tensor(const Tensor&) = delete;
  Tensor& operator=(const Tensor&) = delete;

  /// Stops its memory from being reused after its last reader, so that it can be read after a run and an input need
  /// not be written again. Call it before `Model::allocate`.
  void keep() { buffer_.is_kept = true; }

  const TensorInfo& info() const { return info_; }
  /// In the arena, null until `Model::allocate`. Borrowed elements, and views of them, are only for reading.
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

/// What one layer has just done.
struct LayerReport {
  const char* name = nullptr;
  std::uint32_t ticks = 0;         ///< of the observer's clock, or 0 without one
  std::uint64_t macs = 0;          ///< of convolutions and matrix products, taps on padding included
  std::size_t output_bytes = 0;    ///< in the arena; 0 for a view or in place
  std::size_t table_bytes = 0;     ///< in the arena for good: its plan and tables
  std::size_t borrowed_bytes = 0;  ///< of its borrowed inputs
  Span<Tensor* const> outputs;     ///< later layers may overwrite them
};

/// Watches a run. Any member may be null.
struct Observer {
  /// A failure ends the run, which returns it. The time spent here counts towards no layer.
  Status (*after_layer)(const LayerReport& report, void* user) = nullptr;
  /// Counts up in any unit, and may wrap at 2^32.
  std::uint32_t (*clock)(void* user) = nullptr;
  void* user = nullptr;
};

/// Layers in the order in which they were configured, over one arena.
class TREFOIL_API Model {
 public:
  static constexpr std::size_t kArenaAlignment = 8;

  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  /// The least that `allocate` accepts for the layers so far. It depends on the size of a pointer, so ask on the
  /// target.
  std::size_t arena_size() const;
  /// Places the tensors, resets the state and fills the layers' tables, which takes floating point. It changes nothing
  /// if it fails. Call it again after adding a layer, or after something else has used the arena.
  Status allocate(void* arena, std::size_t bytes);
  /// Sets the state of all recurrent layers to real zeros, to start a new sequence.
  Status reset();
  /// Uses no floating point on integer tensors.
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

/// A layer's copy of its parameters. Only a Lambda's has a destructor, which for a static object costs firmware atexit.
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
  /// The name is borrowed.
  explicit LayerBase(const char* name = nullptr) : name_(name) {}
  LayerBase(const LayerBase&) = delete;
  LayerBase& operator=(const LayerBase&) = delete;

  /// Runs this layer alone, once its model has its arena.
  Status run();
  /// The name given to the layer or to its Add2D, or else, once configured, its operator's.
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

/// Any operator of ops.h as a layer of a model. Arguments are the inputs that ops.h lists, the output, then the `Op`.
/// Concatenate and Lambda take braced lists, of at most 16.
///
/// Reshape and ExpandDims are views. An element-wise layer works in place by itself, with any output scale, over an
/// input of the output's size that nothing needs later. To insist, give null or the first input as the output, which
/// must then be described like the result. Small int8 depthwise and 1x1 convolutions also work in place by themselves.
///
/// RNN, GRU, LSTM and SVDF take F32 or QASYMM8_SIGNED, and a braced list of outputs. A tensor that is given as both a
/// state and its next state stays in the arena from run to run, until `Model::reset`.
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

  /// Appends the layer to `model`, after the layers that write its inputs. Once only; it changes nothing if it fails.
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
