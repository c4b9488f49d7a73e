#include "ops/linear_attention.h"

#include "ops/recurrent_checks.h"

namespace trefoil::ops {

Status infer(const LinearAttention& /*op*/, Inputs inputs, Span<TensorInfo> outputs) {
  using Plan = LinearAttentionPlan;
  TREFOIL_TRY(check_recurrent(inputs, outputs.size(), 2));
  for (const Plan::Input index : {Plan::kQuery, Plan::kKey, Plan::kValue}) {
    const char* name = index == Plan::kQuery ? "query" : index == Plan::kKey ? "key" : "value";
    TREFOIL_TRY(check_input(name, inputs[index]));
    TREFOIL_TRY(check_rank(name, *inputs[index], 4));
    if (inputs[index]->element_count() == 0) return invalid("a tensor is empty", name, " is ", inputs[index]->shape());
  }
  const Shape& query = inputs[Plan::kQuery]->shape();
  const std::int32_t key_heads = inputs[Plan::kKey]->shape()[2], heads = inputs[Plan::kValue]->shape()[2];
  const std::int32_t value_depth = inputs[Plan::kValue]->shape()[3];
  if (heads % key_heads != 0 || (heads % query[2] != 0 && query[2] % heads != 0)) {
    return invalid("the heads cannot be shared evenly", "the query has ", query[2], ", the key ", key_heads,
                   " and the value ", heads);
  }
  const auto check = [&](const char* name, Plan::Input index, std::int32_t own_heads, std::int32_t depth) {
    return check_tensor(name, inputs[index], {query[0], query[1], own_heads, depth}, DataType::F32);
  };
  TREFOIL_TRY(check("query", Plan::kQuery, query[2], query[3]));
  TREFOIL_TRY(check("key", Plan::kKey, key_heads, query[3]));
  TREFOIL_TRY(check("value", Plan::kValue, heads, value_depth));
  if (const TensorInfo* decay = inputs[Plan::kDecay]) {
    TREFOIL_TRY(check("decay", Plan::kDecay, heads, last_extent(decay->shape()) == 1 ? 1 : query[3]));
  }
  if (inputs[Plan::kRate] != nullptr) TREFOIL_TRY(check("rate", Plan::kRate, heads, 1));
  const Shape state{query[0], heads, query[3], value_depth};
  TREFOIL_TRY(check_tensor("state", inputs[Plan::kState], state, DataType::F32));
  const std::int32_t output_heads = query[2] > heads ? query[2] : heads;
  TREFOIL_TRY(settle_output(outputs[0], {query[0], query[1], output_heads, value_depth}, DataType::F32));
  return settle_output(outputs[1], state, DataType::F32);
}

LinearAttentionPlan lower(const LinearAttention& op, Inputs inputs, const TensorInfo& output) {
  using Plan = LinearAttentionPlan;
  Plan plan;
  plan.batch = output.shape()[0];
  plan.tokens = output.shape()[1];
  plan.heads = inputs[Plan::kValue]->shape()[2];
  plan.query_heads = inputs[Plan::kQuery]->shape()[2];
  plan.key_heads = inputs[Plan::kKey]->shape()[2];
  plan.key_depth = inputs[Plan::kKey]->shape()[3];
  plan.value_depth = output.shape()[3];
  plan.decays = inputs[Plan::kDecay] != nullptr ? inputs[Plan::kDecay]->shape()[3] : 0;
  plan.has_delta_rule = inputs[Plan::kRate] != nullptr;
  plan.scale = op.scale;
  return plan;
}

}  // namespace trefoil::ops
