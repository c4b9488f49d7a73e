#pragma once

#include "runtime/binding.h"

namespace trefoil {

/// Gives `refusal`, which is what the operator said to these tensors. If it would take them with their axes reversed,
/// as Compute Library writes shapes, the message says so.
Status explain_axis_order(const Binding& binding, const void* op, Inputs inputs, Span<const TensorInfo> outputs,
                          const Status& refusal);

}  // namespace trefoil
