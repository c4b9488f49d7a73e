// A short way to build a model of micro.h: a line for each layer, with named parameters.
//
//   micro::Builder net(arena, sizeof arena);
//   micro::Tensor* image = net.input({{1, 49, 10, 1}, DataType::QASYMM8_SIGNED, {0.5F, 83}});
//   micro::Tensor* x = net.convolution(image, With().filters(64).window(10, 4).same().weights(kW, 0.01F).output(0.1F));
//   micro::Tensor* scores = net.softmax(x);
//   Status status = net.finish();
#pragma once

#include <trefoil/micro.h>

#include <new>
#ifndef TREFOIL_FREESTANDING
#include <memory>
#include <vector>
#endif

namespace trefoil::micro {

/// The parameters of a layer, which ignores any that do not apply to it. Weights, biases and scales are not copied, so
/// they can stay in flash, and must outlive the model.
class With {
 public:
  /// The output channels of a convolution or a dense layer.
  With& filters(std::int32_t count) { return set(filters_, count); }
  With& window(std::int32_t height, std::int32_t width) { return set(window_, {height, width}); }
  With& stride(std::int32_t height, std::int32_t width) { return set(stride_, {height, width}); }
  With& dilation(std::int32_t height, std::int32_t width) { return set(dilation_, {height, width}); }
  With& padding(const Padding2D& sides) { return set(padding_, sides); }
  With& same() { return padding(Padding2D::same()); }
  With& clamp(float lower, float upper) { return set(activation_, Activation::clamp(lower, upper)); }
  With& relu() { return set(activation_, Activation::relu()); }

  /// The weights, in the layout that ops.h gives for the layer, with one scale or one for each output channel.
  With& weights(Span<const std::int8_t> values, float scale) {
    return weights(values, DataType::QASYMM8_SIGNED, scale);
  }
  With& weights(Span<const std::int8_t> values, Span<const float> scales) {
    return weights(values, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel(scales));
  }
  With& weights(Span<const float> values) { return weights(values, DataType::F32, {}); }
  With& bias(Span<const std::int32_t> values) { return set(bias_, {values.data(), values.size(), DataType::S32}); }
  With& bias(Span<const float> values) { return set(bias_, {values.data(), values.size(), DataType::F32}); }
  /// The output's quantisation. A quantised layer with weights needs this, because Trefoil never guesses a scale.
  With& output(float scale, std::int32_t zero_point = 0) { return set(output_, {scale, zero_point}); }

 private:
  friend class Builder;
  struct Array {
    const void* data = nullptr;
    std::size_t count = 0;
    DataType type = DataType::Unknown;
    QuantizationInfo quantization{};
  };

  template <class T>
  With& set(T& field, const T& value) {
    field = value;
    return *this;
  }
  template <class T>
  With& weights(Span<const T> values, DataType type, const QuantizationInfo& quantization) {
    return set(weights_, {values.data(), values.size(), type, quantization});
  }

  std::int32_t filters_ = 0;
  Size2D window_{}, stride_{}, dilation_{};
  Padding2D padding_{};
  Activation activation_{};
  Array weights_, bias_;
  QuantizationInfo output_{};
};

/// Builds and owns a Model. In firmware, it puts the tensor and layer objects at the start of the arena.
/// Each call adds a layer and returns its output. After an error, calls do nothing and return null, and `finish`
/// reports it.
class TREFOIL_API Builder {
 public:
  /// The arena must be aligned to Model::kArenaAlignment, and nothing else may use it.
  Builder(void* arena, std::size_t bytes);

  Tensor* input(const TensorInfo& info) { return make<Tensor>(info); }
  /// Adds a constant, such as the slopes of a PReLU. The elements are not copied.
  const Tensor* constant(const TensorInfo& info, const void* data) { return make<Tensor>(info, data); }

  Tensor* convolution(const Tensor* x, const With& with) {
    return weighted(op::Convolution{with.stride_, with.padding_, with.dilation_, with.activation_}, x, with,
                    {with.filters_, with.window_.height, with.window_.width, channels(x)}, with.filters_);
  }
  Tensor* depthwise(const Tensor* x, const With& with) {
    return weighted(op::DepthwiseConvolution{with.stride_, with.padding_, with.dilation_, with.activation_}, x, with,
                    {1, with.window_.height, with.window_.width, channels(x)}, channels(x));
  }
  /// Flattens all axes of `x` after the first.
  Tensor* dense(const Tensor* x, const With& with) {
    return weighted(op::FullyConnected{with.activation_}, x, with, {with.filters_, row_length(x)}, with.filters_);
  }
  Tensor* max_pool(const Tensor* x, const With& with) { return pool(op::Pooling::Kind::Max, x, with); }
  Tensor* average_pool(const Tensor* x, const With& with) { return pool(op::Pooling::Kind::Average, x, with); }
  /// A quantised output spreads 0 to 1 over its type's whole range, as in TFLite.
  Tensor* softmax(const Tensor* x) { return add_as(probabilities(x), op::Softmax{}, x); }

  /// Adds any other operator from ops.h that has one output. The inputs are those of Layer::configure.
  template <class Op, class... Inputs>
  Tensor* add(const Op& op, const Inputs&... inputs) {
    return add_as(TensorInfo(), op, inputs...);
  }
  /// Like `add`, with a descriptor for the output. A quantised output that has its own scale needs this.
  template <class Op, class... Inputs>
  Tensor* add_as(const TensorInfo& output, const Op& op, const Inputs&... inputs) {
    static_assert(std::is_trivially_destructible_v<Op> && !std::is_same_v<Op, op::Lambda>,
                  "use a Layer of your own on model()");
    auto* result = make<Tensor>(output);
    auto* layer = make<Layer<Op>>();
    if (layer != nullptr) status_ = layer->configure(model_, inputs..., result, op);
    if (status_.ok()) ++layers_;
    return status_.ok() ? result : nullptr;
  }

  /// Allocates the model in the rest of the arena, or returns the first error.
  Status finish();
  /// The number of layers added. After an error, this is the index of the layer that failed, counting from 0.
  std::int32_t layers() const { return layers_; }
  /// The bytes of arena that the layers so far need.
  std::size_t arena_size() const { return used_ + model_.arena_size(); }
  Model& model() { return model_; }
  Status run() { return model_.run(); }

 private:
  static std::int32_t channels(const Tensor* x);
  static std::int32_t row_length(const Tensor* x);
  static TensorInfo probabilities(const Tensor* x);
  /// These two return null after an error.
  void* take(std::size_t bytes);
  const Tensor* borrow(const With::Array& array, const Shape& shape);

  template <class T, class... Arguments>
  T* make(const Arguments&... arguments) {
    void* place = take(sizeof(T));
    if (place == nullptr) return nullptr;
#ifdef TREFOIL_FREESTANDING
    return new (place) T(arguments...);
#else
    // On a host a descriptor owns its scales, so objects must be destroyed, and the arena may be gone by then.
    return static_cast<T*>(objects_.emplace_back(std::make_shared<T>(arguments...)).get());
#endif
  }
  template <class Op>
  Tensor* weighted(const Op& op, const Tensor* x, const With& with, const Shape& weights, std::int32_t outputs) {
    const Tensor* filters = borrow(with.weights_, weights);
    const Tensor* bias = with.bias_.data != nullptr ? borrow(with.bias_, {outputs}) : nullptr;
    return add_as(x != nullptr ? TensorInfo(x->info().data_type(), with.output_) : TensorInfo(), op, x, filters, bias);
  }
  Tensor* pool(op::Pooling::Kind kind, const Tensor* x, const With& with) {
    return add(op::Pooling{kind, with.window_, with.stride_, with.padding_, with.activation_}, x);
  }

#ifndef TREFOIL_FREESTANDING
  std::vector<std::shared_ptr<void>> objects_;
#endif
  Model model_;
  std::byte* arena_;
  std::size_t bytes_;
  std::size_t used_ = 0;
  std::int32_t layers_ = 0;
  Status status_;
};

}  // namespace trefoil::micro
