// Chooses by type among the kernels of the layers with state. Floats must be F32.
// Tensors come in the order that the plan lists, with null data for one that was left out.
#pragma once

#include "ops/recurrent_plans.h"
#include "ops/transformer_plans.h"

namespace trefoil::reference {

void run(const RecurrentPlan& plan, LambdaInputs inputs, LambdaOutputs outputs);
void run(const ExtendedLstmPlan& plan, LambdaInputs inputs, LambdaOutputs outputs);
void run(const SvdfPlan& plan, LambdaInputs inputs, LambdaOutputs outputs);
void run(const LinearAttentionPlan& plan, LambdaInputs inputs, LambdaOutputs outputs);
void run(const RequantizePlan& plan, LambdaInputs inputs, LambdaOutputs outputs);

}  // namespace trefoil::reference
