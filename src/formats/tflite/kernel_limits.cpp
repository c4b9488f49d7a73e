#include "formats/tflite/kernel_limits.h"

#include <algorithm>
#include <string_view>

#include "core/error.h"
#include "core/types.h"
#include "graph/decompositions/builder.h"

namespace trefoil::tflite {
namespace {

using graph::ValueId;

/// The plain integers that a kernel computes with. Narrower ones and Bool are cast to S32.
enum class IntegerTypes : std::uint8_t { Any, Int32, Int32And64 };

constexpr int kMostLiteRtAxes = 6;
constexpr int kNeedsEveryAxis = -1;

struct KernelLimits {
  std::string_view name;
  IntegerTypes integers;
  int rank = kMostLiteRtAxes;
  int own_axes = 0;           ///< The kernel works along this many last axes, and only repeats itself along the others.
  bool has_own_type = false;  ///< Its result does not have its input's type.
};

constexpr KernelLimits kKernelLimits[] = {
    {"ABS", IntegerTypes::Int32},
    {"ADD", IntegerTypes::Int32And64},
    {"ARG_MAX", IntegerTypes::Int32, kMostLiteRtAxes, 0, true},
    {"ARG_MIN", IntegerTypes::Int32, kMostLiteRtAxes, 0, true},
    {"BATCH_MATMUL", IntegerTypes::Any, 5, 2},
    {"DIV", IntegerTypes::Int32, 5},
    {"EQUAL", IntegerTypes::Int32And64, 4, 0, true},
    {"FLOOR_DIV", IntegerTypes::Int32, 4},
    {"FLOOR_MOD", IntegerTypes::Int32And64, 4},
    {"LESS", IntegerTypes::Int32And64, 4, 0, true},
    {"LESS_EQUAL", IntegerTypes::Int32And64, 4, 0, true},
    {"LOGICAL_AND", IntegerTypes::Any, 4},
    {"LOGICAL_OR", IntegerTypes::Any, 4},
    {"MAXIMUM", IntegerTypes::Int32And64, 5},
    {"MINIMUM", IntegerTypes::Int32And64, 5},
    {"MIRROR_PAD", IntegerTypes::Int32And64},
    {"MUL", IntegerTypes::Int32And64},
    {"NOT_EQUAL", IntegerTypes::Int32And64, 4, 0, true},
    {"PAD", IntegerTypes::Int32And64, 5, kNeedsEveryAxis},
    {"PADV2", IntegerTypes::Int32And64, 5, kNeedsEveryAxis},
    {"POW", IntegerTypes::Int32, 4},
    {"PRELU", IntegerTypes::Any, 4},
    {"REDUCE_PROD", IntegerTypes::Int32And64},
    {"SELECT_V2", IntegerTypes::Any, 5},
    {"SIGN", IntegerTypes::Int32},
    {"SOFTMAX", IntegerTypes::Any, 4, 1},
    {"STRIDED_SLICE", IntegerTypes::Any, 5, kNeedsEveryAxis},
    {"SUB", IntegerTypes::Int32And64},
    {"SUM", IntegerTypes::Int32And64},
};

/// One step, and those that are put before and after it.
class StepFitter {
 public:
  StepFitter(graph::Graph& graph, ExportedNode step) : b_(graph, ""), step_(std::move(step)) {}

  Result<std::vector<ExportedNode>> fit(const KernelLimits& limits) && {
    const DataType type = b_.type(step_.inputs[0]);
    const int rank = b_.rank(step_.output);
    if (type == DataType::S64 && limits.integers == IntegerTypes::Int32) {
      return unsupported("LiteRT has no kernel for it", step_.name, " does not take ", type);
    }
    if (rank > limits.rank && limits.own_axes == kNeedsEveryAxis) {
      return unsupported("LiteRT has no kernel for it", step_.name, " takes ", limits.rank, " axes at most; got ",
                         rank);
    }
    if (limits.integers != IntegerTypes::Any && !is_quantized(type) && !is_float(type) && element_size(type) < 4) {
      widen_integers(type, limits.has_own_type);
    }
    if (rank > limits.rank) merge_leading_axes(limits.own_axes);
    TREFOIL_TRY(b_.status());
    before_.push_back(std::move(step_));
    before_.insert(before_.end(), after_.rbegin(), after_.rend());
    return std::move(before_);
  }

 private:
  ValueId new_tensor(const TensorInfo& info) { return b_.graph().add_value({"", info}); }
  ValueId like(ValueId id, const Shape& shape) { return new_tensor({shape, b_.type(id), b_.info(id).quantization()}); }
  ValueId extents(const Shape& shape) { return b_.indices({shape.begin(), shape.end()}); }

  ValueId with_shape(const char* name, ValueId id, const Shape& shape) {
    if (shape == b_.shape(id)) return id;
    before_.push_back({name, {id, extents(shape)}, 0, {}, like(id, shape)});
    return before_.back().output;
  }

  void widen_integers(DataType narrow, bool has_own_type) {
    for (ValueId& id : step_.inputs) {
      if (b_.type(id) != narrow) continue;
      before_.push_back({"CAST", {id}, 0, {}, new_tensor({b_.shape(id), DataType::S32})});
      id = before_.back().output;
    }
    if (has_own_type) return;
    const ValueId wide = new_tensor({b_.shape(step_.output), DataType::S32});
    after_.push_back({"CAST", {wide}, 0, {}, std::exchange(step_.output, wide)});
  }

  /// `leading`, and then the last `own_axes` of the tensor.
  Shape after_leading(Shape leading, ValueId id, int own_axes) const {
    for (int axis = b_.rank(id) - own_axes; axis < b_.rank(id); ++axis) leading.push_back(b_.shape(id)[axis]);
    return leading;
  }

  void merge_leading_axes(int own_axes) {
    const Shape whole = b_.shape(step_.output);
    Shape leading;
    for (int axis = 0; axis < whole.rank() - own_axes; ++axis) leading.push_back(whole[axis]);
    for (ValueId& id : step_.inputs) {
      const bool is_shared = product(b_.shape(id), 0, b_.rank(id) - own_axes) == 1;
      if (!is_shared) id = with_shape("BROADCAST_TO", id, after_leading(leading, id, own_axes));
      id = with_shape("RESHAPE", id, after_leading({is_shared ? 1 : product(leading)}, id, own_axes));
    }
    const ValueId merged = like(step_.output, after_leading({product(leading)}, step_.output, own_axes));
    after_.push_back({"RESHAPE", {merged, extents(whole)}, 0, {}, std::exchange(step_.output, merged)});
  }

  decompositions::Builder b_;
  ExportedNode step_;
  std::vector<ExportedNode> before_;
  std::vector<ExportedNode> after_;  ///< from the last one back
};

}  // namespace

Result<std::vector<ExportedNode>> fit_kernel_limits(graph::Graph& graph, ExportedNode step) {
  const auto has_too_many_axes = [&](ValueId id) {
    return id != kNoValue && graph.values[id].info.shape().rank() > kMostLiteRtAxes;
  };
  if (has_too_many_axes(step.output) || std::any_of(step.inputs.begin(), step.inputs.end(), has_too_many_axes)) {
    return unsupported("LiteRT has no kernel for it", step.name, " has a tensor of more than ", kMostLiteRtAxes,
                       " axes");
  }
  for (const KernelLimits& limits : kKernelLimits) {
    if (limits.name == step.name) return StepFitter(graph, std::move(step)).fit(limits);
  }
  return std::vector{std::move(step)};
}

}  // namespace trefoil::tflite
