// A layer with weights, and the element-wise operations that follow it, as one operator.
//
// Those operations are *post-operations*, as oneDNN calls them. A kernel applies them in its epilogue, while the sums
// are still in registers, which saves a trip through memory and, on a GPU, a launch. The result is that of the
// separate layers: integers are rounded after each.
//
// A new post-operation is an alternative of PostOp::Operator, with its `lower_post_op` and its `operand_of` in
// graph/passes/fuse_post_ops.cpp. It is fused wherever a backend's `takes_post_ops` says so.
#pragma once

#include <array>
#include <variant>

#include "core/types.h"
#include "ops/ops.h"

namespace trefoil {

/// A list in the order of application, of fixed capacity because this folder has no heap.
template <class Item>
class PostOpList {
 public:
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool full() const { return size_ == items_.size(); }
  const Item* begin() const { return items_.data(); }
  const Item* end() const { return begin() + size_; }
  const Item& operator[](std::size_t index) const { return items_[index]; }
  void push_back(const Item& item) { items_[size_++] = item; }

 private:
  std::array<Item, 2> items_{};
  std::size_t size_ = 0;
};

struct PostOpPlan {
  BinaryPlan step;            ///< of the result so far and the operand, as a layer of its own would be
  std::uint8_t operand = 0;   ///< which of the operator's inputs
  std::int32_t channels = 0;  ///< of the operand
};

/// Inputs: those of the convolution, and then the operands.
struct FusedPlan {
  ConvolutionPlan convolution;
  PostOpList<PostOpPlan> post_ops{};

  bool is_dynamic() const { return convolution.input.type == DataType::F32 && is_quantized(convolution.weight_type); }
  /// Null if there is no post-operation of that kind.
  const PostOpPlan* find(BinaryPlan::Kind kind) const;
};

namespace ops {

struct PostOp {
  /// Add takes an operand of the result's shape. In floats it may lack the last channels, which then count as zeros.
  /// PRelu takes a constant slope for each channel.
  using Operator = std::variant<op::Add, op::PRelu>;

  Operator op;
  std::uint8_t operand = 0;               ///< which of the layer's inputs
  QuantizationInfo input_quantization{};  ///< of the tensor that fusion did away with
};

/// (input, weights, bias, operands...). Only a pass makes it, from nodes that were validated.
struct FusedLayer {
  /// On the CPU, a layer of F32 that is not depthwise may have QASYMM8_SIGNED weights. It then quantises its input as
  /// it runs, and finds a scale for each output channel in this input.
  static constexpr std::size_t kScalesInput = 5;

  using Operator = std::variant<op::Convolution, op::DepthwiseConvolution, op::Deconvolution, op::FullyConnected>;

  Operator layer;
  PostOpList<PostOp> post_ops{};
};

Status infer(const FusedLayer& op, Inputs inputs, TensorInfo& output);
FusedPlan lower(const FusedLayer& op, Inputs inputs, const TensorInfo& output);

}  // namespace ops
}  // namespace trefoil
