#include "ops/checks.h"

namespace trefoil::ops {

Status infer(const op::Lambda& op, Inputs inputs, Span<TensorInfo> outputs) {
  if (inputs.empty() || outputs.empty() || inputs.size() > kMaxLambdaTensors || outputs.size() > kMaxLambdaTensors) {
    return invalid("wrong number of tensors", "got ", inputs.size(), " inputs and ", outputs.size(),
                   " outputs; accepted: 1 to ", kMaxLambdaTensors, " of each");
  }
  for (const TensorInfo* input : inputs) TREFOIL_TRY(check_input("an input", input));

  TensorInfo built[kMaxLambdaTensors];
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const TensorInfo& given = outputs[i];
    const TensorInfo& like = *inputs[op.run == nullptr && i < inputs.size() ? i : 0];
    const TensorInfo& typed = given.data_type() != DataType::Unknown ? given : like;
    built[i] = TensorInfo((given.has_shape() ? given : like).shape(), typed.data_type(), typed.quantization());
  }
  if (op.build != nullptr) TREFOIL_TRY(op.build(inputs, {built, outputs.size()}, op.parameters));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    TREFOIL_TRY(check_descriptor("output", built[i]));
    TREFOIL_TRY(settle_output_like(outputs[i], built[i].shape(), built[i]));
  }
  if (op.run != nullptr) return {};

  if (inputs.size() != outputs.size()) {
    return invalid("without run, each input is copied to an output", "got ", inputs.size(), " inputs and ",
                   outputs.size(), " outputs");
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]->byte_size() != outputs[i].byte_size()) {
      return invalid("without run, the bytes are copied, so sizes must match", "input ", i, " has ",
                     inputs[i]->byte_size(), " bytes and its output ", outputs[i].byte_size());
    }
  }
  return {};
}

}  // namespace trefoil::ops
