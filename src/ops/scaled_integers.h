// Some models end or begin with int16 that has a zero point, or with int32 that has a scale. No quantised type
// describes those, so they are S16 and S32 with a QuantizationInfo, which only the operators here heed.
// Only importers make them.
#pragma once

#include "ops/ops.h"
#include "ops/recurrent_plans.h"

namespace trefoil::ops {

/// (quantised or S16) -> quantised, S16 or S32, as the output says.
struct Requantize {};

/// (QSYMM16) -> S16, whose zero point lets probabilities use all 16 bits.
struct WideSoftmax {
  op::Softmax softmax;
};

Status infer(const Requantize& op, Inputs inputs, TensorInfo& output);
Status infer(const WideSoftmax& op, Inputs inputs, TensorInfo& output);
RequantizePlan lower(const Requantize& op, Inputs inputs, const TensorInfo& output);
SoftmaxPlan lower(const WideSoftmax& op, Inputs inputs, const TensorInfo& output);

}  // namespace trefoil::ops
