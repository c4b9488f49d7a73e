#include "runtime/axis_order.h"

#include <string_view>

namespace trefoil {
namespace {

// Compute Library leaves out trailing extents of 1, so that a lone image or a depthwise filter has three axes there.
TensorInfo with_axes_reversed(const TensorInfo& info, bool restores_batch) {
  if (!info.has_shape()) return info;
  Shape shape;
  if (restores_batch && info.shape().rank() == 3) shape.push_back(1);
  for (int axis = info.shape().rank(); axis-- > 0;) shape.push_back(info.shape()[axis]);
  return TensorInfo(shape, info.data_type(), info.quantization()).as_constant(info.is_constant());
}

}  // namespace

Status explain_axis_order(const Binding& binding, const void* op, Inputs inputs, Span<const TensorInfo> outputs,
                          const Status& refusal) {
  // A Lambda's `build` is the user's own code, which must see only the user's tensors.
  if (refusal.code() != StatusCode::InvalidArgument || std::string_view(binding.name) == "Lambda") return refusal;
  std::vector<TensorInfo> infos(inputs.size() + outputs.size());
  std::vector<const TensorInfo*> reversed(inputs.size());
  for (const bool restores_batch : {false, true}) {
    for (std::size_t i = 0; i < infos.size(); ++i) {
      const TensorInfo* given = i < inputs.size() ? inputs[i] : &outputs[i - inputs.size()];
      if (given == nullptr) continue;
      // The fault may lie in what a reversed copy would lose.
      if (given->shape().overflowed() || !given->is_dense()) return refusal;
      infos[i] = with_axes_reversed(*given, restores_batch);
      if (i < inputs.size()) reversed[i] = &infos[i];
    }
    if (!binding.infer(op, reversed, {infos.data() + inputs.size(), outputs.size()}).ok()) continue;
    return {refusal.code(),
            join({"the order of axes may be reversed, as in Compute Library. Here the outermost comes first, so an "
                  "image is [batch, height, width, channels], and the layer would take ",
                  infos[0].shape(), " as its first input. As given: ", refusal.message()})};
  }
  return refusal;
}

}  // namespace trefoil
