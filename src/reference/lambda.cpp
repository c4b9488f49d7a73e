#include <cstring>

#include "reference/reference.h"

namespace trefoil::reference {

Status lambda(const op::Lambda& op, LambdaInputs inputs, LambdaOutputs outputs) {
  if (op.run != nullptr) return op.run(inputs, outputs, op.parameters);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::size_t bytes = outputs[i].info->byte_size();
    if (bytes > 0) std::memmove(outputs[i].data, inputs[i].data, bytes);
  }
  return {};
}

}  // namespace trefoil::reference
