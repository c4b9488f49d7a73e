// Low-bit dense layers, attention and rotary embedding.
#include <algorithm>

#include "opencl/candidates.h"
#include "opencl/launch.h"

namespace trefoil::opencl {
namespace {

ProgramSource transformer_program() { return typed(sources::transformer, DataType::F32); }

Result<KernelPointer> make_low_bit_dense(OpenCLDevice& device, const LowBitDensePlan& plan, const std::string& name) {
  constexpr std::int32_t kRows = 4;
  const Work work = Work({plan.outputs, divide_up(plan.rows, kRows)}, {64, 1}).taking(plan.depth);
  TREFOIL_LET(launch,
              Launch::make(device, transformer_program(), "low_bit_dense", work, plan.rows, plan.depth, plan.bits,
                           plan.row_bytes, plan.block_size, cl_int{plan.has_zero_points}, cl_int{plan.has_bias}));
  return single_launch(name, std::move(launch), 0, 1, 2, 3, 4);
}

Result<KernelPointer> make_attention(OpenCLDevice& device, const AttentionPlan& plan, const std::string& name) {
  constexpr std::int32_t kSlice = 16;
  const std::uint64_t keys = plan.window > 0 ? std::min(plan.window, plan.keys) : plan.keys;
  const Work work = Work(plan.batches * plan.heads * plan.queries * divide_up(plan.value_depth, kSlice))
                        .taking(keys * (divide_up(plan.depth, kLanes) + kStepsPerFunction));
  TREFOIL_LET(launch, Launch::make(device, transformer_program(), "attention", work, plan.heads, plan.group,
                                   plan.queries, plan.keys, plan.depth, plan.value_depth, plan.query_strides,
                                   plan.key_strides, plan.value_strides, plan.mask_strides, plan.output_strides,
                                   plan.scale, plan.soft_cap, plan.window, cl_int{plan.is_causal},
                                   cl_int{plan.has_mask}, cl_int{plan.zeroes_hidden_rows}));
  return single_launch(name, std::move(launch), 0, 1, 2, 3);
}

Result<KernelPointer> make_rotary(OpenCLDevice& device, const RotaryPlan& plan, const std::string& name) {
  TREFOIL_LET(launch, Launch::make(device, transformer_program(), "rotary", Work(plan.rows() * plan.depth),
                                   plan.extents[1], plan.extents[2], plan.table_strides, plan.depth, plan.pairs,
                                   plan.second_angles, cl_int{plan.is_interleaved}));
  return single_launch(name, std::move(launch), 0, 1, 2);
}

}  // namespace

template <>
KernelTable<LowBitDensePlan> kernel_table(Device& device) {
  return {candidate(device, "cl_low_bit_dense", accepts_any, make_low_bit_dense)};
}

template <>
KernelTable<AttentionPlan> kernel_table(Device& device) {
  return {candidate(device, "cl_attention", accepts_any, make_attention)};
}

template <>
KernelTable<RotaryPlan> kernel_table(Device& device) {
  return {candidate(device, "cl_rotary", accepts_any, make_rotary)};
}

}  // namespace trefoil::opencl
