#include "graph/signature.h"

#include "graph/graph.h"
#include "ops/fused_layer.h"
#include "ops/general.h"

namespace trefoil::graph {
namespace {

// Structures have padding, so their bytes cannot be compared. Each is taken apart by a structured binding, which
// stops compiling when it gains a field.
class Signer {
 public:
  explicit Signer(std::string& key) : key_(key) {}

  template <class... Ops>
  bool sign_if_among(const Operation& operation) {
    return ((operation.as<Ops>() != nullptr && (add(*operation.as<Ops>()), true)) || ...);
  }

 private:
  template <class Field>
  void add(const Field& field) {
    if constexpr (!std::is_empty_v<Field>) sign(key_, field);
  }
  template <class Field>
  void add(const std::optional<Field>& field) {
    add_all(field.has_value(), field.value_or(Field{}));
  }
  template <class Field, std::size_t kCount>
  void add(const Field (&fields)[kCount]) {
    for (const Field& field : fields) add(field);
  }
  template <class... Ops>
  void add(const std::variant<Ops...>& op) {
    std::visit([&](const auto& chosen) { add_all(op.index(), chosen); }, op);
  }
  template <class Item>
  void add(const PostOpList<Item>& list) {
    add(list.size());
    for (const Item& item : list) add(item);
  }
  template <class... Fields>
  void add_all(const Fields&... fields) {
    (add(fields), ...);
  }

#define TREFOIL_SIGN(Type, ...)        \
  void add(const Type& whole) {        \
    const auto& [__VA_ARGS__] = whole; \
    add_all(__VA_ARGS__);              \
  }
  TREFOIL_SIGN(Size2D, height, width)
  TREFOIL_SIGN(Padding2D, top, bottom, left, right, is_same)
  TREFOIL_SIGN(Activation, kind, lower, upper, slope, intercept)
  TREFOIL_SIGN(op::Add, activation)
  TREFOIL_SIGN(op::Subtract, activation)
  TREFOIL_SIGN(op::Multiply, activation)
  TREFOIL_SIGN(op::Convolution, stride, padding, dilation, activation, method)
  TREFOIL_SIGN(op::DepthwiseConvolution, stride, padding, dilation, activation)
  TREFOIL_SIGN(op::Deconvolution, stride, padding, output_size, activation)
  TREFOIL_SIGN(op::FullyConnected, activation, keep_dims)
  TREFOIL_SIGN(op::MatMul, transpose_a, transpose_b)
  TREFOIL_SIGN(op::ReduceMean, axes, keep_dims)
  TREFOIL_SIGN(op::Softmax, beta)
  TREFOIL_SIGN(op::Concatenate, axis)
  TREFOIL_SIGN(op::Reshape, shape)
  TREFOIL_SIGN(op::Permute, order)
  TREFOIL_SIGN(op::StridedSlice, begin, end, step)
  TREFOIL_SIGN(op::Quantize, ties_to_even)
  TREFOIL_SIGN(op::Cast, to)
  TREFOIL_SIGN(ops::Evaluate, formula)
  TREFOIL_SIGN(ops::Tabulate, formula)
  TREFOIL_SIGN(ops::Broadcast, shape)
  TREFOIL_SIGN(ops::ReduceSum, axes, keep_dims)
  TREFOIL_SIGN(ops::Reduce, formula, axes, keep_dims)
  TREFOIL_SIGN(ops::Gather, axis, range, serves_scatter)
  TREFOIL_SIGN(ops::Normalize, centres, epsilon)
  TREFOIL_SIGN(ops::LowBitFullyConnected, bits, block_size, precision, activation)
  TREFOIL_SIGN(ops::Attention, scale, is_causal, window, soft_cap, zeroes_hidden_rows, has_tokens_first)
  TREFOIL_SIGN(ops::LinearAttention, scale)
  TREFOIL_SIGN(ops::RotaryEmbedding, is_interleaved, has_angle_per_element)
  TREFOIL_SIGN(ops::PostOp, op, operand, input_quantization)
  TREFOIL_SIGN(ops::FusedLayer, layer, post_ops)
#undef TREFOIL_SIGN

  std::string& key_;
};

}  // namespace

void sign(std::string& key, const Dims& dims) {
  sign(key, dims.rank());
  for (const std::int32_t entry : dims) sign(key, entry);
}

void sign(std::string& key, const QuantizationInfo& quantization) {
  sign(key, quantization.scale());
  sign(key, quantization.zero_point());
  const Span<const float> scales = quantization.channel_scales();
  sign(key, scales.size());
  if (!scales.empty()) key.append(reinterpret_cast<const char*>(scales.data()), scales.size() * sizeof(float));
}

void sign_elements(std::string& key, const TensorInfo& info) {
  sign(key, info.data_type());
  sign(key, info.quantization());
  sign(key, info.is_constant());
}

void sign(std::string& key, const Operation& operation) {
  sign(key, reinterpret_cast<std::uintptr_t>(&operation.binding()));
  const bool is_signed =
      Signer(key)
          .sign_if_among<Activation, op::Add, op::Subtract, op::Multiply, op::PRelu, op::Convolution,
                         op::DepthwiseConvolution, op::Deconvolution, op::FullyConnected, op::MatMul, op::ReduceMean,
                         op::Softmax, op::Concatenate, op::Reshape, op::Permute, op::StridedSlice, op::Quantize,
                         op::Dequantize, op::Cast, ops::Evaluate, ops::Tabulate, ops::Broadcast, ops::ReduceSum,
                         ops::Reduce, ops::Gather, ops::Normalize, ops::LowBitFullyConnected, ops::Attention,
                         ops::LinearAttention, ops::RotaryEmbedding, ops::FusedLayer>(operation);
  if (!is_signed) sign(key, reinterpret_cast<std::uintptr_t>(operation.parameters()));
}

}  // namespace trefoil::graph
